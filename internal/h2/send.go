package h2

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gatebench/internal/message"
)

// Open sends a request to host on a new stream, and returns the stream's id.
func (c *Conn[T]) Open(request *message.Request, host string, owner T) uint32 {
	s := c.newStream((c.lastID + 1) | 1)
	s.owner, s.toHead = owner, request.IsHead()
	e := &c.encoder
	e.field([]byte(":method"), request.Method)
	e.text(":scheme", "http")
	if len(request.Host) > 0 {
		host = string(request.Host)
	}
	e.text(":authority", host)
	e.field([]byte(":path"), request.Target)
	e.header(request.Header)
	if request.DeclaresLength() {
		e.number("content-length", len(request.Body))
	}
	c.send(s, request.Body)
	return s.id
}

// Respond answers a request, unless the client has reset its stream.
func (c *Conn[T]) Respond(id uint32, response *message.Response) {
	if s := c.streams[id]; s != nil {
		c.send(s, c.encodeResponse(s, response))
	}
}

// Truncate sends the head of a reply and then resets the stream.
func (c *Conn[T]) Truncate(id uint32, response *message.Response) {
	if s := c.streams[id]; s != nil {
		c.encodeResponse(s, response)
		c.sendHeaders(id, false)
		c.Cancel(id)
	}
}

func (c *Conn[T]) encodeResponse(s *stream[T], response *message.Response) (body []byte) {
	e := &c.encoder
	e.number(":status", response.Status)
	e.text("date", message.Date())
	e.header(response.Header)
	body, length := response.Framing(s.request.IsHead())
	if length >= 0 {
		e.number("content-length", length)
	}
	return body
}

func (c *Conn[T]) send(s *stream[T], body []byte) {
	c.sendHeaders(s.id, len(body) == 0)
	if s.unsent = body; !c.sendBody(s) {
		s.unsent = slices.Clone(s.unsent)
		c.blocked = append(c.blocked, s.id)
	}
}

func (c *Conn[T]) sendHeaders(id uint32, endStream bool) {
	block := &c.encoder.block
	first := block.Next(c.frameSize)
	_ = c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: endStream, EndHeaders: block.Len() == 0})
	for block.Len() > 0 {
		next := block.Next(c.frameSize)
		_ = c.framer.WriteContinuation(id, block.Len() == 0, next)
	}
	block.Reset()
}

// sendBody sends what the windows allow, and reports whether that was all.
func (c *Conn[T]) sendBody(s *stream[T]) bool {
	for len(s.unsent) > 0 {
		n := min(len(s.unsent), c.window, s.window, c.frameSize)
		if n <= 0 {
			return false
		}
		_ = c.framer.WriteData(s.id, n == len(s.unsent), s.unsent[:n])
		s.unsent, s.window, c.window = s.unsent[n:], s.window-n, c.window-n
	}
	if s.sent, s.unsent = true, nil; c.isServer() {
		c.release(s)
	}
	return true
}

func (c *Conn[T]) unblock() {
	c.blocked = slices.DeleteFunc(c.blocked, func(id uint32) bool {
		s := c.streams[id]
		return s == nil || c.sendBody(s)
	})
}

// maxKnownFields bounds the names that an encoder remembers.
const maxKnownFields = 256

// fieldEncoder enters a value into the compression table only once it repeats,
// so that values unique to a request do not push the useful ones out.
type fieldEncoder struct {
	block bytes.Buffer
	hpack *hpack.Encoder
	last  map[string]*hpack.HeaderField // by name as given
}

func (e *fieldEncoder) init() {
	e.hpack, e.last = hpack.NewEncoder(&e.block), map[string]*hpack.HeaderField{}
}

func (e *fieldEncoder) text(name, value string) {
	_ = e.hpack.WriteField(hpack.HeaderField{Name: name, Value: value})
}

func (e *fieldEncoder) number(name string, value int) {
	var digits [20]byte
	e.field([]byte(name), strconv.AppendInt(digits[:0], int64(value), 10))
}

func (e *fieldEncoder) header(header message.Header) {
	for name, value := range header.All() {
		e.field(name, value)
	}
}

func (e *fieldEncoder) field(name, value []byte) {
	last := e.last[string(name)]
	if last == nil {
		if last = (&hpack.HeaderField{Name: strings.ToLower(string(name))}); len(e.last) < maxKnownFields {
			e.last[string(name)] = last
		}
	}
	changed := last.Value != string(value)
	if changed {
		last.Value = string(value)
	}
	// Credentials stay out of the table: on a shared connection, compressed sizes would give them away.
	last.Sensitive = changed || last.Name == "authorization" || last.Name == "cookie"
	// A block's first field goes through the library, which may owe the peer a change of table size there.
	if last.Sensitive && e.block.Len() > 0 && max(len(name), len(value)) <= shortLiteral {
		e.plainLiteral(last)
	} else {
		_ = e.hpack.WriteField(*last)
	}
}

// shortLiteral is the longest string whose length fits in one byte.
const shortLiteral = 126

// plainLiteral writes a never-indexed field as it is (RFC 7541, section 6.2.3). The library would search its tables
// and Huffman-code it, which costs both ends more than the few bytes saved.
func (e *fieldEncoder) plainLiteral(field *hpack.HeaderField) {
	const neverIndexed = 0x10
	out := append(append(e.block.AvailableBuffer(), neverIndexed, byte(len(field.Name))), field.Name...)
	e.block.Write(append(append(out, byte(len(field.Value))), field.Value...))
}
