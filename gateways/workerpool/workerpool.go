// Package workerpool is the bounded model: a fixed set of goroutines behind a queue, refusing what does not fit.
// It reads and writes HTTP as the fasthttp model does, so the two differ only in the pool.
package workerpool

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"gatebench/gateways/fasthttp"
	"gatebench/gateways/model"
	"gatebench/internal/message"
)

type job struct {
	exchange *fasthttp.Exchange
	done     chan struct{}
}

// Serve implements model.Serve.
func Serve(ctx context.Context, listener *net.TCPListener, settings model.Settings) error {
	room := settings.Workers + settings.Queue
	queue := make(chan job, room)
	for range settings.Workers {
		go work(queue)
	}
	defer func() {
		for range settings.Workers {
			go func() { queue <- job{} }()
		}
	}()

	// A count, not a full channel, decides: a worker that has just finished may not be receiving yet.
	var admitted atomic.Int64
	signals := sync.Pool{New: func() any { return make(chan struct{}, 1) }}
	return fasthttp.ServeWith(ctx, listener, settings, func(x *fasthttp.Exchange) {
		if admitted.Add(1) > int64(room) {
			admitted.Add(-1)
			x.Reply.Header = message.Add(x.Reply.Header, "Retry-After", "1")
			x.Refuse(http.StatusServiceUnavailable, "the queue is full")
			return
		}
		done := signals.Get().(chan struct{})
		queue <- job{x, done}
		<-done
		admitted.Add(-1)
		signals.Put(done)
	})
}

// work ends at an empty job.
func work(queue <-chan job) {
	for next := <-queue; next.exchange != nil; next = <-queue {
		next.exchange.Process()
		next.done <- struct{}{}
	}
}
