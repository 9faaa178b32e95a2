//go:build !linux

package monitor

import (
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// Limits says what this platform cannot measure.
const Limits = "This platform gives CPU time only in 10 ms ticks, and no anonymous memory, context switches, connections or steal time. Take figures from Linux."

func processCPU(pid int32) (time.Duration, error) {
	times, err := (&process.Process{Pid: pid}).Times()
	if err != nil {
		return 0, err
	}
	return time.Duration((times.User + times.System) * float64(time.Second)), nil
}

func memory(p *process.Process, _ bool) (rss, anon int64) {
	info, err := p.MemoryInfo()
	if err != nil {
		return 0, 0
	}
	return int64(info.RSS), 0
}

func threadCPU() time.Duration             { return 0 }
func reapedCPU(int32) time.Duration        { return 0 }
func countSwitches(int32, map[int32]int64) {}
func yieldToEverything()                   {}
