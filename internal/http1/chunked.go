package http1

import "gatebench/internal/message"

type chunkState uint8

const (
	inSize chunkState = iota
	inExtension
	inData
	afterData
	beforeTrailer
	inTrailer
	atLineFeed
	finished
)

const (
	maxSizeDigits = 15
	// maxChunkExtras bounds a body's extensions and trailers, which no other limit counts.
	maxChunkExtras = 16 << 10
)

// chunkScanner walks a chunked body a piece at a time and keeps none of it.
type chunkScanner struct {
	state, afterLineFeed chunkState
	size, digits, extras int
}

// scan consumes a prefix of in, and returns the body bytes within that prefix.
func (s *chunkScanner) scan(in []byte) (consumed int, data []byte, err error) {
	for i, c := range in {
		if s.state == finished {
			return i, nil, nil
		}
		if s.state == inData {
			n := min(s.size, len(in)-i)
			if s.size -= n; s.size == 0 {
				s.state = afterData
			}
			return i + n, in[i : i+n], nil
		}
		if !s.step(c) {
			return i, nil, message.ErrMalformed
		}
	}
	return len(in), nil, nil
}

// step takes one byte of framing and reports whether it may stand there.
func (s *chunkScanner) step(c byte) bool {
	if s.state == atLineFeed {
		s.state = s.afterLineFeed
		return c == '\n'
	}
	if c == '\r' {
		return s.endLine()
	}
	switch s.state {
	case inSize:
		if digit, ok := hexDigit(c); ok {
			s.size, s.digits = s.size<<4|digit, s.digits+1
			return s.digits <= maxSizeDigits
		}
		s.state = inExtension
		return c == ';'
	case beforeTrailer:
		s.state = inTrailer
	case afterData:
		return false
	}
	s.extras++
	return (c >= ' ' || c == '\t') && s.extras <= maxChunkExtras
}

func (s *chunkScanner) endLine() bool {
	switch s.state {
	case inSize, inExtension:
		if s.digits == 0 {
			return false
		}
		s.digits, s.afterLineFeed = 0, inData
		if s.size == 0 {
			s.afterLineFeed = beforeTrailer
		}
	case afterData:
		s.afterLineFeed = inSize
	case inTrailer:
		s.afterLineFeed = beforeTrailer
	case beforeTrailer:
		s.afterLineFeed = finished
	}
	s.state = atLineFeed
	return true
}

func hexDigit(c byte) (int, bool) {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return int(c - '0'), true
	case 'a' <= lower && lower <= 'f':
		return int(lower-'a') + 10, true
	}
	return 0, false
}

// bodyFinder waits for a body to be whole. It joins chunks in place, so the body is always data[start:end].
type bodyFinder struct {
	Framing
	chunks           chunkScanner
	start, end, seen int
}

func newBodyFinder(start int, framing Framing) bodyFinder {
	return bodyFinder{Framing: framing, start: start, end: start, seen: start}
}

// find returns the offset just past the message, or 0 while it is incomplete.
func (f *bodyFinder) find(data []byte, limit int) (int, error) {
	if !f.Chunked {
		if f.Length > limit {
			return 0, message.ErrBodyTooLarge
		}
		if f.end = f.start + f.Length; len(data) < f.end {
			return 0, nil
		}
		return f.end, nil
	}
	for f.chunks.state != finished {
		if f.seen == len(data) {
			return 0, nil
		}
		n, piece, err := f.chunks.scan(data[f.seen:])
		if err != nil {
			return 0, err
		}
		f.seen += n
		f.end += copy(data[f.end:], piece)
		if f.end-f.start+f.chunks.size > limit {
			return 0, message.ErrBodyTooLarge
		}
	}
	return f.seen, nil
}

func (f *bodyFinder) size() int {
	if f.Chunked {
		return 0
	}
	return f.end
}

func (f *bodyFinder) body(data []byte) []byte { return data[f.start:f.end:f.end] }
