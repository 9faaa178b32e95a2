//go:build linux

// Floor is the least that the ingest flow can cost over HTTP/1.1: a bare epoll loop that makes the same
// four reads and four writes as a gateway, and nothing else. It is a yardstick and not a gateway:
// it takes each read for a whole message, and has no parser, limits or timeouts.
package main

import (
	"bytes"
	"log"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gatebench/internal/loop"
)

// socket is a client, with its request's body, or a backend connection, with the client that it serves.
type socket struct {
	body    []byte
	backend int // -1 for a client
	client  int
}

type floor struct {
	epoll    int
	backends []unix.Sockaddr
	idle     [][]int
	sockets  []socket
	in, out  []byte
}

func address(text string) unix.Sockaddr {
	parsed := netip.MustParseAddrPort(strings.TrimPrefix(text, "http://"))
	return &unix.SockaddrInet4{Addr: parsed.Addr().As4(), Port: int(parsed.Port())}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	runtime.GOMAXPROCS(2) // the loop holds one while it sleeps
	loop.ReserveDescriptors()
	f := floor{sockets: make([]socket, 1<<16), in: make([]byte, 1<<16)}
	for url := range strings.SplitSeq(os.Getenv("GATEWAY_BACKENDS"), ",") {
		f.backends, f.idle = append(f.backends, address(url)), append(f.idle, nil)
	}
	var err error
	f.epoll, err = unix.EpollCreate1(0)
	check(err)
	listener := newSocket()
	check(unix.SetsockoptInt(listener, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	check(unix.Bind(listener, address(os.Getenv("GATEWAY_LISTEN"))))
	check(unix.Listen(listener, unix.SOMAXCONN))
	check(unix.EpollCtl(f.epoll, unix.EPOLL_CTL_ADD, listener, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(listener)}))

	var events [256]unix.EpollEvent
	for {
		n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(f.epoll), uintptr(unsafe.Pointer(&events)), uintptr(len(events)), ^uintptr(0), 0, 0)
		if errno != 0 {
			continue
		}
		for _, event := range events[:n] {
			if fd := int(event.Fd); fd != listener {
				f.read(fd)
			} else if client, _, err := unix.Accept(listener); err == nil {
				f.watch(client, -1)
			}
		}
	}
}

func newSocket() int {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	check(err)
	check(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
	return fd
}

func (f *floor) watch(fd, backend int) {
	f.sockets[fd].backend = backend
	check(unix.EpollCtl(f.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)}))
}

func transfer(call uintptr, fd int, data []byte) int {
	n, _, _ := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	return int(n)
}

func (f *floor) read(fd int) {
	n := transfer(unix.SYS_RECVFROM, fd, f.in)
	if n <= 0 {
		_ = unix.Close(fd)
		return
	}
	head, body, _ := bytes.Cut(f.in[:n], []byte("\r\n\r\n"))
	_, receipt, _ := bytes.Cut(head, []byte("X-Receipt: "))
	receipt, _, _ = bytes.Cut(receipt, []byte("\r"))

	s := &f.sockets[fd]
	if s.backend < 0 {
		s.body, s.client = append(s.body[:0], body...), fd
	} else {
		f.idle[s.backend] = append(f.idle[s.backend], fd)
	}
	if next := s.backend + 1; next < len(f.backends) {
		conn := f.take(next)
		f.sockets[conn].client = s.client
		f.write(conn, "POST / HTTP/1.1\r\nHost: mock\r\nX-Receipt: ", receipt, f.sockets[s.client].body)
	} else {
		f.write(s.client, "HTTP/1.1 200 OK\r\nX-Receipt: ", receipt, body)
	}
}

func (f *floor) take(backend int) (fd int) {
	if idle := f.idle[backend]; len(idle) > 0 {
		fd, f.idle[backend] = idle[len(idle)-1], idle[:len(idle)-1]
		return fd
	}
	fd = newSocket()
	check(unix.Connect(fd, f.backends[backend]))
	f.watch(fd, backend)
	return fd
}

func (f *floor) write(fd int, start string, receipt, body []byte) {
	f.out = append(append(append(f.out[:0], start...), receipt...), "\r\nContent-Length: "...)
	f.out = append(append(strconv.AppendInt(f.out, int64(len(body)), 10), "\r\n\r\n"...), body...)
	transfer(unix.SYS_SENDTO, fd, f.out)
}
