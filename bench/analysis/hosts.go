package analysis

import (
	"math"
	"slices"

	"gatebench/bench/record"
)

// onAnyHost asks of each host of a fleet, or of a local trial itself, and names the first host that has an answer.
func onAnyHost(t *record.Trial, ask func(*record.Trial) string) string {
	if t.Hosts == nil {
		return ask(t)
	}
	for _, host := range t.Hosts {
		if answer := ask(host.Share); answer != "" {
			return "on " + host.Name + ", " + answer
		}
	}
	return ""
}

// HostUse is one host's part in a point.
type HostUse struct {
	Name string
	// Busy is a share of all its CPUs, and Memory all that was in use on it. The cores are those of its roles.
	Busy, Memory, GatewayCores, DriverCores, MockCores, ClockOffset Figure
}

// Hosts has one for each host of a fleet.
func (p *Point) Hosts() (all []HostUse) {
	for _, host := range p.Trials[0].Hosts {
		of := func(figure func(*record.Trial) float64) Figure {
			return p.overRounds(func(t *record.Trial) float64 {
				if i := slices.IndexFunc(t.Hosts, func(h record.Host) bool { return h.Name == host.Name }); i >= 0 {
					return figure(t.Hosts[i].Share)
				}
				return math.NaN()
			})
		}
		all = append(all, HostUse{
			Name:         host.Name,
			Busy:         of(func(t *record.Trial) float64 { return t.Busy }),
			Memory:       of(func(t *record.Trial) float64 { return known(float64(t.MemoryUsed)) }),
			GatewayCores: of(func(t *record.Trial) float64 { return known(gatewayCores(t)) }),
			DriverCores:  of(func(t *record.Trial) float64 { return known(micros(t.Driver.CPU) / micros(t.Setup.Window)) }),
			MockCores:    of(func(t *record.Trial) float64 { return known(micros(t.MockUsage.CPU) / micros(t.Setup.Window)) }),
			ClockOffset:  of(func(t *record.Trial) float64 { return milliseconds(t.ClockOffset) }),
		})
	}
	return all
}
