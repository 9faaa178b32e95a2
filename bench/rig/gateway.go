package rig

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"gatebench/bench/monitor"
	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

// replica is one running copy of a gateway.
type replica struct {
	origin string
	// These are set if the rig started it.
	process      *process
	listen       netip.AddrPort
	admin, token string
	certificate  []byte
	dir          string
	killed       atomic.Bool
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

func (r *replica) node(mocks int) Node { return Node{r.origin, r.admin, mocks, r.certificate} }

// startGateway returns once every replica is ready. If one dies, then or later, it aborts the attempt.
func (p *Part) startGateway(step Step) (nodes []Node, err error) {
	mocks := slices.Index(p.cast.Gateways, p.rig.name) % max(len(step.Backends), 1)
	if len(step.Backends) > 0 {
		p.backends = step.Backends[mocks]
	}
	if p.gateway.Kind == scenario.Running {
		location, _, err := config.ParseURL(config.Expand(p.gateway.URL))
		if err != nil {
			return nil, err
		}
		r := &replica{origin: location.Scheme + "://" + location.Host}
		return []Node{r.node(mocks)}, p.awaitReady(r)
	}
	fitted, err := p.fitStages()
	if err != nil {
		return nil, err
	}
	for i := range p.gateway.Copies() {
		r, began := &replica{token: p.Scenario.Token}, time.Now()
		p.replicas = append(p.replicas, r)
		p.atEnd(r.stop)
		if err := p.startReplica(r, fitted, p.placement.slot(i)); err != nil {
			return nil, err
		}
		go func() {
			if <-r.process.ended; !r.killed.Load() {
				p.abort(failure{"it died (" + r.process.how + ")", r.process})
			}
		}()
		// One at a time, so that each has bound its port before the next is given one.
		if err := p.awaitReady(r); err != nil {
			return nil, err
		}
		nodes, p.record.Startup = append(nodes, r.node(mocks)), max(p.record.Startup, time.Since(began))
	}
	return nodes, nil
}

// gatewayGroups says where to measure each replica, or records why that is not known.
func (p *Part) gatewayGroups() (groups []*monitor.Group) {
	g := p.gateway
	switch {
	case !p.hosts(p.cast.Gateways):
		return nil
	case g.PID != "" || g.Cgroup != "":
		p.record.Setup.GatewayCPUs = 0
		group, err := locate(g)
		if err != nil {
			p.record.Unmeasured = err.Error()
			return nil
		}
		return []*monitor.Group{group}
	case g.Kind == scenario.Running:
		p.record.Unmeasured = "it was already running, and no pid or cgroup says where"
		return nil
	}
	for _, r := range p.replicas {
		group := monitor.Below(r.process.supervisor)
		if g.Kind == scenario.BuiltIn {
			group = monitor.Process(r.process.pid)
		}
		if g.Kind == scenario.Command && !group.Listens(r.listen.Port()) {
			p.record.Unmeasured = "its listener is outside the processes that its command started, as with docker run; set pid or cgroup"
			return nil
		}
		groups = append(groups, group)
	}
	return groups
}

// freeAddresses finds ports that are free now, on a host address or else on loopback.
func freeAddresses(host string, n int) (addresses []netip.AddrPort, err error) {
	for range n {
		listener, err := config.ListenOn(host, "")
		if err != nil {
			return nil, fmt.Errorf("no free port: %w", err)
		}
		defer listener.Close()
		addresses = append(addresses, netip.MustParseAddrPort(listener.Addr().String()))
	}
	return addresses, nil
}
