// Package message holds HTTP messages in a form that no protocol or concurrency model owns.
// Slices in a message usually point into a read buffer: copy what must outlive it.
package message

import (
	"errors"
	"net/http"
)

// Request is a request with its whole body.
type Request struct {
	Method []byte
	// Target is the path and query exactly as they were sent.
	Target []byte
	// Host overrides the destination's own name on an outgoing request.
	Host   []byte
	Header Header
	Body   []byte
}

// Response is a reply with its whole body.
type Response struct {
	Status int
	Header Header
	Body   []byte
	// OmittedLength is the size of the body that a reply to HEAD leaves out, or 0.
	OmittedLength int
}

// Limits bounds one incoming message, in bytes. Header counts the start line too.
type Limits struct {
	Header, Body int
}

// DefaultLimits apply wherever the user sets none.
var DefaultLimits = Limits{Header: 32 << 10, Body: 16 << 20}

// WidestLimits are for the rig, which must not be what refuses a message that a gateway was set to pass.
var WidestLimits = Limits{Header: 1 << 20, Body: 1 << 30}

// Why a message was refused or never came.
var (
	ErrHeaderTooLarge = errors.New("headers are too large")
	ErrBodyTooLarge   = errors.New("body is too large")
	ErrMalformed      = errors.New("malformed or ambiguous HTTP message")
	ErrTimeout        = errors.New("timed out")
)

// Refusal is the reply to a request that could not be read because of err.
func Refusal(err error) *Response {
	switch {
	case errors.Is(err, ErrHeaderTooLarge):
		return &Response{Status: http.StatusRequestHeaderFieldsTooLarge}
	case errors.Is(err, ErrBodyTooLarge):
		return &Response{Status: http.StatusRequestEntityTooLarge}
	case errors.Is(err, ErrTimeout):
		return &Response{Status: http.StatusRequestTimeout}
	}
	return &Response{Status: http.StatusBadRequest}
}

// CopyFrom makes r a copy of src, reusing r's buffers. Only a Large body is shared.
func (r *Request) CopyFrom(src *Request) {
	r.Method = append(r.Method[:0], src.Method...)
	r.Target = append(r.Target[:0], src.Target...)
	r.Host = append(r.Host[:0], src.Host...)
	r.Header = append(r.Header[:0], src.Header...)
	if len(src.Body) > Large {
		r.Body = src.Body
	} else {
		r.Body = append(r.Body[:0], src.Body...)
	}
}

// IsHead reports whether the reply to r has no body whatever its headers say.
func (r *Request) IsHead() bool { return string(r.Method) == http.MethodHead }

// Replayable reports whether r may be sent again when a pooled connection dies under it.
// The methods are those that net/http replays, so that every model behaves alike.
func (r *Request) Replayable() bool {
	switch string(r.Method) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// DeclaresLength reports whether r is sent with a Content-Length.
func (r *Request) DeclaresLength() bool {
	switch string(r.Method) {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		return true
	}
	return len(r.Body) > 0
}

// Framing gives the body to send and the Content-Length to declare, -1 for none.
func (r *Response) Framing(toHead bool) (body []byte, length int) {
	switch {
	case Bodiless(r.Status):
		return nil, -1
	case !toHead:
		return r.Body, len(r.Body)
	case len(r.Body) == 0 && r.OmittedLength == 0:
		return nil, -1
	}
	return nil, max(len(r.Body), r.OmittedLength)
}

// Bodiless reports whether replies with this status never have a body.
func Bodiless(status int) bool {
	return status < http.StatusOK || status == http.StatusNoContent || status == http.StatusNotModified
}

// Successful reports whether status is 2xx.
func Successful(status int) bool { return status/100 == 2 }
