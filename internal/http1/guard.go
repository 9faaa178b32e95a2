package http1

import (
	"errors"

	"gatebench/internal/message"
)

// Guard follows a stream of requests that another parser reads, and spots ambiguous framing in it.
// It exists for net/http, which settles such framing silently and hides the evidence from handlers.
type Guard struct {
	partial []byte // a head that is split between reads
	head    headFinder
	body    Framing // what is left of the current body
	chunks  chunkScanner
	lost    bool
}

// Inspect takes the stream's next bytes. On an error it returns how many came before the bad request.
// An oversized head is left for the other parser to refuse in its own words.
func (g *Guard) Inspect(data []byte, headerLimit int) (int, error) {
	for at := 0; at < len(data) && !g.lost; {
		switch rest := data[at:]; {
		case g.body.Length > 0:
			n := min(g.body.Length, len(rest))
			g.body.Length -= n
			at += n
		case g.body.Chunked:
			n, _, err := g.chunks.scan(rest)
			if err != nil {
				return at + n, err
			}
			g.body.Chunked = g.chunks.state != finished
			at += n
		default:
			n, err := g.inspectHead(rest, headerLimit)
			if g.lost = errors.Is(err, message.ErrHeaderTooLarge); err != nil && !g.lost {
				return at, err
			}
			at += n
		}
	}
	return len(data), nil
}

func (g *Guard) inspectHead(data []byte, limit int) (int, error) {
	held := len(g.partial)
	if held > 0 {
		g.partial = append(g.partial, data...)
		data = g.partial
	}
	end, err := g.head.find(data, limit)
	if end == 0 {
		if held == 0 {
			g.partial = append(g.partial, data...)
		}
		return len(data) - held, err
	}
	line := g.head.startLine(data)
	g.body, err = RequestFraming(g.head.header(data))
	if g.body.Chunked && line[len(line)-1] == '0' {
		err = message.ErrMalformed // HTTP/1.0 has no chunks
	}
	g.partial, g.head, g.chunks = nil, headFinder{}, chunkScanner{}
	return end - held, err
}
