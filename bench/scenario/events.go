package scenario

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"gatebench/internal/config"
	"gatebench/mocks"
)

// Event changes something for a while during each trial's window.
type Event struct {
	// At counts from the window's start. Without For, the change lasts.
	At   config.Duration      `yaml:"at"`
	For  config.Duration      `yaml:"for,omitempty"`
	Set  map[string]yaml.Node `yaml:"set,omitempty"`
	Kill string               `yaml:"kill,omitempty"`
}

// Phase is a part of the window in which nothing changes. It lasts until the next.
type Phase struct {
	From     time.Duration
	Backends []mocks.Backend
	// Rate replaces the trial's own, unless it is 0.
	Rate float64
}

const (
	rateKey   = "load.rate"
	maxEvents = 100
)

var backendKey = regexp.MustCompile(`^backends\.[^.]+\.(delay|faults)(\.|$)`)

func (e Event) activeAt(at config.Duration) bool {
	return at >= e.At && (e.For == 0 || at < e.At+e.For)
}

// Describe says what the event does.
func (e Event) Describe() string {
	var changes []string
	for _, key := range slices.Sorted(maps.Keys(e.Set)) {
		changes = append(changes, key+" = "+config.Inline(new(e.Set[key])))
	}
	if e.Kill != "" {
		changes = append(changes, "a replica is killed")
	}
	return strings.Join(changes, ", ")
}

func (s *Scenario) checkEvent(e Event) error {
	switch {
	case e.At >= *s.Load.Duration:
		return config.Errorf("at", "%v is not inside load.duration, %v", e.At, s.Load.Duration)
	case (len(e.Set) == 0) == (e.Kill == ""):
		return errors.New("needs either set or kill")
	case s.Load.Search:
		return errors.New("events do not go with load.search")
	case e.Kill != "" && e.For != 0:
		return config.Errorf("for", "a killed replica does not come back")
	case e.Kill != "" && !slices.ContainsFunc(s.Gateways, func(g Gateway) bool { return g.Copies() > 1 || s.Fleet != nil && len(s.Fleet.Gateways) > 1 }):
		return config.Errorf("kill", "needs a gateway with replicas: 2 or more")
	case e.Kill != "":
		return config.OneOf("kill", e.Kill, "replica")
	}
	for key, value := range e.Set {
		if key != rateKey && !backendKey.MatchString(key) {
			return config.Errorf("set", "%s cannot change during a trial; backends.NAME.delay, backends.NAME.faults and load.rate can", key)
		}
		if rate, _ := strconv.ParseFloat(value.Value, 64); key == rateKey && (!(rate >= MinRate && rate <= MaxRate) || len(s.Load.Users) > 0) {
			return config.Errorf("set", "load.rate needs an open loop, and a rate from %v to %v", MinRate, MaxRate)
		}
	}
	return nil
}

// resolveEvents works out the phases by applying each moment's changes to the document that s came from.
func (s *Scenario) resolveEvents(source *config.Document, dir string) error {
	if len(s.Events) > maxEvents {
		return config.Errorf("events", "there are %d; the limit is %d", len(s.Events), maxEvents)
	}
	var moments []config.Duration
	for i, e := range s.Events {
		if err := s.checkEvent(e); err != nil {
			return config.At(item("events", i), err)
		}
		moments = append(moments, e.At, e.At+e.For)
	}
	slices.Sort(moments)
	for _, at := range slices.Compact(moments) {
		phase, err := s.phaseAt(at, source.Clone(), dir)
		if err != nil {
			return err
		}
		s.Phases = append(s.Phases, phase)
	}
	return nil
}

func (s *Scenario) phaseAt(at config.Duration, document *config.Document, dir string) (Phase, error) {
	phase := Phase{From: at.D()}
	for _, e := range s.Events {
		for _, key := range slices.Sorted(maps.Keys(e.Set)) {
			switch value := e.Set[key]; {
			case !e.activeAt(at):
			case key == rateKey:
				phase.Rate, _ = strconv.ParseFloat(value.Value, 64)
			default:
				if err := document.SetNode(fmt.Sprint("the event at ", e.At), key, &value); err != nil {
					return phase, err
				}
			}
		}
	}
	var changed Scenario
	err := config.Decode(document, &changed)
	if err == nil {
		err = document.Locate(changed.resolveBackends(dir))
	}
	phase.Backends = changed.Backends
	return phase, err
}
