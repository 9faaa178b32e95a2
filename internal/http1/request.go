package http1

import (
	"bytes"

	"gatebench/internal/message"
)

// Continue is the interim reply to a client that waits before sending its body.
const Continue = "HTTP/1.1 100 Continue\r\n\r\n"

// Terms are what a request decides about the form of its reply.
type Terms struct {
	Head, Close, HTTP10 bool
}

// RequestReader finds the requests on one connection.
type RequestReader struct {
	head         headFinder
	body         bodyFinder
	terms        Terms
	owesContinue bool
}

// Read looks for a request at the start of data. It returns 0 until one is whole: call it again with
// the same bytes and more. The request points into data, which Read may rearrange.
func (r *RequestReader) Read(p *Parser, data []byte, limits message.Limits, request *message.Request) (int, Terms, error) {
	if !r.HasHead() {
		end, err := r.head.find(data, limits.Header)
		if end == 0 {
			return 0, Terms{}, err
		}
		if err := r.parseHead(p, data[:end]); err != nil {
			return 0, Terms{}, err
		}
	}
	end, err := r.body.find(data, limits.Body)
	if end == 0 {
		return 0, Terms{}, err
	}
	line := r.head.startLine(data)
	first, last := bytes.IndexByte(line, ' '), bytes.LastIndexByte(line, ' ')
	*request = message.Request{
		Method: line[:first],
		Target: OriginForm(line[first+1 : last]),
		Header: r.head.header(data),
		Body:   r.body.body(data),
	}
	terms := r.terms
	*r = RequestReader{}
	return end, terms, nil
}

func (r *RequestReader) parseHead(p *Parser, data []byte) error {
	parsed := &p.request
	parsed.DisableNormalizing()
	if parsed.Read(p.over(data[r.head.start:])) != nil || !ValidLine(parsed.RequestURI(), parsed.Protocol()) {
		return message.ErrMalformed
	}
	header := r.head.header(data)
	framing, err := RequestFraming(header)
	if err != nil {
		return err
	}
	r.body = newBodyFinder(len(data), framing)
	r.terms = Terms{Head: parsed.IsHead(), Close: parsed.ConnectionClose(), HTTP10: !parsed.IsHTTP11()}
	r.owesContinue = parsed.IsHTTP11() && message.NameIs(header.Get("Expect"), "100-continue")
	return nil
}

// ValidLine makes the checks on a request line that fasthttp's head parser leaves to its callers.
func ValidLine(target, protocol []byte) bool {
	for _, c := range target {
		if c <= ' ' || c == 0x7f {
			return false
		}
	}
	return string(protocol) == "HTTP/1.1" || string(protocol) == "HTTP/1.0"
}

// Size is the length of the next request on the wire, once its head has declared it, or else 0.
func (r *RequestReader) Size() int { return r.body.size() }

// HasHead reports whether only the body of the next request is missing.
func (r *RequestReader) HasHead() bool { return r.body.start > 0 }

// OwesContinue reports, once per request, that the client waits for Continue.
func (r *RequestReader) OwesContinue() bool {
	owes := r.owesContinue
	r.owesContinue = false
	return owes
}
