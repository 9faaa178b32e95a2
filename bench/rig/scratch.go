package rig

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// passable lets in the programs that give up root, as nginx's workers and Postgres do.
const passable = 0o711

// scratch is a temporary folder with a janitor: a process that removes it once this one has gone, even by SIGKILL.
type scratch struct {
	dir     string
	janitor *exec.Cmd
	tether  io.Closer
}

func newScratch() (s *scratch, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s = new(scratch)
	if s.dir, err = os.MkdirTemp("", "gatebench-"); err != nil {
		return nil, err
	}
	s.janitor = exec.Command(self, JanitorCommand)
	s.janitor.Dir, s.janitor.SysProcAttr = s.dir, &syscall.SysProcAttr{Setsid: true}
	tether, err := s.janitor.StdinPipe()
	if s.tether = tether; err == nil {
		_, err = io.WriteString(tether, s.dir)
	}
	if err = errors.Join(err, os.Chmod(s.dir, passable)); err == nil {
		err = s.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(s.dir))
	}
	return s, nil
}

func (s *scratch) remove() error {
	err := os.RemoveAll(s.dir)
	_ = errors.Join(s.tether.Close(), s.janitor.Wait())
	return err
}

// CleanUp is the main function of a janitor. Its input is the folder, and ends when that is to go.
func CleanUp(in io.Reader, _ io.Writer) error {
	const attempts, retry = 50, 100 * time.Millisecond
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	dir, err := io.ReadAll(in)
	if err != nil || !strings.HasPrefix(filepath.Base(string(dir)), "gatebench-") {
		return err
	}
	for range attempts { // the processes in it may still be ending
		if err = os.RemoveAll(string(dir)); err == nil {
			break
		}
		time.Sleep(retry)
	}
	return err
}
