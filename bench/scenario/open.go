package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gatebench/gateways"
	"gatebench/internal/config"
	"gatebench/scenarios"
)

// Options are the changes that a command line makes to a scenario.
type Options struct {
	// Settings are applied in order.
	Settings []Setting
	// Gateways, if given, are the only ones to run. A model that the scenario lacks is added.
	Gateways []string
	Quick    bool
}

// Setting is a YAML value for a dotted key, and the flag that it came from.
type Setting struct {
	Flag, Key, Value string
}

// Study is a scenario with its sweep spelt out.
type Study struct {
	// Scenario is as it was written, before the sweep.
	*Scenario
	Variants []Variant
	// Stored is the scenario in YAML, with defaults filled in and credentials left out.
	Stored []byte
}

// Open reads a scenario file, or the shipped scenario of that name. With no name, options have to give everything.
func Open(source string, options Options) (*Study, error) {
	document, dir, err := find(source)
	if err != nil {
		return nil, err
	}
	if err := options.apply(document, source); err != nil {
		return nil, err
	}
	base, err := options.build(document, dir)
	if err != nil {
		return nil, err
	}
	choices, err := expandSweep(&base.Sweep, document)
	if err != nil {
		return nil, document.Locate(err)
	}
	study := &Study{Scenario: base}
	for _, choice := range choices {
		variant := Variant{choice.params, base}
		if choice.params != nil {
			if variant.Scenario, err = options.build(choice.document, dir); err != nil {
				return nil, err
			}
		}
		study.Variants = append(study.Variants, variant)
	}
	study.Stored, err = base.storable()
	return study, err
}

func find(source string) (document *config.Document, dir string, err error) {
	if source == "" {
		document, err = config.Parse("the command line", nil)
		return document, ".", err
	}
	info, statErr := os.Stat(source)
	if text, shipped := scenarios.Read(source); shipped && (statErr != nil || !strings.ContainsAny(source, "./")) {
		document, err = config.Parse(source, text)
		return document, ".", err
	}
	if errors.Is(statErr, fs.ErrNotExist) && !strings.ContainsAny(source, "./") {
		return nil, "", fmt.Errorf("%w; nor is there such a file", config.Unknown("scenario", source, scenarios.Names()))
	}
	if statErr == nil && info.IsDir() {
		return nil, "", fmt.Errorf("%s is a folder, not a scenario file", source)
	}
	document, err = config.Open(source)
	return document, filepath.Dir(source), err
}

// apply decodes after every change, which spells out shorthands for the next and finds mistakes at their source.
func (o Options) apply(document *config.Document, source string) error {
	var written Scenario
	set := func(s Setting) error {
		written = Scenario{}
		return config.First(document.Set(s.Flag, s.Key, s.Value), config.Decode(document, &written))
	}
	if err := config.Decode(document, &written); err != nil {
		return err
	}
	var settings []Setting
	if !document.Has("name") {
		name := strings.TrimSuffix(filepath.Base(cmp.Or(source, "url")), filepath.Ext(source))
		settings = append(settings, Setting{"the file's name", "name", fmt.Sprintf("%.*q", maxName, name)})
	}
	if !document.Has("gateways") {
		settings = append(settings, Setting{"the default gateways", "gateways", "[" + strings.Join(gateways.Names(), ", ") + "]"})
	}
	for _, s := range settings {
		if err := set(s); err != nil {
			return err
		}
	}
	for _, name := range o.Gateways {
		if slices.Contains(ModelNames(), name) && !slices.Contains(written.gatewayNames(), name) {
			if err := set(Setting{"--gateways", "gateways.+", name}); err != nil {
				return err
			}
		}
	}
	for _, s := range o.Settings {
		if err := set(s); err != nil {
			return err
		}
	}
	known := append(written.gatewayNames(), ModelNames()...)
	for _, name := range o.Gateways {
		if !slices.Contains(written.gatewayNames(), name) {
			slices.Sort(known)
			return fmt.Errorf("--gateways: %w", config.Unknown("gateway", name, slices.Compact(known)))
		}
	}
	return nil
}

func (s *Scenario) gatewayNames() (names []string) {
	for _, g := range s.Gateways {
		names = append(names, g.defaultName())
	}
	return names
}

func (o Options) build(document *config.Document, dir string) (*Scenario, error) {
	s := new(Scenario)
	if err := config.Decode(document, s); err != nil {
		return nil, err
	}
	for i := range s.Gateways {
		g := &s.Gateways[i]
		g.leftOut = o.Gateways != nil && !slices.Contains(o.Gateways, g.defaultName())
	}
	if err := s.resolve(dir); err != nil {
		return nil, document.Locate(err)
	}
	if err := s.resolveEvents(document, dir); err != nil {
		return nil, document.Locate(err)
	}
	if o.Quick {
		s.shorten()
	}
	return s, nil
}

// shorten makes one short round that still reaches the highest load. Timed events keep their window.
func (s *Scenario) shorten() {
	atMost := func(d **config.Duration, limit time.Duration) {
		if *d != nil {
			*d = new(min(**d, config.Duration(limit)))
		}
	}
	s.Rounds = new(1)
	if len(s.Load.Curve) > 0 {
		s.Load.Curve = []float64{slices.Max(s.Load.Curve)}
	}
	if len(s.Events) == 0 {
		atMost(&s.Load.Duration, time.Second)
	}
	atMost(&s.Load.Warmup, 400*time.Millisecond)
	atMost(&s.Load.Hold, 2*time.Second)
	for i := range s.Gateways {
		atMost(&s.Gateways[i].Warmup, 2*time.Second)
	}
}
