package rig

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"gatebench/bench/monitor"
)

// Every child of the harness runs under a supervisor: a second gatebench process that pins it, adopts its
// orphans, and ends its whole tree when the harness lets go of a pipe, which even SIGKILL makes it do.

// The supervisor's pipes from and to the harness.
const (
	ordersFD = 3
	newsFD   = 4
)

type order struct {
	Path  string
	Args  []string
	Dir   string
	CPUs  []int
	Owner *syscall.Credential
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration
}

type news struct {
	PID int
	// Ended says how the program ended, or why it could not start.
	Ended string
}

// Supervise is the main function of a supervisor.
func Supervise() error {
	syscall.CloseOnExec(ordersFD)
	syscall.CloseOnExec(newsFD)
	orders, report := os.NewFile(ordersFD, "orders"), json.NewEncoder(os.NewFile(newsFD, "news"))
	var o order
	if err := json.NewDecoder(orders).Decode(&o); err != nil {
		return err
	}
	dismissed := make(chan os.Signal, 1)
	signal.Notify(dismissed, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		_, _ = io.Copy(io.Discard, orders)
		dismissed <- syscall.SIGTERM
	}()

	runtime.LockOSThread() // the child takes this thread's CPUs, and dies with it
	child := &exec.Cmd{Path: o.Path, Args: o.Args, Dir: o.Dir, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: childAttributes()}
	child.SysProcAttr.Credential = o.Owner
	raiseFileLimit()
	if err := errors.Join(adoptOrphans(), pinThread(0, o.CPUs)); err != nil {
		return report.Encode(news{Ended: err.Error()})
	}
	if err := child.Start(); err != nil {
		return report.Encode(news{Ended: err.Error()})
	}
	_ = report.Encode(news{PID: child.Process.Pid})

	ended := make(chan string, 1)
	go func() { ended <- reap(child.Process.Pid) }()
	select {
	case how := <-ended:
		_ = report.Encode(news{Ended: how})
		return nil
	case <-dismissed:
		endTree(child.Process.Pid, o.Grace, ended)
		return nil
	}
}

// reap waits until no descendant is left. A program that fails takes the rest with it; one that
// succeeds may have left a daemon to do its work.
func reap(child int) (how string) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return how
		}
		if pid == child {
			if how = "exit status " + strconv.Itoa(status.ExitStatus()); status.Signaled() {
				how = "signal: " + status.Signal().String()
			}
			if status.ExitStatus() != 0 {
				signalTree(child, syscall.SIGKILL)
			}
		}
	}
}

func endTree(child int, grace time.Duration, ended <-chan string) {
	const retry, attempts = 50 * time.Millisecond, 100
	next, wait := syscall.SIGTERM, grace
	for range attempts {
		signalTree(child, next)
		select {
		case <-ended:
			return
		case <-time.After(wait):
			next, wait = syscall.SIGKILL, retry
		}
	}
}

func signalTree(child int, sig syscall.Signal) {
	members := monitor.Below(os.Getpid()).Members()
	_ = syscall.Kill(-child, sig)
	for _, pid := range members {
		if group, _ := syscall.Getpgid(int(pid)); group != child {
			_ = syscall.Kill(int(pid), sig)
		}
	}
}

// raiseFileLimit sets the soft limit that Go has already raised for itself, so that children inherit it.
func raiseFileLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
	return limit.Cur
}
