// Package cache answers reads from a searchable copy of a source's documents, after G Adventures' Sieve.
package cache

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
	"gatebench/internal/sieve"
)

// Config is the stage's settings.
type Config struct {
	Mode string `yaml:"mode,omitempty"`
	// Source is the gateway's first backend, unless it is given.
	Source    string   `yaml:"source,omitempty"`
	Resources []string `yaml:"resources,omitempty,flow"`
	// Languages, if given, are the only ones besides English. Otherwise each is added when an event names it.
	Languages      []string `yaml:"languages,omitempty,flow"`
	ApplicationKey string   `yaml:"application_key,omitempty"`

	Dir        string `yaml:"dir,omitempty"`
	OpenSearch string `yaml:"opensearch,omitempty"`
	Prefix     string `yaml:"prefix,omitempty"`
	// Memory bounds the documents or replies that are kept in memory.
	Memory *config.Size `yaml:"memory,omitempty"`

	PageSize    int                `yaml:"page_size,omitempty"`
	Sweep       Sweep              `yaml:"sweep,omitempty"`
	Subscribers []sieve.Subscriber `yaml:"subscribers,omitempty"`

	TTL config.Duration `yaml:"ttl,omitempty"`
}

// Sweep paces reconciliation with the source.
type Sweep struct {
	// Every is the rest between sweeps; 0 turns them off.
	Every *config.Duration `yaml:"every,omitempty"`
	// Rate is in documents a second.
	Rate int `yaml:"rate,omitempty"`
}

// ShorthandKey implements config.Shorthand.
func (Sweep) ShorthandKey() string { return "every" }

// The modes.
const (
	Persistent = "persistent"
	Expiring   = "ttl"
)

var (
	resourceName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	indexPrefix  = regexp.MustCompile(`^([a-z0-9][a-z0-9_.-]*)?$`)
)

// Resolve implements stage.Config.
func (c *Config) Resolve(dir string) error {
	const maxResources, longestName, fastestSweep = 1000, 100, 1_000_000
	if c.Dir != "" {
		c.Dir = config.Path(dir, c.Dir)
	}
	if len(c.Resources) == 0 || len(c.Resources) > maxResources {
		return config.Errorf("resources", "there must be from 1 to %d, as in resources: [departures]", maxResources)
	}
	for i, name := range c.Resources {
		if !resourceName.MatchString(name) || len(name) > longestName || slices.Contains(c.Resources[:i], name) {
			return config.Errorf("resources."+strconv.Itoa(i), "%q is listed twice, or is not a name of up to 100 letters, digits, _, . and -", name)
		}
	}
	for i, name := range c.Languages {
		if c.Languages[i] = canonical(name); c.Languages[i] == "" {
			return config.Errorf("languages."+strconv.Itoa(i), "%q is not a language such as de or pt-BR", name)
		}
	}
	switch {
	case c.Mode == Expiring && (c.OpenSearch != "" || c.Subscribers != nil):
		return config.Errorf("mode", "ttl keeps replies in memory only, so it takes neither opensearch nor subscribers")
	case !indexPrefix.MatchString(c.Prefix) || len(c.Prefix) > longestName:
		return config.Errorf("prefix", "may have only 100 lower-case letters, digits, _, . and -")
	}
	return config.First(
		config.OneOf("mode", cmp.Or(c.Mode, Persistent), Persistent, Expiring),
		config.Between("page_size", c.PageSize, 0, sieve.LargestPage),
		config.Between("sweep.rate", c.Sweep.Rate, 0, fastestSweep),
	)
}

// Private implements stage.Config.
func (c *Config) Private(visit func(*string, bool)) {
	visit(&c.Source, false)
	visit(&c.OpenSearch, false)
	visit(&c.ApplicationKey, true)
	for i := range c.Subscribers {
		visit(&c.Subscribers[i].URL, false)
		visit(&c.Subscribers[i].Key, true)
	}
}

// Variant implements stage.Config.
func (c *Config) Variant() []string {
	switch {
	case c.OpenSearch != "":
		return []string{"OpenSearch"}
	case c.Mode == Expiring:
		return []string{"ttl " + c.ttl().String()}
	}
	return nil
}

func (c *Config) ttl() time.Duration { return cmp.Or(c.TTL.D(), 5*time.Minute) }

func (c *Config) memory() int { return int(*cmp.Or(c.Memory, new(config.Size(16<<20)))) }

// Open implements stage.Config.
func (c *Config) Open(setting stage.Setting) (stage.Stage, error) {
	c.Source = cmp.Or(c.Source, setting.FirstBackend)
	location, _, err := config.ParseURL(c.Source)
	if err == nil && location.RawQuery != "" {
		err = errors.New("may have a path but no query")
	}
	if err != nil {
		return nil, config.At("source", err)
	}
	if c.Mode == Expiring {
		return c.openExpiring(setting)
	}
	if _, _, err := config.ParseURL(c.OpenSearch); err != nil && c.OpenSearch != "" {
		return nil, config.At("opensearch", err)
	}
	for i := range c.Subscribers {
		s := &c.Subscribers[i]
		_, _, err := config.ParseURL(s.URL)
		if s.Key = cmp.Or(s.Key, c.ApplicationKey); s.Key == "" {
			err = config.First(err, errors.New("needs an application_key to sign its events with"))
		}
		if err != nil {
			return nil, config.At("subscribers."+strconv.Itoa(i), err)
		}
	}
	return c.openPersistent(setting)
}
