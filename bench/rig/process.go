package rig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The hidden commands by which gatebench runs its own parts as processes.
const (
	SupervisorCommand = "_supervise"
	MocksCommand      = "_mocks"
	DriverCommand     = "_drive"
	JanitorCommand    = "_clean"
)

// process is a supervised child.
type process struct {
	pid, supervisor int
	orders          io.Closer
	output          *tail
	// ended is closed once the whole tree has gone, and then how says in what way.
	ended chan struct{}
	how   string
}

// launch starts a program. Its standard output joins its error output unless stdout is given.
func launch(o order, env []string, stdin, stdout *os.File) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ordersOut, ordersIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ordersOut.Close()
	newsOut, newsIn, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, ordersIn.Close())
	}
	p := &process{orders: ordersIn, output: new(tail), ended: make(chan struct{})}
	supervisor := exec.Command(self, SupervisorCommand)
	supervisor.Env, supervisor.ExtraFiles = append(os.Environ(), env...), []*os.File{ordersOut, newsIn}
	supervisor.Stdout, supervisor.Stderr, supervisor.WaitDelay = p.output, p.output, time.Second
	if stdin != nil {
		supervisor.Stdin, supervisor.Stdout = stdin, stdout
	}
	// In a session of its own, it gets no Ctrl-C from the terminal: the harness decides how things end.
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = supervisor.Start()
	_ = newsIn.Close()
	if err != nil {
		return nil, errors.Join(err, ordersIn.Close(), newsOut.Close())
	}

	o.Path = cmp.Or(o.Path, self)
	_ = json.NewEncoder(ordersIn).Encode(o) // a failure shows as the lack of news
	var first, last news
	reports := json.NewDecoder(newsOut)
	_ = reports.Decode(&first)
	p.pid, p.supervisor = first.PID, supervisor.Process.Pid
	go func() {
		_ = reports.Decode(&last)
		err := supervisor.Wait()
		_ = newsOut.Close()
		p.how = cmp.Or(first.Ended, last.Ended, fmt.Sprint("its supervisor ended: ", err))
		close(p.ended)
	}()
	if p.pid == 0 {
		p.stop()
		return nil, errors.New(p.how)
	}
	return p, nil
}

func (p *process) gone() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// stop ends the whole tree, and returns once it has gone.
func (p *process) stop() {
	_ = p.orders.Close()
	<-p.ended
}

// tail keeps the end of a process's output.
type tail struct {
	mutex sync.Mutex
	data  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const kept = 16 << 10
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.data = append(t.data, data...)
	t.data = t.data[max(len(t.data)-kept, 0):]
	return len(data), nil
}

// last scrubs before it cuts, so that no cut leaves half of a secret unrecognised.
func (t *tail) last(scrub func(string) string) string {
	const shown = 4 << 10
	t.mutex.Lock()
	defer t.mutex.Unlock()
	text := scrub(string(t.data))
	return strings.TrimSpace(strings.ToValidUTF8(text[max(len(text)-shown, 0):], ""))
}
