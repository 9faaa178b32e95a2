package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const canPin = true

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// pinThread takes 0 for the calling thread.
func pinThread(thread int, cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(thread, &set))
}

// pinSelf moves every thread of this process. New threads take after those that start them.
func pinSelf(cpus []int) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = pinThread(id, cpus) // it may have ended
	}
}

// physicalCores groups the CPUs that this process may use by the core that they are threads of.
func physicalCores() (cores [][]int) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed)
	index := map[string]int{}
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		left--
		siblings := readSetting(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		if _, known := index[siblings]; !known || siblings == "" {
			index[siblings], cores = len(cores), append(cores, nil)
		}
		cores[index[siblings]] = append(cores[index[siblings]], cpu)
	}
	return cores
}

func readSetting(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func localPorts() int {
	var low, high int
	if _, err := fmt.Sscan(readSetting("/proc/sys/net/ipv4/ip_local_port_range"), &low, &high); err != nil {
		return usualLocalPorts
	}
	return high - low + 1
}

func listenBacklog() int {
	backlog, _ := strconv.Atoi(readSetting("/proc/sys/net/core/somaxconn"))
	return backlog
}

// cpuQuota is the tightest limit of this process's control groups, in CPUs, or 0.
func cpuQuota() (tightest float64) {
	for line := range strings.Lines(readSetting("/proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 {
			continue
		}
		for group := filepath.Join("/", fields[2]); ; group = filepath.Dir(group) {
			dir := filepath.Join("/sys/fs/cgroup", fields[1], group)
			// One of the two is empty, according to the version of cgroups.
			text := readSetting(dir+"/cpu.max") + readSetting(dir+"/cpu.cfs_quota_us") + " " + readSetting(dir+"/cpu.cfs_period_us")
			var quota, period float64
			if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 && (tightest == 0 || quota/period < tightest) {
				tightest = quota / period
			}
			if group == "/" {
				break
			}
		}
	}
	return tightest
}
