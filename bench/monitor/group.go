package monitor

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v3/net"
	"github.com/shirou/gopsutil/v3/process"
)

func init() { process.EnableBootTimeCache(true) } // or every reading would parse /proc/stat

// Group is a set of processes that are measured as one. It may change while it is watched.
type Group struct {
	members func() []int32
	// reaper is a parent that is not itself measured, but whose dead children are.
	reaper   int32
	switches map[int32]int64 // the last count of every thread seen
	lastCPU  atomic.Int64
}

// Process is a process that starts no others.
func Process(pid int) *Group {
	return newGroup(func() []int32 { return []int32{int32(pid)} })
}

// Tree is a process and all its descendants.
func Tree(pid int) *Group {
	family := new(family)
	return newGroup(func() []int32 { return append(family.descendants(int32(pid)), int32(pid)) })
}

// Below is the descendants of a process, without it.
func Below(pid int) *Group {
	family := new(family)
	g := newGroup(func() []int32 { return family.descendants(int32(pid)) })
	g.reaper = int32(pid)
	return g
}

// Cgroup is the processes in a control group's folder and those under it.
func Cgroup(dir string) *Group {
	return newGroup(func() (pids []int32) {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(path) == "cgroup.procs" {
				text, _ := os.ReadFile(path)
				for _, field := range bytes.Fields(text) {
					pid, _ := strconv.ParseInt(string(field), 10, 32)
					pids = append(pids, int32(pid))
				}
			}
			return nil
		})
		return pids
	})
}

func newGroup(members func() []int32) *Group {
	return &Group{members: members, switches: map[int32]int64{}}
}

// Members are the group's processes now.
func (g *Group) Members() []int32 { return g.members() }

// Alive reports whether any member can be measured.
func (g *Group) Alive() bool {
	return slices.ContainsFunc(g.members(), func(pid int32) bool {
		_, err := processCPU(pid)
		return err == nil
	})
}

// Listens reports whether a member has a TCP port open.
func (g *Group) Listens(port uint16) bool {
	return slices.ContainsFunc(g.members(), func(pid int32) bool {
		sockets, _ := net.ConnectionsPidWithoutUids("tcp", pid)
		return slices.ContainsFunc(sockets, func(s net.ConnectionStat) bool { return s.Status == "LISTEN" && s.Laddr.Port == uint32(port) })
	})
}

// cpu is the group's CPU time so far, with that of children which have ended. A dead group keeps its last reading.
func (g *Group) cpu() time.Duration {
	var total time.Duration
	for _, pid := range g.members() {
		own, _ := processCPU(pid)
		total += own + reapedCPU(pid)
	}
	if g.reaper != 0 {
		total += reapedCPU(g.reaper)
	}
	if int64(total) > g.lastCPU.Load() {
		g.lastCPU.Store(int64(total))
	}
	return time.Duration(g.lastCPU.Load())
}

func (g *Group) sample() (s Sample, alive bool) {
	s.CPU = g.cpu()
	members := g.members()
	for _, pid := range members {
		p := process.Process{Pid: pid}
		times, err := p.Times()
		if err != nil {
			continue
		}
		alive = true
		s.User += time.Duration(times.User*float64(time.Second)) + reapedCPU(pid)
		s.System += time.Duration(times.System * float64(time.Second))
		rss, anon := memory(&p, len(members) > 1)
		threads, _ := p.NumThreads()
		descriptors, _ := p.NumFDs()
		s.RSS, s.Anon, s.Threads, s.Connections = s.RSS+rss, s.Anon+anon, s.Threads+int(threads), s.Connections+int(descriptors)
		countSwitches(pid, g.switches)
	}
	for _, count := range g.switches {
		s.Switches += count
	}
	return s, alive
}

// family remembers each process's parent, so that a look at the process table reads only what is new in it.
type family struct {
	mutex   sync.Mutex
	parents map[int32]int32
}

func (f *family) descendants(root int32) []int32 {
	f.mutex.Lock()
	known := f.parents
	f.mutex.Unlock()

	pids, _ := process.Pids()
	parents, children := make(map[int32]int32, len(pids)), map[int32][]int32{}
	for _, pid := range pids {
		parent, seen := known[pid]
		if _, parentLives := slices.BinarySearch(pids, parent); !seen || !parentLives && parent != 0 {
			parent, _ = (&process.Process{Pid: pid}).Ppid()
		}
		if parents[pid] = parent; pid != parent {
			children[parent] = append(children[parent], pid)
		}
	}
	f.mutex.Lock()
	f.parents = parents
	f.mutex.Unlock()

	found := children[root]
	for i := 0; i < len(found) && len(found) <= len(pids); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
