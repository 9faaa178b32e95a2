package mocks

import (
	"encoding/csv"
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

// columns is what a header row says of the rows below it.
type columns struct {
	separator rune // 0 if the row is all one value
	delays    int
	unit      string
}

// readHeader takes the column that is named with a unit, such as latency_ms.
func readHeader(line string) (c columns, err error) {
	if at := strings.IndexAny(strings.TrimRight(line, ",;"), "\t;,"); at >= 0 {
		c.separator = rune(line[at])
	}
	for i, name := range c.split(line) {
		if match := headerUnit.FindStringSubmatch(name); match != nil && c.unit != "" {
			return c, errors.New("several columns are named with a unit; keep only the delays")
		} else if match != nil {
			c.delays, c.unit = i, strings.ToLower(match[1])
		}
	}
	if c.unit == "" {
		c.separator = 0
	}
	return c, nil
}

func (c columns) split(line string) []string {
	if c.separator == 0 {
		return []string{strings.Trim(line, `",; `)}
	}
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.LazyQuotes = c.separator, true
	cells, _ := reader.Read()
	return cells
}

// parseSamples reads one delay a line. A header row gives bare numbers their unit.
func parseSamples(text []byte) (samples []time.Duration, err error) {
	var layout columns
	width, mayBeHeader := 1, true
	for number, line := range config.Lines(text) {
		bare := strings.Trim(line, `",; `)
		if bare == "" || bare[0] == '#' && !spreadsheetError.MatchString(bare) {
			continue
		}
		isHeader := mayBeHeader && headerRow.MatchString(bare)
		if mayBeHeader = false; isHeader {
			if layout, err = readHeader(line); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			width = len(layout.split(line))
			continue
		}
		cells := layout.split(line)
		if len(cells) != width {
			return nil, fmt.Errorf("line %d: it has %d columns, and the header row has %d", number, len(cells), width)
		}
		line = strings.TrimSpace(cells[layout.delays])
		if amount, err := strconv.ParseFloat(line, 64); err == nil && layout.unit != "" {
			line = strconv.FormatFloat(amount, 'f', -1, 64) + layout.unit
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
