package load

import (
	"bufio"
	"errors"
	"net/http"
	"os"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

// rawFile keeps each request for vegeta's own tools. Times run from the scheduled send. Headers, bodies
// and queries are left out, as they may hold credentials.
type rawFile struct {
	file     *os.File
	buffered *bufio.Writer
	encode   vegeta.Encoder
	plan     *plan
	start    time.Time
	// firstID numbers the window's requests from 0, which vegeta plot requires.
	firstID uint64
}

func createRaw(p *plan, start time.Time) (*rawFile, error) {
	file, err := os.Create(p.RawFile)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	return &rawFile{file: file, buffered: buffered, encode: vegeta.NewEncoder(buffered), plan: p, start: start}, nil
}

func (f *rawFile) write(o *outcome) {
	result := vegeta.Result{
		Attack: f.plan.RawName, Seq: (o.id - f.firstID) / uint64(f.plan.Share.drivers()), Code: uint16(o.status), Timestamp: f.start.Add(o.due), Latency: o.ended - o.due,
		BytesOut: uint64(len(o.target.Body)), BytesIn: uint64(o.bytesIn), Method: o.target.Method, URL: o.target.Name,
	}
	if o.class != OK {
		result.Error = string(o.class)
	}
	if o.class != OK && o.status < http.StatusBadRequest {
		result.Code = 0 // vegeta would count it a success
	}
	_ = f.encode(&result) // the writer keeps its error for close
}

func (f *rawFile) close() error { return errors.Join(f.buffered.Flush(), f.file.Close()) }
