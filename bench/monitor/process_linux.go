package monitor

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"
)

// Limits says what this platform cannot measure.
const Limits = ""

// processCPU reads the clock that clock_getcpuclockid names.
func processCPU(pid int32) (time.Duration, error) {
	const schedulerClock = 2
	return readClock(^pid<<3 | schedulerClock)
}

func threadCPU() time.Duration {
	spent, _ := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	return spent
}

func readClock(id int32) (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(id, &now)
	return time.Duration(now.Nano()), err
}

// reapedCPU is the time of the children that a process has waited for, which gopsutil does not give.
func reapedCPU(pid int32) time.Duration {
	const childUser, childSystem = 13, 14 // counting from the field after the name
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= childSystem {
		return 0
	}
	user, _ := strconv.ParseFloat(string(fields[childUser]), 64)
	system, _ := strconv.ParseFloat(string(fields[childSystem]), 64)
	return time.Duration((user + system) / cpu.ClocksPerSec * float64(time.Second))
}

// memory gives a process only its share of the pages that it has in common with others, if asked to.
// That is slower to read, so a lone process is not asked. gopsutil has no anonymous share.
func memory(p *process.Process, shared bool) (rss, anon int64) {
	if shared {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.Pid))
		return kilobytes(text, "\nPss:"), kilobytes(text, "\nPss_Anon:")
	}
	info, err := p.MemoryInfoEx()
	if err != nil {
		return 0, 0
	}
	return int64(info.RSS), int64(info.RSS - info.Shared)
}

func kilobytes(text []byte, label string) (size int64) {
	_, rest, _ := bytes.Cut(text, []byte(label))
	_, _ = fmt.Sscan(string(rest), &size)
	return size << 10
}

// countSwitches reads every thread, because a process's own counts are only its first thread's.
func countSwitches(pid int32, byThread map[int32]int64) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		id, _ := strconv.ParseInt(thread.Name(), 10, 32)
		if counts, err := (&process.Process{Pid: int32(id)}).NumCtxSwitches(); err == nil {
			byThread[int32(id)] = counts.Voluntary + counts.Involuntary
		}
	}
}

// yieldToEverything keeps the calling thread from ever delaying the driver or the mocks, whose CPUs it shares.
func yieldToEverything() {
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0)
}
