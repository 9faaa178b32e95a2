package message

import (
	"slices"
	"sync"
)

// Large is the size past which no worker or connection keeps a buffer: that would let one message raise a process's
// memory for good. So a larger body is shared, not copied.
const Large = 64 << 10

// released holds large buffers until they are wanted again, or collected.
var released sync.Pool

// Recycle empties a buffer for reuse, or drops it if it is large, as something may share it.
func Recycle(buffer []byte) []byte {
	if cap(buffer) > Large {
		return nil
	}
	return buffer[:0]
}

// Release is Recycle for a buffer that nothing shares any more, so that a large one can serve another message.
func Release(buffer []byte) []byte {
	if cap(buffer) > Large {
		released.Put(new(buffer))
	}
	return Recycle(buffer)
}

// WithRoomFor grows a buffer once, to a message's declared size. The extra byte makes the last read a short one.
func WithRoomFor(buffer []byte, size int) []byte {
	if size >= cap(buffer) && size > Large {
		if spare, _ := released.Get().(*[]byte); spare != nil && cap(*spare) > size {
			return append((*spare)[:0], buffer...)
		}
	}
	return slices.Grow(buffer, max(size+1-len(buffer), 0))
}
