package http1

import (
	"net/http"

	"gatebench/internal/message"
)

// ResponseReader finds the reply to one request at a time.
type ResponseReader struct {
	head       headFinder
	body       bodyFinder
	status     int
	omitted    int
	toHead     bool
	untilClose bool
	closes     bool
}

// Expect readies the reader for the reply to request.
func (r *ResponseReader) Expect(request *message.Request) {
	*r = ResponseReader{toHead: request.IsHead()}
}

// Read looks for the reply at the start of data, passing over interim replies. It returns 0 until the
// reply is whole: call it again with the same bytes and more, or with ended set once no more will come.
func (r *ResponseReader) Read(p *Parser, data []byte, ended bool, limits message.Limits, response *message.Response) (int, error) {
	for r.status < http.StatusOK {
		end, err := r.head.find(data, limits.Header)
		if end == 0 {
			return 0, err
		}
		if err := r.parseHead(p, data[:end]); err != nil {
			return 0, err
		}
	}
	if r.untilClose {
		r.body.Length = len(data) - r.body.start
	}
	end, err := r.body.find(data, limits.Body)
	if end == 0 || r.untilClose && !ended {
		return 0, err
	}
	*response = message.Response{Status: r.status, Header: r.head.header(data), Body: r.body.body(data), OmittedLength: r.omitted}
	return end, nil
}

func (r *ResponseReader) parseHead(p *Parser, data []byte) error {
	parsed := &p.response
	parsed.DisableNormalizing()
	if parsed.Read(p.over(data[r.head.start:])) != nil {
		return message.ErrMalformed
	}
	r.status = parsed.StatusCode()
	if r.status < http.StatusContinue || r.status == http.StatusSwitchingProtocols {
		return message.ErrMalformed
	}
	if r.status < http.StatusOK {
		r.head = headFinder{start: len(data), line: len(data), seen: len(data)}
		return nil
	}
	const chunked, undeclared = -1, -2 // fasthttp's content lengths
	var framing Framing
	switch length := parsed.ContentLength(); {
	case message.Bodiless(r.status):
	case r.toHead:
		r.omitted = max(length, 0)
	case length == chunked:
		framing.Chunked = true
	case length == undeclared:
		r.untilClose = true
	default:
		framing.Length = length
	}
	r.body = newBodyFinder(len(data), framing)
	r.closes = r.untilClose || parsed.ConnectionClose()
	return nil
}

// Size is the length of the reply on the wire, as far as it is known.
func (r *ResponseReader) Size() int { return r.body.size() }

// Closes reports whether the last reply ends its connection.
func (r *ResponseReader) Closes() bool { return r.closes }
