package bench

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"gatebench/bench/analysis"
	"gatebench/bench/record"
	"gatebench/bench/rig"
	"gatebench/bench/scenario"
)

// Progress is told how a run is going.
type Progress interface {
	// Began and Ended bracket each trial that runs.
	Began(record.Key)
	Ended(*record.Trial)
	// Completed follows each step of the plan.
	Completed(Step)
}

type runner struct {
	folder   *record.Folder
	on       rig.Attempter
	progress Progress
	finished map[string]*record.Trial // by file name
}

// Run carries out the steps that the folder has no records for.
func Run(ctx context.Context, plan Plan, folder *record.Folder, on rig.Attempter, progress Progress) (err error) {
	r := runner{folder: folder, on: on, progress: progress, finished: map[string]*record.Trial{}}
	for _, t := range folder.Trials {
		r.finished[t.FileName()] = t
	}
	for _, step := range plan {
		if step.Purpose == record.Probe {
			err = r.search(ctx, step)
		} else {
			_, err = r.trial(ctx, step)
		}
		if err != nil {
			return err
		}
		progress.Completed(step)
	}
	return folder.Finish()
}

func (r *runner) trial(ctx context.Context, step Step) (t *record.Trial, err error) {
	name := step.FileName()
	if t := r.finished[name]; t != nil {
		return t, nil
	}
	if step.Purpose == record.Profile {
		step.FileStem, err = r.folder.Path(filepath.Join("profiles", name))
	} else if r.folder.Run.KeepRaw {
		step.FileStem, err = r.folder.Path(filepath.Join("raw", name))
	}
	if err != nil {
		return nil, err
	}
	r.progress.Began(step.Key)
	began := time.Now()
	if t, err = rig.Run(ctx, r.on, step.Trial); err != nil {
		return nil, err
	}
	// A fleet's hosts may have any clocks, and records are read back in this order.
	r.finished[name], t.Started = t, began.UTC()
	r.progress.Ended(t)
	return t, r.folder.Add(t)
}

func (r *runner) search(ctx context.Context, step Step) error {
	variant := scenario.Variant{Params: step.Params, Scenario: step.Scenario}
	start := firstProbe
	if rates := step.Scenario.Load.Rates; len(rates) > 0 {
		start = slices.Min(rates)
	}
	capacity, err := search(start, func(purpose record.Purpose, rate float64) (*analysis.Point, error) {
		t, err := r.trial(ctx, newStep(variant, step.Subject, purpose, scenario.Level{Rate: rate}, 1))
		if err != nil {
			return nil, err
		}
		return analysis.NewPoint([]*record.Trial{t}, nil, step.Scenario.SLO), nil
	})
	if err == nil && capacity > 0 && hasBaseline(step.Scenario) {
		_, err = r.trial(ctx, newStep(variant, nil, record.Baseline, scenario.Level{Rate: capacity}, 1))
	}
	return err
}
