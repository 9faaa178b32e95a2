package rig

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"

	"gatebench/bench/monitor"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

// replica is one running copy of a gateway.
type replica struct {
	origin string
	// These are set if the rig started it.
	process *process
	listen  netip.AddrPort
	admin   string
	dir     string
	killed  atomic.Bool
}

func (r *replica) stop() {
	if r.process != nil {
		r.process.stop()
	}
	_ = os.RemoveAll(r.dir)
}

// kill is a planned crash.
func (r *replica) kill() {
	r.killed.Store(true)
	for _, pid := range monitor.Below(r.process.supervisor).Members() {
		_ = syscall.Kill(int(pid), syscall.SIGKILL)
	}
}

// startGateway returns once every replica is ready. If one dies, then or later, it aborts the attempt.
func (a *attempt) startGateway(ctx context.Context, abort context.CancelCauseFunc) error {
	switch {
	case a.Subject == nil:
		a.replicas = []*replica{{origin: a.backends[0]}}
		return nil
	case a.gateway.Kind == scenario.Running:
		location, _, err := config.ParseURL(scenario.Expand(a.gateway.URL))
		if err != nil {
			return err
		}
		a.replicas = []*replica{{origin: location.Scheme + "://" + location.Host}}
	}
	for i := len(a.replicas); i < a.gateway.Copies(); i++ {
		r := new(replica)
		a.replicas = append(a.replicas, r)
		if err := a.startReplica(ctx, r, a.placement.slot(i)); err != nil {
			return err
		}
		go func() {
			if <-r.process.ended; !r.killed.Load() {
				abort(failure{"it died (" + r.process.how + ")", r.process})
			}
		}()
		// One at a time, so that each has bound its port before the next is given one.
		if err := a.awaitReady(ctx, r); err != nil {
			return err
		}
	}
	if a.gateway.Kind == scenario.Running {
		return a.awaitReady(ctx, a.replicas[0])
	}
	return nil
}

// gatewayGroups says where to measure each replica, or records why that is not known.
func (a *attempt) gatewayGroups() (groups []*monitor.Group) {
	g := a.gateway
	switch {
	case a.Subject == nil:
		return nil
	case g.PID != "" || g.Cgroup != "":
		a.record.Setup.GatewayCPUs = 0
		group, err := locate(g)
		if err != nil {
			a.record.Unmeasured = err.Error()
			return nil
		}
		return []*monitor.Group{group}
	case g.Kind == scenario.Running:
		a.record.Unmeasured = "it was already running, and no pid or cgroup says where"
		return nil
	}
	for _, r := range a.replicas {
		group := monitor.Below(r.process.supervisor)
		if g.Kind == scenario.BuiltIn {
			group = monitor.Process(r.process.pid)
		}
		if g.Kind == scenario.Command && !group.Listens(r.listen.Port()) {
			a.record.Unmeasured = "its listener is outside the processes that its command started, as with docker run; set pid or cgroup"
			return nil
		}
		groups = append(groups, group)
	}
	return groups
}

// freeAddresses finds loopback ports that are free now.
func freeAddresses(n int) (addresses []netip.AddrPort, err error) {
	for range n {
		listener, err := config.Listen("0")
		if err != nil {
			return nil, fmt.Errorf("no free port: %w", err)
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().(*net.TCPAddr).AddrPort())
	}
	return addresses, nil
}
