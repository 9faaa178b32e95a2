package mocks

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"gatebench/internal/config"
)

// Delay is how long a backend holds each call. Written alone, a duration is a fixed delay.
type Delay struct {
	Dist    string           `yaml:"dist,omitempty"`
	Value   *config.Duration `yaml:"value,omitempty"`
	Min     *config.Duration `yaml:"min,omitempty"`
	Max     *config.Duration `yaml:"max,omitempty"`
	Mean    *config.Duration `yaml:"mean,omitempty"`
	Median  *config.Duration `yaml:"median,omitempty"`
	P99     *config.Duration `yaml:"p99,omitempty"`
	Samples string           `yaml:"samples,omitempty"`
	// Recorded is the content of Samples.
	Recorded []time.Duration `yaml:"-"`
}

// Fixed is a delay that never varies.
func Fixed(delay time.Duration) Delay { return Delay{Value: new(config.Duration(delay))} }

// ShorthandKey implements config.Shorthand.
func (Delay) ShorthandKey() string { return "value" }

type distribution struct {
	name string
	keys []string
	draw func(d Delay, random *rand.Rand) float64
	mean func(d Delay) float64
	text func(d Delay) string
}

var distributions = []distribution{
	{
		"fixed", []string{"value"},
		func(d Delay, _ *rand.Rand) float64 { return float64(*d.Value) },
		func(d Delay) float64 { return float64(*d.Value) },
		func(d Delay) string { return d.Value.String() },
	},
	{
		"uniform", []string{"min", "max"},
		func(d Delay, random *rand.Rand) float64 {
			return float64(*d.Min) + random.Float64()*float64(*d.Max-*d.Min)
		},
		func(d Delay) float64 { return float64(*d.Min+*d.Max) / 2 },
		func(d Delay) string { return fmt.Sprintf("uniform, %v to %v", d.Min, d.Max) },
	},
	{
		"exponential", []string{"mean"},
		func(d Delay, random *rand.Rand) float64 { return random.ExpFloat64() * float64(*d.Mean) },
		func(d Delay) float64 { return float64(*d.Mean) },
		func(d Delay) string { return fmt.Sprintf("exponential, mean %v", d.Mean) },
	},
	{
		"lognormal", []string{"median", "p99"},
		func(d Delay, random *rand.Rand) float64 {
			return float64(*d.Median) * math.Exp(d.sigma()*random.NormFloat64())
		},
		func(d Delay) float64 { return float64(*d.Median) * math.Exp(d.sigma()*d.sigma()/2) },
		func(d Delay) string { return fmt.Sprintf("lognormal, median %v, p99 %v", d.Median, d.P99) },
	},
	{
		"samples", []string{"samples"},
		func(d Delay, random *rand.Rand) float64 { return float64(d.Recorded[random.IntN(len(d.Recorded))]) },
		func(d Delay) (mean float64) {
			for _, sample := range d.Recorded {
				mean += float64(sample) / float64(len(d.Recorded))
			}
			return mean
		},
		func(d Delay) string { return fmt.Sprintf("%d recorded delays", len(d.Recorded)) },
	},
}

var z99 = distuv.UnitNormal.Quantile(0.99)

func (d Delay) sigma() float64 { return math.Log(float64(*d.P99)/float64(*d.Median)) / z99 }

func (d Delay) distribution() distribution {
	return distributions[slices.IndexFunc(distributions, func(kind distribution) bool { return kind.name == d.Dist })]
}

func (d Delay) draw(random *rand.Rand) time.Duration {
	const longest = 24 * time.Hour
	return time.Duration(min(d.distribution().draw(d, random), float64(longest)))
}

// Expected is the mean of a resolved delay.
func (d Delay) Expected() time.Duration { return time.Duration(d.distribution().mean(d)) }

// Describe says what a resolved delay is, for reports.
func (d Delay) Describe() string { return d.distribution().text(d) }

func (d Delay) givenKeys() (keys []string) {
	for _, field := range []struct {
		key   string
		given bool
	}{
		{"value", d.Value != nil}, {"min", d.Min != nil}, {"max", d.Max != nil}, {"mean", d.Mean != nil},
		{"median", d.Median != nil}, {"p99", d.P99 != nil}, {"samples", d.Samples != ""},
	} {
		if field.given {
			keys = append(keys, field.key)
		}
	}
	return keys
}

// Resolve checks the delay, and reads its samples. A relative path starts at dir.
func (d *Delay) Resolve(dir string) (err error) {
	if d.Dist == "" && d.givenKeys() == nil {
		*d = Fixed(0)
	}
	var names []string
	for _, kind := range distributions {
		if names = append(names, kind.name); slices.Equal(kind.keys, d.givenKeys()) {
			d.Dist = cmp.Or(d.Dist, kind.name)
		}
	}
	if d.Dist == "" {
		return config.Errorf("dist", "is needed: one of %s", strings.Join(names, ", "))
	}
	if err := config.OneOf("dist", d.Dist, names...); err != nil {
		return err
	}
	switch keys := d.distribution().keys; {
	case !slices.Equal(keys, d.givenKeys()):
		return fmt.Errorf("a %s delay takes %s, and nothing else", d.Dist, strings.Join(keys, " and "))
	case d.Max != nil && *d.Max < *d.Min:
		return config.Errorf("max", "%v is less than min, %v", d.Max, d.Min)
	case d.P99 != nil && (*d.Median == 0 || *d.P99 < *d.Median):
		return config.Errorf("p99", "must be at least the median, which must be above 0")
	case d.Samples != "":
		d.Samples = config.Path(dir, d.Samples)
		d.Recorded, err = readSamples(d.Samples)
	}
	return config.At("samples", err)
}
