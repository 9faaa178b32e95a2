// Package http1 frames HTTP/1.x messages without doing I/O. It finds where a message ends and
// refuses framing that two readers could disagree on; fasthttp's parsers judge the rest of the head.
package http1

import (
	"bufio"
	"bytes"
	"math"

	"github.com/valyala/fasthttp"

	"gatebench/internal/message"
)

// Parser is scratch space for the readers of one thread. The zero value is ready.
type Parser struct {
	request  fasthttp.RequestHeader
	response fasthttp.ResponseHeader
	source   bytes.Reader
	buffered *bufio.Reader
}

func (p *Parser) over(head []byte) *bufio.Reader {
	p.source.Reset(head)
	if p.buffered == nil || p.buffered.Size() < len(head) {
		p.buffered = bufio.NewReaderSize(&p.source, max(1024, 2*len(head)))
	}
	p.buffered.Reset(&p.source)
	return p.buffered
}

// headFinder looks for the blank line that ends a head, reading each byte once however it is split.
type headFinder struct {
	start  int // after the blank lines that may come before a message
	fields int // after the start line
	line   int // start of the first line not yet seen whole
	seen   int
}

// find returns the offset just past the head, or 0 while it is incomplete.
func (f *headFinder) find(data []byte, limit int) (int, error) {
	data = data[:min(len(data), limit)]
	for {
		next := bytes.IndexByte(data[f.seen:], '\n')
		if next < 0 {
			if f.seen = len(data); f.seen == limit {
				return 0, message.ErrHeaderTooLarge
			}
			return 0, nil
		}
		f.seen += next + 1
		line := data[f.line:f.seen]
		f.line = f.seen
		switch {
		case len(line) < 2 || line[len(line)-2] != '\r' || line[0] == ' ' || line[0] == '\t':
			return 0, message.ErrMalformed // bare line feeds and folded lines are read differently by different servers
		case f.fields == 0 && len(line) == 2:
			f.start = f.seen
		case f.fields == 0:
			f.fields = f.seen
		case len(line) == 2:
			return f.seen, nil
		}
	}
}

func (f *headFinder) startLine(data []byte) []byte { return data[f.start : f.fields-2] }

func (f *headFinder) header(data []byte) message.Header {
	return data[f.fields : f.seen-2 : f.seen-2]
}

// Framing says where a request's body ends.
type Framing struct {
	Length  int
	Chunked bool
}

// RequestFraming reads a request's framing from its fields, and refuses any that is ambiguous.
func RequestFraming(header message.Header) (framing Framing, err error) {
	declared := false
	for name, value := range header.All() {
		switch {
		case message.NameIs(name, "Content-Length"):
			if framing.Length, err = fasthttp.ParseUint(value); err != nil || declared {
				return Framing{}, message.ErrMalformed
			}
			declared = true
		case message.NameIs(name, "Transfer-Encoding"):
			if declared || !message.NameIs(value, "chunked") {
				return Framing{}, message.ErrMalformed
			}
			declared, framing.Chunked = true, true
		case bytes.IndexByte(name, ' ') >= 0:
			return Framing{}, message.ErrMalformed
		}
	}
	return framing, nil
}

// CheckFields applies the readers' rules to the field lines of a request that another server has read,
// blank line included.
func CheckFields(lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	finder := headFinder{fields: -1}
	if end, err := finder.find(lines, math.MaxInt); err != nil || end == 0 {
		return message.ErrMalformed
	}
	_, err := RequestFraming(lines)
	return err
}

// OriginForm cuts the scheme and host off a target in absolute form.
func OriginForm(target []byte) []byte {
	if len(target) == 0 || target[0] == '/' {
		return target
	}
	_, rest, absolute := bytes.Cut(target, []byte("://"))
	if !absolute {
		return target
	}
	switch at := bytes.IndexAny(rest, "/?"); {
	case at < 0:
		return []byte("/")
	case rest[at] == '?':
		return append([]byte("/"), rest[at:]...)
	default:
		return rest[at:]
	}
}
