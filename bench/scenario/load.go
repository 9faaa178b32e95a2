package scenario

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"gatebench/internal/config"
)

// Load is how requests are sent.
type Load struct {
	Rates  []float64 `yaml:"rates,omitempty,flow"`
	Users  []int     `yaml:"users,omitempty,flow"`
	Search bool      `yaml:"search,omitempty"`
	// Curve is further rates, run for one round only.
	Curve    []float64        `yaml:"curve,omitempty,flow"`
	Arrivals string           `yaml:"arrivals,omitempty"`
	Duration *config.Duration `yaml:"duration,omitempty"`
	Warmup   *config.Duration `yaml:"warmup,omitempty"`
	Timeout  *config.Duration `yaml:"timeout,omitempty"`
	// Hold is how long a search's answer has to be kept up.
	Hold    *config.Duration `yaml:"hold,omitempty"`
	Driver  string           `yaml:"driver,omitempty"`
	Targets []Target         `yaml:"targets,omitempty"`
	Expect  Expect           `yaml:"expect,omitempty"`
	Headers Headers          `yaml:"headers,omitempty"`

	Connections           int `yaml:"connections,omitempty"`
	RequestsPerConnection int `yaml:"requests_per_connection,omitempty"`
	MaxInFlight           int `yaml:"max_in_flight,omitempty"`
}

// The drivers and the patterns of arrival.
const (
	Vegeta   = "vegeta"
	Native   = "native"
	Constant = "constant"
	Poisson  = "poisson"
)

var drivers, arrivals = []string{Vegeta, Native}, []string{Constant, Poisson}

// Words implements config.Vocabulary.
func (Load) Words() map[string][]string {
	return map[string][]string{"driver": drivers, "arrivals": arrivals}
}

// The range of open-loop rates, per second.
const (
	MinRate = 0.1
	MaxRate = 2_000_000
)

const maxClients = 1_000_000

// Level is one amount of load: a rate per second (open loop) or a number of users (closed loop).
type Level struct {
	Rate  float64 `json:"rate,omitempty"`
	Users int     `json:"users,omitempty"`
}

// Amount is the rate or the number of users.
func (l Level) Amount() float64 { return l.Rate + float64(l.Users) }

func (l Level) String() string {
	if l.Users > 0 {
		return english.Plural(l.Users, "user", "")
	}
	return humanize.Commaf(l.Rate) + "/s"
}

// Levels are the loads that run in every round.
func (l Load) Levels() (levels []Level) {
	for _, rate := range l.Rates {
		levels = append(levels, Level{Rate: rate})
	}
	for _, users := range l.Users {
		levels = append(levels, Level{Users: users})
	}
	return levels
}

// CurveLevels are the loads that run once.
func (l Load) CurveLevels() (levels []Level) {
	for _, rate := range l.Curve {
		if !slices.Contains(l.Rates, rate) {
			levels = append(levels, Level{Rate: rate})
		}
	}
	return levels
}

func seconds(n time.Duration) *config.Duration { return new(config.Duration(n * time.Second)) }

func (l *Load) resolve(secrets *Secrets) error {
	l.Arrivals, l.Driver = cmp.Or(l.Arrivals, Constant), cmp.Or(l.Driver, Vegeta)
	l.Duration, l.Warmup, l.Timeout = cmp.Or(l.Duration, seconds(2)), cmp.Or(l.Warmup, seconds(1)), cmp.Or(l.Timeout, seconds(3))
	if l.Search {
		l.Hold = cmp.Or(l.Hold, seconds(20))
	}
	const shortest = config.Duration(100 * time.Millisecond)
	switch open := len(l.Rates)+len(l.Curve) > 0 || l.Search; {
	case !open && len(l.Users) == 0:
		return errors.New("needs rates, users or search: true, as in load: {rates: [1000]}")
	case open && len(l.Users) > 0:
		return config.Errorf("users", "cannot be mixed with rates, curve or search; clear those, as in --set load.rates=[] --set load.curve=[]")
	case *l.Duration < shortest:
		return config.Errorf("duration", "must be at least %v", shortest)
	case l.Search && *l.Hold < shortest:
		return config.Errorf("hold", "must be at least %v", shortest)
	case *l.Timeout == 0:
		return config.Errorf("timeout", "must be more than 0")
	}
	return config.First(
		checkAmounts("rates", l.Rates, MinRate, MaxRate),
		checkAmounts("curve", l.Curve, MinRate, MaxRate),
		checkAmounts("users", l.Users, 1, maxClients),
		config.OneOf("arrivals", l.Arrivals, arrivals...),
		config.OneOf("driver", l.Driver, drivers...),
		config.Between("connections", l.Connections, 0, maxClients),
		config.Between("requests_per_connection", l.RequestsPerConnection, 0, 1<<30),
		config.Between("max_in_flight", l.MaxInFlight, 0, maxClients),
		config.At("expect", l.Expect.check()),
		config.At("headers", l.Headers.check(secrets)),
	)
}

func checkAmounts[N int | float64](key string, amounts []N, lowest, highest N) error {
	const maxLevels = 1000
	if len(amounts) > maxLevels {
		return config.Errorf(key, "there are %d; the limit is %d", len(amounts), maxLevels)
	}
	for i, amount := range amounts {
		if err := config.Between(item(key, i), amount, lowest, highest); err != nil {
			return err
		}
		if slices.Contains(amounts[:i], amount) {
			return config.Errorf(item(key, i), "%v is listed twice", amount)
		}
	}
	return nil
}
