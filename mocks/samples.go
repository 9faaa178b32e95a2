package mocks

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gatebench/internal/config"
)

const (
	maxSamples     = 1_000_000
	maxSamplesFile = 32 << 20
)

func readSamples(path string) ([]time.Duration, error) {
	text, err := config.ReadText(path, maxSamplesFile)
	if err != nil {
		return nil, err
	}
	samples, err := parseSamples(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return samples, nil
}

var (
	headerRow        = regexp.MustCompile(`^\pL`)
	spreadsheetError = regexp.MustCompile(`^#[A-Z/]+0?[!?]?$`)
	headerUnit       = regexp.MustCompile(`(?i)(?:^|[^\pL])(ns|us|µs|ms|s)[^\pL]*$`)
)

// parseSamples reads one delay a line. A header row such as "latency_ms" gives bare numbers their unit.
func parseSamples(text []byte) (samples []time.Duration, err error) {
	unit, mayBeHeader := "", true
	for number, line := range config.Lines(text) {
		if line = strings.Trim(line, `",; `); line == "" || line[0] == '#' && !spreadsheetError.MatchString(line) {
			continue
		}
		isHeader := mayBeHeader && headerRow.MatchString(line)
		if mayBeHeader = false; isHeader {
			if match := headerUnit.FindStringSubmatch(line); match != nil {
				unit = strings.ToLower(match[1])
			}
			continue
		}
		if bare, err := strconv.ParseFloat(line, 64); err == nil && unit != "" {
			line = strconv.FormatFloat(bare, 'f', -1, 64) + unit
		}
		var sample config.Duration
		if err := sample.UnmarshalText([]byte(line)); err != nil {
			return nil, fmt.Errorf("line %d: %w (one delay a line; a header row such as delay_ms gives the unit)", number, err)
		}
		if samples = append(samples, sample.D()); len(samples) > maxSamples {
			return nil, fmt.Errorf("line %d: more than the limit of %d samples", number, maxSamples)
		}
	}
	if samples == nil {
		return nil, errors.New("has no samples")
	}
	return samples, nil
}
