package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"
	"github.com/shirou/gopsutil/v3/process"
)

// MachineUsage covers everything on a machine over a window.
type MachineUsage struct {
	// Steal and Busy are shares of the watched CPUs' time.
	Steal, Busy float64
	MemoryUsed  uint64
	// Late is how long after the window its CPU time was read. The load has stopped by then, so scaling cannot make up for it.
	Late time.Duration
}

func memoryUsed() uint64 {
	if memory, err := mem.VirtualMemory(); err == nil {
		return memory.Used
	}
	return 0
}

// MachineTimes is the running totals of some CPUs, in seconds.
type MachineTimes struct {
	steal, idle, total float64
}

// ReadMachineTimes sums these CPUs, or all if none is given.
func ReadMachineTimes(cpus []int) (sum MachineTimes) {
	all, _ := cpu.Times(true)
	for _, t := range all {
		if len(cpus) == 0 || slices.ContainsFunc(cpus, func(n int) bool { return t.CPU == fmt.Sprint("cpu", n) }) {
			sum.steal += t.Steal
			sum.idle += t.Idle + t.Iowait
			sum.total += t.User + t.Nice + t.System + t.Idle + t.Iowait + t.Irq + t.Softirq + t.Steal
		}
	}
	return sum
}

// StealSince is the share of the time since an earlier reading that the hypervisor gave to others.
func (t MachineTimes) StealSince(earlier MachineTimes) float64 {
	return (t.steal - earlier.steal) / max(t.total-earlier.total, 1e-9)
}

// BusySince is the share of that time in which something ran.
func (t MachineTimes) BusySince(earlier MachineTimes) float64 {
	total := t.total - earlier.total
	return max(total-(t.idle-earlier.idle)-(t.steal-earlier.steal), 0) / max(total, 1e-9)
}

// Running lists the processes that have exactly these arguments.
func Running(arguments ...string) []int32 {
	pids, _ := process.Pids()
	return slices.DeleteFunc(pids, func(pid int32) bool {
		own, _ := (&process.Process{Pid: pid}).CmdlineSlice()
		return !slices.Equal(own, arguments)
	})
}
