package rig

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/host"
	"github.com/shirou/gopsutil/v3/mem"

	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/gateways/external"
	"gatebench/internal/config"
)

const (
	usualLocalPorts = 16384
	// reserved is the descriptors, and the ports, that are kept for other uses.
	reserved = 256
	// filesPerRequest is a gateway's client connection, its backend connection, and some idle ones in other pools.
	filesPerRequest = 2.5
	// mostInFlight bounds the memory that vegeta's goroutines take when a gateway stalls.
	mostInFlight = 100_000
)

// Host is what this machine allows.
type Host struct {
	Cores                          [][]int
	OpenFiles, LocalPorts, Backlog int
	// Quota is a container's limit in CPUs, or 0.
	Quota float64
}

// ReadHost looks at the machine, and raises the soft limit on open files as far as it goes.
func ReadHost() Host {
	return Host{physicalCores(), int(min(raiseFileLimit(), 1<<30)), localPorts(), listenBacklog(), cpuQuota()}
}

// CPUs is the number of CPUs that this process may use.
func (h Host) CPUs() int { return len(slices.Concat(h.Cores...)) }

// InFlightBudget is how many requests can be under way at once.
func (h Host) InFlightBudget() int {
	return max(min(h.inFlightByFiles(), h.LocalPorts-reserved, mostInFlight), 0)
}

func (h Host) inFlightByFiles() int { return int(float64(h.OpenFiles-reserved) / filesPerRequest) }

// place gives a fleet's host wholly to its roles, if they are all the gateway's or all the rig's.
func (h Host) place(s *scenario.Scenario, name string) (placement, error) {
	replicas := 1
	for _, g := range s.Gateways {
		replicas = max(replicas, g.Copies())
	}
	if f := s.Fleet; f != nil && s.CPUs.Gateway+s.CPUs.Rig == "" && slices.Contains(f.Gateways, name) != slices.Contains(slices.Concat(f.Mocks, f.Drivers), name) {
		p := placement{rig: slices.Concat(h.Cores...)}
		for cores := range slices.Chunk(h.Cores, max(1, len(h.Cores)/replicas)) {
			p.slots = append(p.slots, slices.Concat(cores...))
		}
		return p, nil
	}
	return place(s.CPUs, h.Cores, replicas)
}

// Check refuses a study that this machine cannot carry.
func (h Host) Check(study *scenario.Study) error {
	for _, variant := range study.Variants {
		if err := h.CheckPart(variant.Scenario, ""); err != nil {
			return err
		}
	}
	return nil
}

// CheckPart is Check for one host's part in a scenario.
func (h Host) CheckPart(s *scenario.Scenario, name string) error {
	_, err := h.place(s, name)
	if s.Fleet != nil {
		return config.First(err, h.checkInFlight(s, s.Fleet.Share(name)))
	}
	return config.First(err, h.checkInFlight(s, 1), checkPorts(s), checkWhereabouts(s))
}

func (h Host) checkInFlight(s *scenario.Scenario, share float64) error {
	for _, g := range s.Gateways {
		for _, level := range append(s.Load.Levels(), s.Load.CurveLevels()...) {
			inFlight, connections := int(share*(float64(level.Users)+level.Rate*s.Wait(g).Seconds())), int(share*float64(s.Load.Connections))
			if level.Users == 0 && s.Load.MaxInFlight > 0 {
				inFlight = min(inFlight, s.Load.MaxInFlight)
			}
			files := int(float64(inFlight)*filesPerRequest) + max(connections-inFlight, 0) + reserved
			switch clients := max(inFlight, connections); {
			case files > h.OpenFiles:
				return fmt.Errorf("a load of %v needs about %d open files, and the limit is %d; %s, or lower the load", level, files, h.OpenFiles, fixOpenFiles)
			case clients+reserved > h.LocalPorts*g.Copies():
				return fmt.Errorf("a load of %v needs %d connections, and there are %d local ports; %s, or lower the load", level, clients, h.LocalPorts, fixPorts)
			}
		}
	}
	return nil
}

func checkPorts(s *scenario.Scenario) error {
	for _, backend := range s.Backends {
		if backend.Listen != "" {
			listener, err := config.Listen(backend.Listen)
			if err != nil {
				return fmt.Errorf("backend %s: %w", backend.Name, err)
			}
			defer listener.Close()
		}
	}
	return nil
}

func checkWhereabouts(s *scenario.Scenario) error {
	for _, g := range s.Gateways {
		if g.Kind == scenario.Running && (g.PID != "" || g.Cgroup != "") {
			if _, err := locate(g); err != nil {
				return fmt.Errorf("gateway %s: %w", g.Name, err)
			}
		}
	}
	return nil
}

// locate finds the processes that a gateway's pid or cgroup names.
func locate(g scenario.Gateway) (*monitor.Group, error) {
	if g.Cgroup != "" {
		dir := g.Cgroup
		if !strings.HasPrefix(dir, "/sys/") {
			dir = "/sys/fs/cgroup/" + dir
		}
		if group := monitor.Cgroup(dir); group.Alive() {
			return group, nil
		}
		return nil, fmt.Errorf("cgroup: no process is in %s", dir)
	}
	text := config.Expand(g.PID)
	if content, err := os.ReadFile(text); err == nil && strings.HasPrefix(text, "/") {
		text = strings.TrimSpace(string(content))
	}
	pid, err := strconv.ParseInt(text, 10, 32)
	if err != nil || pid <= 0 || !monitor.Process(int(pid)).Alive() {
		return nil, fmt.Errorf("pid: %s is not a running process, or a file that names one", g.PID)
	}
	return monitor.Tree(int(pid)), nil
}

// Notes are what a reader of figures from this machine should know.
func (h Host) Notes() (notes []string) {
	if !canPin {
		notes = append(notes, "This platform cannot pin processes, so the gateway and the rig compete for CPUs. "+monitor.Limits)
	}
	if h.Quota > 0 && h.Quota < float64(h.CPUs()) {
		notes = append(notes, fmt.Sprintf("A quota limits all processes together to %.3g CPUs of the %d in use. Near it, they are all paused at times, which shows as a late rig.", h.Quota, h.CPUs()))
	}
	return notes
}

// Machine describes the machine, and the programs that the contestants among some gateways use.
func (h Host) Machine(subjects []scenario.Gateway) record.Machine {
	m := record.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: h.CPUs(), Go: runtime.Version(), Programs: map[string]string{}}
	m.Kernel, _ = host.KernelVersion()
	if cpus, _ := cpu.Info(); len(cpus) > 0 {
		m.CPU = cmp.Or(cpus[0].ModelName, cpus[0].VendorID)
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		m.Memory = memory.Total
	}
	for _, g := range subjects {
		if contestant, found := external.Find(g.Model); found && m.Programs[contestant.Command[0]] == "" {
			m.Programs[contestant.Command[0]] = contestant.Version()
		}
	}
	return m
}
