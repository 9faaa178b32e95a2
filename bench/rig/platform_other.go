//go:build !linux

package rig

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const canPin = false

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func physicalCores() (cores [][]int) {
	for cpu := range runtime.NumCPU() {
		cores = append(cores, []int{cpu})
	}
	return cores
}

func listenBacklog() int {
	backlog, _ := unix.SysctlUint32("kern.ipc.somaxconn")
	return int(backlog)
}

func adoptOrphans() error        { return nil }
func pinThread(int, []int) error { return nil }
func pinSelf([]int)              {}
func localPorts() int            { return usualLocalPorts }
func cpuQuota() float64          { return 0 }
