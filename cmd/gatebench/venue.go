package main

import (
	"context"
	"io"
	"log/slog"

	"google.golang.org/grpc"

	"gatebench/bench/fleet"
	"gatebench/bench/record"
	"gatebench/bench/rig"
	"gatebench/bench/scenario"
)

// venue is where a study's trials run: on this machine, or on a fleet.
type venue struct {
	rig.Attempter
	io.Closer
	machine record.Machine
	hosts   []record.Machine
	notes   []string
}

// temporalDialOptions lets a test give this process a skewed view of the server's clock.
var temporalDialOptions []grpc.DialOption

// openVenue makes sure that it can carry the study. runID names a fleet's workflows.
func openVenue(ctx context.Context, study *scenario.Study, runID string) (*venue, error) {
	if study.Fleet == nil {
		host := rig.ReadHost()
		if err := host.Check(study); err != nil {
			return nil, err
		}
		local, err := rig.New(host, "", "")
		return &venue{local, local, host.Machine(study.Gateways), nil, host.Notes()}, err
	}
	connection, err := fleet.Dial(ctx, study.Fleet.Temporal, version(), slog.New(slog.DiscardHandler), temporalDialOptions...)
	if err != nil {
		return nil, err
	}
	coordinator, err := fleet.Assemble(ctx, connection, study)
	if err != nil {
		connection.Close()
		return nil, err
	}
	coordinator.RunID = runID
	hosts, notes := coordinator.Machines()
	return &venue{coordinator, coordinator, hosts[0], hosts, notes}, nil
}

func (v *venue) describe(run record.Run) record.Run {
	run.Machine, run.Fleet, run.Notes = v.machine, v.hosts, v.notes
	return run
}
