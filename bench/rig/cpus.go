package rig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gatebench/bench/scenario"
	"gatebench/internal/config"
)

// placement is who runs on which CPUs.
type placement struct {
	// slots are the sets that a gateway's replicas take in turn. A lone gateway has the first.
	slots [][]int
	rig   []int
}

// place splits the cores. The rig costs more per request than a good gateway, so a gateway gets a quarter
// of them, and its replicas together at most half.
func place(wanted scenario.CPUs, cores [][]int, replicas int) (placement, error) {
	const enoughToSplit = 4
	all := slices.Concat(cores...)
	if wanted.Gateway != "" || wanted.Rig != "" {
		return placeAsWritten(wanted, all, replicas)
	}
	if !canPin || len(cores) == 1 || wanted.Mode == scenario.Shared || wanted.Mode == scenario.Auto && len(cores) < enoughToSplit {
		return placement{[][]int{all}, all}, nil
	}
	half := len(cores) / 2
	each := max(1, min(len(cores)/4, half/replicas))
	if wanted.Mode == scenario.Auto {
		each = max(1, half/replicas) // it is for comparing one loop with many, which needs several cores
	}
	taken := min(each*replicas, half)
	p := placement{rig: slices.Concat(cores[taken:]...)}
	for slot := range slices.Chunk(cores[:taken], each) {
		p.slots = append(p.slots, slices.Concat(slot...))
	}
	return p, nil
}

func placeAsWritten(wanted scenario.CPUs, allowed []int, replicas int) (placement, error) {
	if !canPin {
		return placement{}, errors.New("cpus: this platform cannot pin processes; take the key out")
	}
	gateway, gatewayErr := parseCPUs(wanted.Gateway, allowed)
	rig, rigErr := parseCPUs(wanted.Rig, allowed)
	if err := config.First(config.At("cpus.gateway", gatewayErr), config.At("cpus.rig", rigErr)); err != nil {
		return placement{}, err
	}
	if gateway == nil {
		gateway = without(allowed, rig)
	} else if rig == nil {
		rig = without(allowed, gateway)
	}
	if len(gateway) == 0 || len(rig) == 0 {
		return placement{}, errors.New("cpus: one side has every CPU; name both gateway and rig, or use cpus: shared")
	}
	return placement{slices.Collect(slices.Chunk(gateway, max(1, len(gateway)/replicas))), rig}, nil
}

func without(cpus, taken []int) []int {
	return slices.DeleteFunc(slices.Clone(cpus), func(cpu int) bool { return slices.Contains(taken, cpu) })
}

// parseCPUs reads a list such as "0-3,8".
func parseCPUs(text string, allowed []int) (cpus []int, err error) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is not a list of CPUs such as 0-3,8", text)
		}
		for cpu := first; cpu <= last; cpu++ {
			if !slices.Contains(allowed, cpu) {
				return nil, fmt.Errorf("CPU %d is not among those that this process may use (%s)", cpu, formatCPUs(allowed))
			}
			cpus = append(cpus, cpu)
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}

func formatCPUs(cpus []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(cpus), "[]"), " ", ",")
}

func (p placement) slot(replica int) []int { return p.slots[replica%len(p.slots)] }

// gateway is all the CPUs of a gateway with this many replicas.
func (p placement) gateway(replicas int) []int {
	return slices.Concat(p.slots[:min(replicas, len(p.slots))]...)
}

func (p placement) shared(replicas int) bool {
	return len(without(p.gateway(replicas), p.rig)) < len(p.gateway(replicas))
}

func (p placement) describe(replicas int) string {
	if !canPin {
		return "nothing pinned"
	}
	return fmt.Sprintf("gateway on CPU %s, rig on CPU %s", formatCPUs(p.gateway(replicas)), formatCPUs(p.rig))
}
