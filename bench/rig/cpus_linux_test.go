package rig

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/bench/scenario"
	"gatebench/internal/testkit"
)

// siblings numbers hyperthreads as Linux does: CPU i and CPU i+n are one core.
func siblings(n int) (cores [][]int) {
	for i := range n {
		cores = append(cores, []int{i, i + n})
	}
	return cores
}

func TestPlacement(t *testing.T) {
	for _, c := range []struct {
		wanted          scenario.CPUs
		cores, replicas int
		want            string
	}{
		{scenario.CPUs{}, 1, 1, "{[[0 1]] [0 1]}"},
		{scenario.CPUs{}, 2, 1, "{[[0 2]] [1 3]}"},
		{scenario.CPUs{}, 2, 2, "{[[0 2]] [1 3]}"},
		{scenario.CPUs{}, 4, 2, "{[[0 4] [1 5]] [2 6 3 7]}"},
		{scenario.CPUs{}, 8, 1, "{[[0 8 1 9]] [2 10 3 11 4 12 5 13 6 14 7 15]}"},
		{scenario.CPUs{Mode: scenario.Shared}, 2, 1, "{[[0 2 1 3]] [0 2 1 3]}"},
		{scenario.CPUs{Mode: scenario.Auto}, 2, 1, "{[[0 2 1 3]] [0 2 1 3]}"},
		{scenario.CPUs{Mode: scenario.Auto}, 4, 1, "{[[0 4 1 5]] [2 6 3 7]}"},
		{scenario.CPUs{Gateway: "0-1"}, 2, 2, "{[[0] [1]] [2 3]}"},
	} {
		got, err := place(c.wanted, siblings(c.cores), c.replicas)
		require.NoError(t, err)
		require.Equal(t, c.want, fmt.Sprint(got), "%+v", c)
	}
	_, err := place(scenario.CPUs{Gateway: "0"}, [][]int{{2}, {3}}, 1)
	require.ErrorContains(t, err, "CPU 0 is not among those that this process may use (2,3)")
}

func TestCPUListsReadBack(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		cpus := rapid.SliceOfNDistinct(rapid.IntRange(0, 63), 1, 9, rapid.ID).Draw(t, "cpus")
		got, err := parseCPUs(formatCPUs(cpus), cpus)
		require.NoError(t, err)
		require.ElementsMatch(t, cpus, got)
	})
}

func FuzzCPUs(f *testing.F) {
	f.Add("0-2, 3")
	f.Fuzz(func(t *testing.T, text string) {
		allowed := slices.Concat(siblings(2)...)
		cpus, _ := parseCPUs(text, allowed)
		require.Subset(t, allowed, cpus)
	})
}

func TestAPlanBeyondTheMachineIsRefused(t *testing.T) {
	study, err := scenario.Open("concurrency", scenario.Options{})
	require.NoError(t, err)
	require.NoError(t, Host{Cores: siblings(2), OpenFiles: 20000, LocalPorts: 28000}.Check(study))
	require.ErrorContains(t, Host{Cores: siblings(2), OpenFiles: 1024, LocalPorts: 28000}.Check(study), "open files, and the limit is 1024; raise")
	require.ErrorContains(t, Host{Cores: siblings(2), OpenFiles: 20000, LocalPorts: 2000}.Check(study), "local ports")

	fixes := map[string]bool{}
	for _, finding := range (Host{Cores: siblings(1), OpenFiles: 1024, LocalPorts: 28000, Backlog: 128, Quota: 0.5}).Examine(0) {
		fixes[finding.Topic] = finding.Fix != ""
	}
	require.Subset(t, fixes, map[string]bool{"open files": true, "local ports": false, "listen backlog": true, "CPU topology": true, "CPU quota": true})
}
