package message

import (
	"bytes"
	"iter"
	"strconv"
	"time"
)

// Header is a run of "Name: value\r\n" lines. Order, case and repeats survive,
// reading it from a socket copies nothing, and writing it is one append.
type Header []byte

// Add appends a field. The caller vouches that neither part holds a line break.
func Add[N, V ~string | ~[]byte](h Header, name N, value V) Header {
	h = append(append(h, name...), ':', ' ')
	return append(append(h, value...), '\r', '\n')
}

// All yields the fields in order.
func (h Header) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := []byte(h); len(rest) > 0; {
			end := bytes.IndexByte(rest, '\n')
			if end < 0 {
				return
			}
			line := rest[:end]
			rest = rest[end+1:]
			if colon := bytes.IndexByte(line, ':'); colon > 0 && !yield(line[:colon], trimBlanks(line[colon+1:])) {
				return
			}
		}
	}
}

// Get returns the first value of a field, or nil.
func (h Header) Get(name string) []byte {
	for key, value := range h.All() {
		if NameIs(key, name) {
			return value
		}
	}
	return nil
}

// EndToEnd yields the fields that a proxy passes on: all but those about this connection
// and this message's framing, which the next hop's sender writes for itself.
func (h Header) EndToEnd() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		nominated := h.connectionOptions()
		for name, value := range h.All() {
			if IsHopByHop(name) || nominated != nil && nominated[string(bytes.ToLower(name))] {
				continue
			}
			if !yield(name, value) {
				return
			}
		}
	}
}

// connectionOptions lists the fields that Connection marks as hop-by-hop; nil, as a rule.
func (h Header) connectionOptions() map[string]bool {
	var nominated map[string]bool
	for name, value := range h.All() {
		if !NameIs(name, "Connection") || NameIs(value, "keep-alive") || NameIs(value, "close") {
			continue
		}
		if nominated == nil {
			nominated = map[string]bool{}
		}
		for option := range bytes.SplitSeq(value, []byte(",")) {
			nominated[string(bytes.ToLower(trimBlanks(option)))] = true
		}
	}
	return nominated
}

var hopByHop = []string{
	"Connection", "Content-Length", "Expect", "Host", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
	"Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade",
}

// IsHopByHop reports whether each sender writes this field for itself.
func IsHopByHop(name []byte) bool {
	for _, hop := range hopByHop {
		if NameIs(name, hop) {
			return true
		}
	}
	return false
}

// NameIs compares field names, which ignore case.
func NameIs(name []byte, want string) bool {
	return len(name) == len(want) && (string(name) == want || bytes.EqualFold(name, []byte(want)))
}

func trimBlanks(b []byte) []byte {
	for len(b) > 0 && b[0] <= ' ' {
		b = b[1:]
	}
	for len(b) > 0 && b[len(b)-1] <= ' ' {
		b = b[:len(b)-1]
	}
	return b
}

// Without appends to out the fields of h that drop does not pick. out may not share memory with h.
func (h Header) Without(out Header, drop func(name []byte) bool) Header {
	for name, value := range h.All() {
		if !drop(name) {
			out = Add(out, name, value)
		}
	}
	return out
}

// WholeSeconds is a wait as Retry-After gives it: rounded up, and at least 1.
func WholeSeconds(wait time.Duration) string {
	return strconv.Itoa(max(int((wait+time.Second-1)/time.Second), 1))
}
