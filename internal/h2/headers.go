package h2

import (
	"net/http"
	"strconv"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"gatebench/internal/message"
)

// headerBlock is the block of fields being received. One for a stream that is gone is decoded all the same,
// because it changes the compression table.
type headerBlock[T any] struct {
	stream           *stream[T]
	endsStream       bool
	encoded, decoded int
	fault            error
}

func (c *Conn[T]) beginBlock(frame *http2.HeadersFrame) error {
	id := frame.StreamID
	s := c.streams[id]
	switch {
	case id <= c.lastID:
	case !c.isServer() || id%2 == 0:
		return errProtocol
	case c.goingAway || len(c.streams) >= servedStreams:
		c.lastID = id
		_ = c.framer.WriteRSTStream(id, http2.ErrCodeRefusedStream)
	default:
		s = c.newStream(id)
	}
	c.block = headerBlock[T]{stream: s, endsStream: frame.StreamEnded()}
	return nil
}

func (c *Conn[T]) continueBlock(fragment []byte, last bool) error {
	if c.block.encoded += frameHeaderSize + len(fragment); c.block.encoded > 4*c.limits.Header {
		return http2.ConnectionError(http2.ErrCodeEnhanceYourCalm)
	}
	if _, err := c.decoder.Write(fragment); err != nil || last && c.decoder.Close() != nil {
		return http2.ConnectionError(http2.ErrCodeCompression)
	}
	if s := c.block.stream; last && s != nil {
		c.endBlock(s)
	}
	return nil
}

func (c *Conn[T]) takeField(field hpack.HeaderField) {
	block := &c.block
	s := block.stream
	if s == nil || s.hasHead || block.fault != nil {
		return // trailers are dropped, as they are over HTTP/1.1
	}
	if block.decoded += len(field.Name) + len(field.Value) + len(": \r\n"); block.decoded > c.limits.Header {
		block.fault = message.ErrHeaderTooLarge
		return
	}
	header := &s.response.Header
	if c.isServer() {
		header = &s.request.Header
	}
	// These fields may go on over HTTP/1.1, where a line break in one would start another.
	valid := httpguts.ValidHeaderFieldValue(field.Value)
	switch field.Name {
	case ":status":
		s.response.Status, _ = strconv.Atoi(field.Value)
	case ":method":
		s.request.Method = append(s.request.Method[:0], field.Value...)
	case ":path":
		s.request.Target = append(s.request.Target[:0], field.Value...)
	case ":authority":
		*header = message.Add(*header, "host", field.Value)
	case ":scheme":
	case "content-length":
		length, err := strconv.ParseUint(field.Value, 10, 62)
		s.declared, valid = int(length), err == nil
	default:
		valid = valid && httpguts.ValidHeaderFieldName(field.Name)
		*header = message.Add(*header, field.Name, field.Value)
	}
	if !valid {
		block.fault = message.ErrMalformed
	}
}

func (c *Conn[T]) endBlock(s *stream[T]) {
	status, ends := s.response.Status, c.block.endsStream
	wellFormed := status >= http.StatusOK && status < 1000
	if c.isServer() {
		wellFormed = len(s.request.Method) > 0 && len(s.request.Target) > 0
	}
	switch {
	case c.block.fault != nil:
		c.reject(s, c.block.fault)
	case !c.isServer() && status/100 == 1 && !ends: // an interim reply
		s.response.Status, s.response.Header, s.declared = 0, s.response.Header[:0], -1
	case !wellFormed || s.received || s.hasHead && !ends:
		c.reject(s, message.ErrMalformed)
	default:
		if s.hasHead = true; ends {
			c.finish(s)
		}
	}
}
