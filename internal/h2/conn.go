// Package h2 is an HTTP/2 connection, client or server, that does no I/O: bytes go in through Feed and
// come out through Output. Framing and header compression are golang.org/x/net/http2's.
package h2

import (
	"bytes"
	"errors"
	"math"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gatebench/internal/loop"
	"gatebench/internal/message"
)

// Preface is what a client sends first.
const Preface = http2.ClientPreface

const (
	frameHeaderSize  = 9
	defaultFrameSize = 16 << 10
	defaultWindow    = 1<<16 - 1
	headerTableSize  = 4096
	// Bodies are buffered whole and bounded by message.Limits, so a narrower window would save no memory.
	receiveWindow = math.MaxInt32
	// assumedStreams holds until the peer's settings arrive; RFC 9113 advises allowing at least this many.
	assumedStreams = 100
	servedStreams  = 1 << 16
)

// ErrRefused means that the server did not begin on a request, so it is safe to send again.
var ErrRefused = errors.New("the server refused the stream")

// Peer receives a connection's messages. They are valid only during the call.
// T is whatever a client wants to remember about a stream.
type Peer[T any] struct {
	// OnRequest makes the connection a server.
	OnRequest func(id uint32, request *message.Request)
	// OnResponse is called once for every stream that a client opens and does not cancel.
	OnResponse func(owner T, response *message.Response, err error)
}

type stream[T any] struct {
	id       uint32
	owner    T
	window   int
	unsent   []byte
	request  message.Request // as received, on a server
	response message.Response
	declared int // Content-Length, or -1

	toHead, hasHead, received, sent bool
}

// Conn is one HTTP/2 connection.
type Conn[T any] struct {
	peer    Peer[T]
	limits  message.Limits
	framer  *http2.Framer
	input   bytes.Reader
	output  bytes.Buffer
	encoder fieldEncoder
	decoder *hpack.Decoder
	block   headerBlock[T]

	streams map[uint32]*stream[T]
	spare   loop.Spares[stream[T]]
	blocked []uint32 // streams waiting for window, oldest first
	lastID  uint32

	window, streamWindow, frameSize, maxStreams int // the peer's allowances
	unacknowledged                              int // bytes received and not yet returned to the window
	settled, goingAway                          bool
}

// New starts a connection. A server's caller has already consumed Preface.
func New[T any](peer Peer[T], limits message.Limits) *Conn[T] {
	c := &Conn[T]{
		peer: peer, limits: limits, streams: map[uint32]*stream[T]{},
		window: defaultWindow, streamWindow: defaultWindow, frameSize: defaultFrameSize, maxStreams: assumedStreams,
	}
	c.framer = http2.NewFramer(&c.output, &c.input)
	c.framer.SetReuseFrames()
	c.encoder.init()
	c.decoder = hpack.NewDecoder(headerTableSize, c.takeField)
	c.decoder.SetMaxStringLength(4 * limits.Header)
	role := http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: servedStreams}
	if !c.isServer() {
		c.output.WriteString(Preface)
		role = http2.Setting{ID: http2.SettingEnablePush}
	}
	// Writes to a bytes.Buffer cannot fail, here or below.
	_ = c.framer.WriteSettings(role, http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow})
	_ = c.framer.WriteWindowUpdate(0, receiveWindow-defaultWindow)
	return c
}

func (c *Conn[T]) isServer() bool { return c.peer.OnRequest != nil }

// Output takes the bytes that are ready to send. They are valid until the next call on c.
func (c *Conn[T]) Output() []byte {
	data := c.output.Bytes()
	if c.output.Reset(); c.output.Cap() > 1<<20 {
		c.output = bytes.Buffer{}
	}
	return data
}

// Streams is the number of streams that are open.
func (c *Conn[T]) Streams() int { return len(c.streams) }

// Retired reports whether the connection will take no new streams, ever.
func (c *Conn[T]) Retired() bool { return c.goingAway || c.lastID >= math.MaxInt32-2 }

// HasRoom reports whether a client may open a stream now.
func (c *Conn[T]) HasRoom() bool { return !c.Retired() && len(c.streams) < c.maxStreams }

// GoAway tells the peer that no new streams will be served.
func (c *Conn[T]) GoAway(code http2.ErrCode) {
	var lastServed uint32
	if c.isServer() {
		lastServed = c.lastID
	}
	c.goingAway = true
	_ = c.framer.WriteGoAway(lastServed, code, nil)
}

// Abandon fails every open stream, because the connection is lost.
func (c *Conn[T]) Abandon(err error) {
	c.goingAway = true
	for _, s := range c.streams {
		c.fail(s, err)
	}
}

// Cancel resets a stream, if it is still open.
func (c *Conn[T]) Cancel(id uint32) {
	if s := c.streams[id]; s != nil {
		_ = c.framer.WriteRSTStream(id, http2.ErrCodeCancel)
		c.release(s)
	}
}

func (c *Conn[T]) newStream(id uint32) *stream[T] {
	s, _ := c.spare.Take()
	s.id, s.window, s.declared = id, c.streamWindow, -1
	c.streams[id], c.lastID = s, id
	return s
}

func (c *Conn[T]) release(s *stream[T]) {
	delete(c.streams, s.id)
	c.recycle(s)
}

func (c *Conn[T]) recycle(s *stream[T]) {
	if c.block.stream == s {
		c.block.stream = nil
	}
	request, response := &s.request, &s.response
	*s = stream[T]{
		request: message.Request{
			Method: request.Method[:0], Target: request.Target[:0], Header: request.Header[:0], Body: message.Recycle(request.Body),
		},
		response: message.Response{Header: response.Header[:0], Body: message.Recycle(response.Body)},
	}
	c.spare.Put(s)
}

func (c *Conn[T]) fail(s *stream[T], err error) {
	owner := s.owner
	c.release(s)
	if !c.isServer() {
		c.peer.OnResponse(owner, nil, err)
	}
}

// reject resets a stream on which the peer broke a rule or a limit.
func (c *Conn[T]) reject(s *stream[T], err error) {
	_ = c.framer.WriteRSTStream(s.id, http2.ErrCodeProtocol)
	c.fail(s, err)
}
