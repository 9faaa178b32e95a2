// Package scenario reads, checks and expands the files that describe a benchmark.
package scenario

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"gatebench/gateways"
	"gatebench/gateways/stages"
	"gatebench/internal/config"
	"gatebench/mocks"
)

// Scenario is a scenario file.
type Scenario struct {
	Name string `yaml:"name,omitempty"`
	// Question says what the scenario is for.
	Question string `yaml:"question,omitempty"`
	// Flow and Work apply to every gateway that does not set its own.
	Flow     string          `yaml:"flow,omitempty"`
	Work     *int            `yaml:"work,omitempty"`
	Backends []mocks.Backend `yaml:"backends,omitempty"`
	Batch    Batch           `yaml:"batch,omitempty"`
	Gateways []Gateway       `yaml:"gateways,omitempty"`
	// Stages are added, one after another, to copies of the built-in gateways.
	Stages     stages.List `yaml:"stages,omitempty"`
	Load       Load        `yaml:"load"`
	Rounds     *int        `yaml:"rounds,omitempty"`
	Seed       uint64      `yaml:"seed,omitempty"`
	SLO        Goal        `yaml:"slo,omitempty"`
	Thresholds Goal        `yaml:"thresholds,omitempty"`
	Events     []Event     `yaml:"events,omitempty"`
	Sweep      yaml.Node   `yaml:"sweep,omitempty" json:"-"`
	CPUs       CPUs        `yaml:"cpus,omitempty"`
	Fleet      *Fleet      `yaml:"fleet,omitempty"`

	// Requests are what the driver sends; Phases, what the events make of the window.
	Requests []Request `yaml:"-"`
	Phases   []Phase   `yaml:"-"`
	Secrets  Secrets   `yaml:"-"`
	// Token guards the admin listeners, and signs the webhooks, of one run.
	Token string `yaml:"-"`
}

// Goal is a level of service. A limit that is not set is not judged.
type Goal struct {
	P50    config.Duration `yaml:"p50,omitempty" json:"p50,omitempty"`
	P90    config.Duration `yaml:"p90,omitempty" json:"p90,omitempty"`
	P99    config.Duration `yaml:"p99,omitempty" json:"p99,omitempty"`
	Errors *config.Share   `yaml:"errors,omitempty" json:"errors,omitempty"`
}

// CPUs says who runs where. With nothing set, the machine is split by physical core.
type CPUs struct {
	Mode    string `yaml:"mode,omitempty"`
	Gateway string `yaml:"gateway,omitempty"`
	Rig     string `yaml:"rig,omitempty"`
}

// The ways to place processes.
const (
	Split  = "split"
	Shared = "shared"
	// Auto splits a machine with four cores or more, and shares a smaller one.
	Auto = "auto"
)

// ShorthandKey implements config.Shorthand.
func (CPUs) ShorthandKey() string { return "mode" }

const (
	maxRounds   = 1000
	maxBackends = 32
	maxGateways = 32
	maxName     = 60
)

// resolve checks the scenario, fills in defaults and reads the files that it names, starting at dir.
func (s *Scenario) resolve(dir string) error {
	s.Rounds, s.Seed, s.CPUs.Mode = cmp.Or(s.Rounds, new(6)), cmp.Or(s.Seed, 1), cmp.Or(s.CPUs.Mode, Split)
	s.SLO.Errors = cmp.Or(s.SLO.Errors, new(config.Share(0.01)))
	s.Token = rand.Text()
	s.Secrets.add(s.Token)
	contract := gateways.Config{Flow: s.Flow, Work: s.Work}
	for _, step := range []func() error{
		func() error { return config.At("name", checkName(s.Name)) },
		func() error { return config.Between("rounds", *s.Rounds, 1, maxRounds) },
		func() error { return config.OneOf("cpus", s.CPUs.Mode, Split, Shared, Auto) },
		contract.ResolveContract,
		func() error { return s.resolveBackends(dir) },
		func() error { return config.At("load", s.Load.resolve(&s.Secrets)) },
		func() error { return s.resolveGateways(dir) },
		func() error { return s.addStagedGateways(dir) },
		func() error { return s.resolveRequests(dir) },
		func() error { return config.At("fleet", s.resolveFleet(dir)) },
		s.checkTimeout,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scenario) resolveBackends(dir string) error {
	if len(s.Backends) > maxBackends {
		return config.Errorf("backends", "there are %d; the limit is %d", len(s.Backends), maxBackends)
	}
	var names []string
	for i := range s.Backends {
		backend := &s.Backends[i]
		backend.Name = cmp.Or(backend.Name, "backend"+strconv.Itoa(i+1))
		if err := config.First(checkNewName(backend.Name, &names), backend.Resolve(dir)); err != nil {
			return config.At(item("backends", i), err)
		}
		if backend.Source != nil && backend.Source.Subscribers != nil {
			return config.Errorf(item("backends", i)+".source.subscribers", "are for gatebench mock; in a scenario, every cache stage gets the webhooks")
		}
	}
	return nil
}

func (s *Scenario) checkTimeout() error {
	for _, gateway := range s.Gateways {
		if wait := s.Wait(gateway); wait >= s.Load.Timeout.D() {
			return config.Errorf("load.timeout", "%v is no longer than the backends' mean wait of %v, so requests would time out", s.Load.Timeout, wait.Round(time.Millisecond))
		}
	}
	return nil
}

// Route is the backends that a gateway calls.
func (s *Scenario) Route(gateway Gateway) []mocks.Backend {
	if gateway.Flow == gateways.FlowProxy {
		return s.Backends[:min(1, len(s.Backends))]
	}
	return s.Backends
}

// Wait is the mean time that a gateway's backends are asked to hold a request.
func (s *Scenario) Wait(gateway Gateway) (wait time.Duration) {
	for _, backend := range s.Route(gateway) {
		wait += backend.Delay.Expected()
	}
	return wait
}

// Warmup is how long load runs before a gateway's window. It is long enough for the first requests to come back.
func (s *Scenario) Warmup(gateway Gateway) time.Duration {
	return max(cmp.Or(gateway.Warmup, s.Load.Warmup).D(), 2*s.Wait(gateway))
}

func item(list string, i int) string { return list + "." + strconv.Itoa(i) }

func checkName(name string) error {
	if strings.TrimSpace(name) == "" || len([]rune(name)) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("must be one line of 1 to %d characters", maxName)
	}
	return nil
}

func checkNewName(name string, taken *[]string) error {
	if slices.Contains(*taken, name) {
		return config.At("name", errors.New(strconv.Quote(name)+" is used twice; give each a name of its own"))
	}
	*taken = append(*taken, name)
	return config.At("name", checkName(name))
}
