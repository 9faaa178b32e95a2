package rig

import (
	"fmt"
	"slices"
	"time"

	"gatebench/bench/monitor"
)

const (
	fixOpenFiles = "raise the hard limit (ulimit -Hn as root, nofile in /etc/security/limits.conf, or docker run --ulimit nofile=65536)"
	fixPorts     = `widen the range (sysctl -w net.ipv4.ip_local_port_range="1024 65535")`
)

// Finding is one thing that the doctor looked at.
type Finding struct {
	Topic, State string
	// Fix is empty if all is well. Unfit means that even the default scenario cannot run without it.
	Fix   string
	Unfit bool
}

// Examine looks for what would spoil or limit a benchmark. It watches the CPUs for the given time.
func (h Host) Examine(watch time.Duration) []Finding {
	const (
		leastInFlight, ampleInFlight = 600, 5000
		ampleBacklog, ampleCores     = 4096, 2
		tolerableBusy                = 0.2
	)
	cpus := slices.Concat(h.Cores...)
	before := monitor.ReadMachineTimes(cpus)
	time.Sleep(watch)
	after := monitor.ReadMachineTimes(cpus)
	steal, busy := after.StealSince(before), after.BusySince(before)

	finding := func(topic, state string, fine bool, fix string) Finding {
		if fine {
			fix = ""
		}
		return Finding{Topic: topic, State: state, Fix: fix}
	}
	byFiles := h.inFlightByFiles()
	files := finding("open files", fmt.Sprintf("%d, enough for %d requests in flight", h.OpenFiles, max(byFiles, 0)), byFiles >= ampleInFlight, fixOpenFiles)
	ports := finding("local ports", fmt.Sprint(h.LocalPorts), h.LocalPorts >= 2*ampleInFlight, fixPorts)
	files.Unfit, ports.Unfit = byFiles < leastInFlight, h.LocalPorts < leastInFlight+reserved
	quota := "none"
	if h.Quota > 0 {
		quota = fmt.Sprintf("%.3g CPUs", h.Quota)
	}
	return []Finding{
		files, ports,
		finding("listen backlog", fmt.Sprint(h.Backlog), h.Backlog >= ampleBacklog,
			"a burst of connections would be dropped and retried a second later; sysctl -w net.core.somaxconn=4096 (kern.ipc.somaxconn on macOS)"),
		finding("CPU topology", fmt.Sprintf("%d CPUs on %d cores (%s)", len(cpus), len(h.Cores), formatCPUs(cpus)), len(h.Cores) >= ampleCores,
			"the gateway has to share with the rig; use two physical cores or more, or widen this process's affinity"),
		finding("CPU pinning", map[bool]string{true: "available", false: "not available"}[canPin], canPin, monitor.Limits),
		finding("CPU quota", quota, h.Quota == 0 || h.Quota >= float64(len(cpus)),
			"a quota pauses every process at once; give the container whole CPUs (--cpuset-cpus) in place of --cpus"),
		finding("steal time", fmt.Sprintf("%.1f%%", 100*steal), steal <= MaxSteal, "the host is oversubscribed; use a machine with dedicated CPUs"),
		finding("other work", fmt.Sprintf("%.0f%% of the CPUs", 100*busy), busy <= tolerableBusy, "stop builds and other busy programs while a benchmark runs"),
	}
}
