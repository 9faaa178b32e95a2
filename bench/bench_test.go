package bench

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gatebench/bench/analysis"
	"gatebench/bench/load"
	"gatebench/bench/record"
	"gatebench/bench/record/recordtest"
	"gatebench/bench/scenario"
	"gatebench/gateways"
	"gatebench/internal/testkit"
	"gatebench/scenarios"
)

func TestSearchEndsWithinFivePercent(t *testing.T) {
	for _, c := range []struct{ briefly, held float64 }{{37, 37}, {499, 499}, {21_345, 21_345}, {1000, 930}} {
		trials := 0
		got, err := search(firstProbe, func(purpose record.Purpose, rate float64) (*analysis.Point, error) {
			trials++
			limit, trial := c.briefly, recordtest.Trial("a", rate, 1, 1)
			if purpose == record.Hold {
				limit = c.held
			}
			if rate > limit {
				recordtest.Fail(trial, int64(max(rate-limit, rate/50))+1, load.Rejected, "rejected")
			}
			return analysis.NewPoint([]*record.Trial{trial}, nil, recordtest.Folder().Run.SLO), nil
		})
		require.NoError(t, err)
		require.True(t, got <= c.held && got*analysis.SearchPrecision >= c.held, "%v for %+v", got, c)
		require.LessOrEqual(t, trials, 14, c)
	}
}

func TestSearchGivesUpOnAGatewayThatCarriesNothing(t *testing.T) {
	got, err := search(firstProbe, func(_ record.Purpose, rate float64) (*analysis.Point, error) {
		return analysis.NewPoint([]*record.Trial{recordtest.Fail(recordtest.Trial("a", rate, 1, 1), int64(rate), load.Invalid, "invalid")}, nil, scenario.Goal{}), nil
	})
	require.NoError(t, err)
	require.Zero(t, got)
}

func TestRoundsInterleaveTheGatewaysInASeededOrder(t *testing.T) {
	study, err := scenario.Open("ingest", scenario.Options{})
	require.NoError(t, err)
	plan := NewPlan(study, false)
	require.Equal(t, plan, NewPlan(study, false))
	var measured []Step
	names, orders := map[string]bool{}, map[string]bool{}
	for _, step := range plan {
		if names[step.FileName()] = true; step.Purpose == record.Measure {
			measured = append(measured, step)
		}
	}
	require.Len(t, names, len(plan))
	for block := range slices.Chunk(measured, 5) {
		var order []string
		for _, step := range block {
			require.Equal(t, []any{block[0].Level, block[0].Round}, []any{step.Level, step.Round})
			order = append(order, step.Gateway)
		}
		require.ElementsMatch(t, gateways.Names(), order)
		orders[strings.Join(order, " ")] = true
	}
	require.Greater(t, len(orders), 5)
}

func TestShippedScenariosAreShort(t *testing.T) {
	for _, name := range scenarios.Names() {
		t.Run(name, func(t *testing.T) {
			study, err := scenario.Open(name, scenario.Options{})
			if err != nil && strings.Contains(err.Error(), "install it") {
				testkit.Lacking(t, err.Error())
			}
			require.NoError(t, err)
			require.Less(t, NewPlan(study, false).Estimate(), 6*time.Minute)
		})
	}
}
