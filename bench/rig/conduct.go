package rig

import (
	"cmp"
	"slices"
	"strings"

	"gatebench/bench/monitor"
	"gatebench/bench/record"
	"gatebench/bench/scenario"
	"gatebench/mocks"
)

// Action is what a step has its hosts do.
type Action string

// The actions, in order.
const (
	// Open starts the mocks, and the drivers' processes.
	Open          Action = "open"
	StartGateways Action = "start gateways"
	// Aim has the drivers do all that would make their first requests late.
	Aim Action = "aim"
	// Measure sends the load, which every host begins at the same moment.
	Measure Action = "measure"
	Collect Action = "collect"
)

// Step is an action, and what the earlier ones have found out.
type Step struct {
	Action Action
	// Backends has the mocks' URLs on each of their hosts.
	Backends [][]string
	Nodes    []Node
}

// Node is a running copy of the gateway.
type Node struct {
	Origin, Admin string
	// Mocks is the position of the host whose mocks it calls.
	Mocks int
	// Certificate is its own, if it serves TLS.
	Certificate []byte
}

// Outcome is what one host made of a step.
type Outcome struct {
	Host     string
	Backends []string
	Nodes    []Node
	// Record is the host's share of the trial's, after Open and after Collect, or when the gateway has failed.
	Record *record.Trial
	// Files are the endings of those that it wrote.
	Files []string
}

// Failed reports whether the gateway did, which ends the trial.
func (o Outcome) Failed() bool { return o.Record != nil && o.Record.Failure != "" }

// Crew has some hosts do a step at once, and gives their outcomes in the same order. It may stop waiting at one that failed.
type Crew func(step Step, hosts []string) ([]Outcome, error)

// Conduct takes a cast through a trial. It has no clock and does no I/O, so that a workflow can replay it.
func Conduct(cast scenario.Layout, crew Crew) (*record.Trial, error) {
	everyone, drivers := cast.Hosts(), scenario.Layout{Drivers: cast.Drivers}.Hosts()
	var step Step
	var shares []Outcome
	for _, next := range []struct {
		action Action
		hosts  []string
	}{{Open, everyone}, {StartGateways, cast.Gateways}, {Aim, drivers}, {Measure, everyone}, {Collect, everyone}} {
		if step.Action = next.action; len(next.hosts) == 0 {
			continue
		}
		outcomes, err := crew(step, next.hosts)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(outcomes, Outcome.Failed); i >= 0 {
			if shares == nil {
				return outcomes[i].Record, nil
			}
			failed := merge(shares)
			failed.Failure, failed.Output = outcomes[i].Record.Failure, outcomes[i].Record.Output
			return failed, nil
		}
		if step.learn(cast, outcomes); next.action == Open || next.action == Collect {
			shares = outcomes
		}
	}
	return merge(shares), nil
}

func (s *Step) learn(cast scenario.Layout, outcomes []Outcome) {
	if s.Backends == nil {
		s.Backends = make([][]string, len(cast.Mocks))
	}
	for _, o := range outcomes {
		if s.Nodes = append(s.Nodes, o.Nodes...); o.Backends != nil {
			s.Backends[slices.Index(cast.Mocks, o.Host)] = o.Backends
		}
	}
}

// merge makes one record of the hosts' shares. The first is a gateway's, if there is one.
func merge(shares []Outcome) *record.Trial {
	first := shares[0].Record
	if shares[0].Host == "" {
		return first
	}
	whole := &record.Trial{Format: first.Format, Key: first.Key, Started: first.Started, Subject: first.Subject, Setup: first.Setup}
	whole.Subject.Replicas, whole.Setup.GatewayCPUs, whole.Setup.RigCPUs, whole.Setup.Drivers, whole.Setup.Placement = 0, 0, 0, 0, ""
	var drivers, mockUsages []monitor.Usage
	for _, share := range shares {
		t := share.Record
		addSetup(whole, share.Host, t)
		whole.Load.Merge(&t.Load)
		whole.Replicas, drivers, mockUsages = append(whole.Replicas, t.Replicas...), append(drivers, t.Driver), append(mockUsages, t.MockUsage)
		whole.Unmeasured, whole.Steal, whole.Startup = cmp.Or(whole.Unmeasured, t.Unmeasured), max(whole.Steal, t.Steal), max(whole.Startup, t.Startup)
		if t.Disturbed != "" {
			whole.Disturbed = "on " + share.Host + ", " + t.Disturbed
		}
		for i, stats := range t.Mocks {
			if i == len(whole.Mocks) {
				whole.Mocks = append(whole.Mocks, mocks.Stats{})
			}
			whole.Mocks[i].Merge(stats)
		}
		if whole.Runtime == nil {
			whole.Runtime = t.Runtime
		} else if t.Runtime != nil {
			whole.Runtime.Add(*t.Runtime)
		}
		whole.Hosts = append(whole.Hosts, record.NewHost(share.Host, t))
	}
	whole.Driver, whole.MockUsage = monitor.Sum(drivers), monitor.Sum(mockUsages)
	whole.Load.DropSliceHistograms()
	return whole
}

func addSetup(whole *record.Trial, host string, share *record.Trial) {
	own, s := &whole.Setup, share.Setup
	whole.Subject.Replicas += share.Subject.Replicas
	own.GatewayCPUs, own.RigCPUs, own.Drivers = own.GatewayCPUs+s.GatewayCPUs, own.RigCPUs+s.RigCPUs, own.Drivers+s.Drivers
	own.SharedWithRig, own.ReplicasShare = own.SharedWithRig || s.SharedWithRig, own.ReplicasShare || s.ReplicasShare
	own.Placement = strings.TrimPrefix(own.Placement+"; "+host+": "+s.Placement, "; ")
}
