package h2

import (
	"errors"
	"fmt"
	"math"

	"golang.org/x/net/http2"

	"gatebench/internal/message"
)

// Feed handles the whole frames at the start of data and returns their size. After an error the
// connection is dead: send its Output, then Abandon it.
func (c *Conn[T]) Feed(data []byte) (used int, err error) {
	for len(data)-used >= frameHeaderSize && err == nil {
		rest := data[used:]
		size := frameHeaderSize + (int(rest[0])<<16 | int(rest[1])<<8 | int(rest[2]))
		if size > frameHeaderSize+defaultFrameSize {
			err = http2.ConnectionError(http2.ErrCodeFrameSize)
			break
		}
		if len(rest) < size {
			break
		}
		c.input.Reset(rest[:size])
		used += size
		err = c.readFrame()
	}
	if err != nil {
		code := http2.ErrCodeProtocol
		if cause, ok := errors.AsType[http2.ConnectionError](err); ok {
			code = http2.ErrCode(cause)
		}
		c.GoAway(code)
	}
	return used, err
}

var errProtocol = http2.ConnectionError(http2.ErrCodeProtocol)

func (c *Conn[T]) readFrame() error {
	frame, err := c.framer.ReadFrame()
	switch frame := frame.(type) {
	case *http2.DataFrame:
		return c.onData(frame)
	case *http2.HeadersFrame:
		if err := c.beginBlock(frame); err != nil {
			return err
		}
		return c.continueBlock(frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.ContinuationFrame:
		return c.continueBlock(frame.HeaderBlockFragment(), frame.HeadersEnded())
	case *http2.SettingsFrame:
		return c.onSettings(frame)
	case *http2.WindowUpdateFrame:
		return c.onWindowUpdate(frame)
	case *http2.RSTStreamFrame:
		c.onReset(frame)
	case *http2.GoAwayFrame:
		c.onGoAway(frame)
	case *http2.PingFrame:
		if !frame.IsAck() {
			_ = c.framer.WritePing(true, frame.Data)
		}
	case *http2.PushPromiseFrame:
		return errProtocol
	}
	return err
}

func (c *Conn[T]) onData(frame *http2.DataFrame) error {
	if frame.StreamID > c.lastID && !c.goingAway {
		return errProtocol
	}
	if c.unacknowledged += int(frame.Length); c.unacknowledged > receiveWindow/2 {
		_ = c.framer.WriteWindowUpdate(0, uint32(c.unacknowledged))
		c.unacknowledged = 0
	}
	s := c.streams[frame.StreamID]
	if s == nil {
		return nil // data may cross our reset
	}
	switch body := c.body(s); {
	case !s.hasHead || s.received:
		c.reject(s, message.ErrMalformed)
	case len(*body)+len(frame.Data()) > c.limits.Body:
		c.reject(s, message.ErrBodyTooLarge)
	default:
		if *body = append(*body, frame.Data()...); frame.StreamEnded() {
			c.finish(s)
		}
	}
	return nil
}

func (c *Conn[T]) body(s *stream[T]) *[]byte {
	if c.isServer() {
		return &s.request.Body
	}
	return &s.response.Body
}

// finish hands over a message whose last frame has come.
func (c *Conn[T]) finish(s *stream[T]) {
	s.received = true
	bodiless := !c.isServer() && (s.toHead || message.Bodiless(s.response.Status))
	switch {
	case !bodiless && s.declared >= 0 && s.declared != len(*c.body(s)):
		c.reject(s, message.ErrMalformed)
	case c.isServer():
		c.peer.OnRequest(s.id, &s.request)
	default:
		if s.toHead {
			s.response.OmittedLength = max(s.declared, 0)
		}
		if !s.sent { // answered early: the rest of the request is not wanted
			_ = c.framer.WriteRSTStream(s.id, http2.ErrCodeCancel)
		}
		delete(c.streams, s.id)
		c.peer.OnResponse(s.owner, &s.response, nil)
		c.recycle(s)
	}
}

func (c *Conn[T]) onSettings(frame *http2.SettingsFrame) error {
	if frame.IsAck() {
		return nil
	}
	if !c.settled {
		c.settled, c.maxStreams = true, servedStreams
	}
	if err := frame.ForeachSetting(c.apply); err != nil {
		return err
	}
	_ = c.framer.WriteSettingsAck()
	c.unblock()
	return nil
}

func (c *Conn[T]) apply(setting http2.Setting) error {
	if err := setting.Valid(); err != nil {
		return err
	}
	switch value := int(setting.Val); setting.ID {
	case http2.SettingMaxConcurrentStreams:
		c.maxStreams = value
	case http2.SettingMaxFrameSize:
		c.frameSize = value
	case http2.SettingHeaderTableSize:
		c.encoder.hpack.SetMaxDynamicTableSize(setting.Val)
	case http2.SettingInitialWindowSize:
		for _, s := range c.streams {
			s.window += value - c.streamWindow
		}
		c.streamWindow = value
	}
	return nil
}

func (c *Conn[T]) onWindowUpdate(frame *http2.WindowUpdateFrame) error {
	window := &c.window
	if frame.StreamID != 0 {
		s := c.streams[frame.StreamID]
		if s == nil {
			return nil
		}
		window = &s.window
	}
	if *window += int(frame.Increment); *window > math.MaxInt32 {
		return http2.ConnectionError(http2.ErrCodeFlowControl)
	}
	c.unblock()
	return nil
}

func (c *Conn[T]) onReset(frame *http2.RSTStreamFrame) {
	switch s := c.streams[frame.StreamID]; {
	case s == nil:
	case frame.ErrCode == http2.ErrCodeRefusedStream:
		c.fail(s, ErrRefused)
	default:
		c.fail(s, fmt.Errorf("stream reset: %v", frame.ErrCode))
	}
}

func (c *Conn[T]) onGoAway(frame *http2.GoAwayFrame) {
	if c.isServer() {
		return
	}
	c.goingAway = true
	for id, s := range c.streams {
		if id > frame.LastStreamID {
			c.fail(s, ErrRefused)
		}
	}
}
