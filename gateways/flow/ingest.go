package flow

import (
	"bytes"
	"net/http"

	"gatebench/internal/message"
	"gatebench/internal/receipt"
)

// Ingest posts a batch to each backend in turn, passing the receipt along, and answers with the last reply.
type Ingest struct {
	Backends []*Backend
	// Work is the number of SHA-256 rounds to spend on each batch.
	Work int
}

// Next implements Flow.
func (f *Ingest) Next(x *Exchange) Step {
	if x.Position == 0 {
		return f.begin(x)
	}
	if x.Err != nil || !message.Successful(x.Result.Status) {
		return x.backendFailed()
	}
	if x.Position < len(f.Backends) {
		return f.callNext(x, x.Result.Header)
	}
	x.Reply.Status, x.Reply.Body = x.Result.Status, x.Result.Body
	for name, value := range x.Result.Header.All() {
		if message.NameIs(name, receipt.Header) || message.NameIs(name, "Content-Type") {
			x.Reply.Header = message.Add(x.Reply.Header, name, value)
		}
	}
	return Step{Action: Reply}
}

func (f *Ingest) begin(x *Exchange) Step {
	if path, _, _ := bytes.Cut(x.Request.Target, []byte("?")); string(path) != "/ingest" {
		return x.Refuse(http.StatusNotFound, "this gateway serves POST /ingest")
	}
	if string(x.Request.Method) != http.MethodPost {
		x.Reply.Header = message.Add(x.Reply.Header, "Allow", http.MethodPost)
		return x.Refuse(http.StatusMethodNotAllowed, "this gateway serves POST /ingest")
	}
	if f.Work > 0 {
		var digest [64]byte
		x.Reply.Header = message.Add(x.Reply.Header, receipt.WorkHeader, receipt.AppendWork(digest[:0], x.Request.Body, f.Work))
	}
	x.Call.Method, x.Call.Body = x.Request.Method, x.Request.Body
	return f.callNext(x, x.Request.Header)
}

func (f *Ingest) callNext(x *Exchange, previous message.Header) Step {
	backend := f.Backends[x.Position]
	x.Position++
	x.Call.Target = backend.Target
	x.Call.Header = append(x.Call.Header[:0], "Content-Type: application/json\r\n"...)
	if proof := previous.Get(receipt.Header); proof != nil {
		x.Call.Header = message.Add(x.Call.Header, receipt.Header, proof)
	}
	return Step{Action: Call, Backend: backend}
}
