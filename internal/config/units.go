package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Duration is a time that must be written with its unit.
type Duration time.Duration

const maxDuration = 24 * time.Hour

// D is the duration in the standard type.
func (d Duration) D() time.Duration { return time.Duration(d) }

func (d Duration) String() string { return d.D().String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(joinUnit(text))
	if _, numberErr := strconv.ParseFloat(string(text), 64); err != nil && numberErr == nil {
		return fmt.Errorf("%s needs a unit, as in %[1]sms or %[1]ss", text)
	}
	if err != nil {
		return fmt.Errorf("%q is not a duration such as 20ms or 1.5s", text)
	}
	if parsed < 0 || parsed > maxDuration {
		return fmt.Errorf("%s must be between 0 and 24h", text)
	}
	*d = Duration(parsed)
	return nil
}

// joinUnit takes out the space in "20 ms", and no space between digits.
func joinUnit(text []byte) string {
	words := strings.Fields(string(text))
	if len(words) == 2 && !strings.ContainsAny(words[1], "0123456789") {
		return words[0] + words[1]
	}
	return strings.TrimSpace(string(text))
}

// Size is a number of bytes: 256B, 4KB (4,000) or 4KiB (4,096).
type Size int

const maxSize = 1 << 30

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%dB", int(s)), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	parsed, err := humanize.ParseBytes(string(text))
	// The library drops commas, which would make 1,5KB ten times what was meant.
	if err != nil || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 256B, 1.5KB or 4MiB", text)
	}
	if parsed > maxSize {
		return fmt.Errorf("%s is more than the limit of 1GiB", text)
	}
	*s = Size(parsed)
	return nil
}

// Share is a fraction from 0 to 1, written as a percentage.
type Share float64

func (s Share) String() string { return strconv.FormatFloat(float64(s)*100, 'g', 10, 64) + "%" }

// MarshalText implements encoding.TextMarshaler.
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error {
	number, signed := strings.CutSuffix(joinUnit(text), "%")
	percent, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 || !signed && percent != 0 {
		return fmt.Errorf("%q is not a percentage from 0%% to 100%%, such as 0.5%%", text)
	}
	*s = Share(percent / 100)
	return nil
}
