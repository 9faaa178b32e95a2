// Package threads is the classic Java container. A pool of OS threads each takes a request from first byte
// to last, and blocks in the kernel while a backend works. As in Tomcat, connections with no request under
// way wait in a poller, so they cost no thread.
package threads

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/internal/loop"
)

// ProcsPerCPU sets GOMAXPROCS. A thread needs a scheduler processor only while it is runnable. With this many,
// one that the kernel wakes finds one free, so the kernel and not Go decides who runs; one for every worker
// is no faster, and triples the idle memory.
const ProcsPerCPU = 16

type container struct {
	model.Settings
	poller *loop.Loop
	pools  model.Clients[*pool]
	// The queue is a pipe of descriptors, so idle workers sleep in the kernel and are woken by it alone.
	// Handing a goroutine to its locked thread through a channel takes a second context switch.
	queueIn, queueOut int
	clients           sync.Map // by descriptor
	open              int
	draining          atomic.Bool
}

// Serve implements model.Serve.
func Serve(ctx context.Context, listener *net.TCPListener, settings model.Settings) error {
	const runtimeThreads = 10_000
	debug.SetMaxThreads(2*settings.Workers + runtimeThreads)
	poller, err := loop.New()
	if err != nil {
		return err
	}
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return os.NewSyscallError("pipe", err)
	}
	c := &container{Settings: settings, poller: poller, queueOut: ends[0], queueIn: ends[1]}
	c.pools.New = func(backend *flow.Backend) *pool { return &pool{address: backend.Address(), timeout: backend.Timeout} }
	accepting, err := poller.Listen(listener, c.adopt)
	if err != nil {
		return err
	}
	var started, working sync.WaitGroup
	started.Add(settings.Workers)
	for range settings.Workers {
		working.Go(func() {
			runtime.LockOSThread()
			started.Done()
			newWorker(c).run()
		})
	}
	started.Wait()

	defer context.AfterFunc(ctx, func() {
		poller.Post(func() {
			accepting.Close()
			c.drain()
		})
	})()
	err = poller.Run()
	_ = unix.Close(c.queueIn)
	go func() { // workers that outlast the grace are not waited for
		working.Wait()
		_ = unix.Close(c.queueOut)
		for _, p := range c.pools.All() {
			if p != nil {
				p.close()
			}
		}
	}()
	return err
}

func (c *container) adopt(fd int, peer netip.Addr) {
	client := &client{container: c, socket: socket{fd: fd}, peer: peer}
	if c.poller.Watch(fd, client) != nil {
		_ = unix.Close(fd)
		return
	}
	c.open++
	c.clients.Store(fd, client)
	client.deadline.Store(int64(c.poller.Now() + c.IdleTimeout))
	client.timer.Init(c.poller, client.checkDeadline)
	client.checkDeadline()
}

// enqueue blocks the poller when the pipe is full, which stops it accepting, like Tomcat's maxConnections.
func (c *container) enqueue(fd int) {
	var entry [4]byte
	binary.NativeEndian.PutUint32(entry[:], uint32(fd))
	for {
		if _, err := unix.Write(c.queueIn, entry[:]); err != unix.EINTR {
			return
		}
	}
}

// dequeue returns nil once the queue is closed.
func (c *container) dequeue() *client {
	var entry [4]byte
	for {
		n, err := loop.BlockingRead(c.queueOut, entry[:])
		if n == len(entry) {
			waiting, _ := c.clients.Load(int(binary.NativeEndian.Uint32(entry[:])))
			return waiting.(*client)
		}
		if err != unix.EINTR {
			return nil
		}
	}
}

func (c *container) drain() {
	const sweepEvery = 10 * time.Millisecond
	c.draining.Store(true)
	giveUp := c.poller.Now() + c.Grace
	var sweep loop.Timer
	sweep.Init(c.poller, func() {
		for _, value := range c.clients.Range {
			if waiting := value.(*client); waiting.state.Load() == parked && waiting.betweenRequests() {
				waiting.close()
			}
		}
		if c.open == 0 || c.poller.Now() > giveUp {
			c.poller.Stop()
		}
		sweep.Set(c.poller.Now() + sweepEvery)
	})
	sweep.Set(c.poller.Now())
}
