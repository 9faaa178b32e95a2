package load

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
)

// schedule says when requests are due, counting from the start of the warm-up. It is a pure function of
// its Spec: nothing that the gateway does can move it.
type schedule struct {
	spec   Spec
	random *rand.Rand
	hits   uint64
	due    float64 // of request number hits, in nanoseconds
}

// The rate climbs in steps over the first part of the warm-up.
const (
	rampShare = 0.4
	rampSteps = 8
)

var _ vegeta.Pacer = (*schedule)(nil)

func newSchedule(spec Spec) *schedule {
	s := &schedule{spec: spec, random: rand.New(rand.NewPCG(spec.Seed, 0))}
	if spec.Level.Rate > 0 {
		// The fraction keeps even arrivals off the window's edges, so that their count is exact. Several drivers take turns.
		s.advance(s.gap() * (float64(spec.Share.Index) + 1/math.Phi) / float64(spec.Share.drivers()))
	}
	return s
}

// Pace implements vegeta.Pacer. hits may never go down.
func (s *schedule) Pace(elapsed time.Duration, hits uint64) (wait time.Duration, stop bool) {
	for ; s.hits < hits; s.hits++ {
		s.advance(s.gap())
	}
	due := time.Duration(s.due)
	return due - elapsed, due >= s.spec.Warmup+s.spec.Window
}

// Rate implements vegeta.Pacer.
func (s *schedule) Rate(elapsed time.Duration) float64 {
	rate, _ := s.rateAt(float64(elapsed))
	return rate
}

func (s *schedule) rateAt(elapsed float64) (rate, until float64) {
	rate = s.spec.Level.Rate
	// Full load on a cold gateway leaves a backlog, and a peak of memory, that say nothing of its steady state.
	stepLength := math.Ceil(rampShare * float64(s.spec.Warmup) / rampSteps)
	if elapsed < rampSteps*stepLength {
		step := math.Floor(elapsed/stepLength) + 1
		return rate * step / (rampSteps + 1), step * stepLength
	}
	for _, change := range s.spec.RateChanges {
		if at := float64(s.spec.Warmup + change.At); at > elapsed {
			return rate, at
		}
		rate = cmp.Or(change.Rate, s.spec.Level.Rate)
	}
	return rate, math.Inf(1)
}

// gap is in requests' worth of time, whatever the rate.
func (s *schedule) gap() float64 {
	if s.spec.Poisson {
		return s.random.ExpFloat64()
	}
	return 1
}

func (s *schedule) advance(gap float64) {
	for {
		rate, until := s.rateAt(s.due)
		perRequest := float64(time.Second) / rate
		if next := s.due + gap*perRequest; next <= until {
			s.due = next
			return
		}
		gap, s.due = gap-(until-s.due)/perRequest, until
	}
}

// userStart is when the nth closed-loop user, from 0, begins. They are spread over the first half of the warm-up.
func (s *schedule) userStart(n int) time.Duration {
	return time.Duration(float64(s.spec.Warmup) / 2 * float64(n) / float64(s.spec.Level.Users))
}
