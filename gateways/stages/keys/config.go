// Package keys is API keys, quotas and usage statistics, with the wire formats of ApiAxle.
package keys

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// Config is the stage's settings.
type Config struct {
	Dir   string `yaml:"dir,omitempty"`
	Redis string `yaml:"redis,omitempty"`
	// Prefix starts the name of everything in Redis.
	Prefix string `yaml:"prefix,omitempty"`

	APINameRegex string  `yaml:"apiNameRegex,omitempty"`
	Routing      Routing `yaml:"routing,omitempty"`

	// APIs and Keys are created or updated at each start. A key's name may hold a range.
	APIs map[string]*APIFields `yaml:"apis,omitempty"`
	Keys map[string]*KeyFields `yaml:"keys,omitempty"`
}

// Routing finds the API of a request whose Host names none.
type Routing struct {
	PathToAPI map[string]string `yaml:"path_to_api,omitempty"`
}

// Resolve implements stage.Config.
func (c *Config) Resolve(dir string) error {
	if c.Dir != "" && c.Redis != "" {
		return config.Errorf("dir", "does not go with redis, which keeps everything itself")
	}
	if c.Dir != "" {
		c.Dir = config.Path(dir, c.Dir)
	}
	for name, fields := range c.APIs {
		c.APIs[name] = cmp.Or(fields, new(APIFields))
		filled := *c.APIs[name]
		if filled.EndPoint == "" || config.Variable.MatchString(filled.EndPoint) {
			filled.EndPoint = "to.be.given"
		}
		if _, err := newAPI(name, filled); err != nil {
			return config.At("apis."+name, err)
		}
	}
	for name, fields := range c.Keys {
		c.Keys[name] = cmp.Or(fields, new(KeyFields))
		_, rangeErr := config.Spread(name)
		_, err := newKey(name, *c.Keys[name])
		if err = config.First(rangeErr, err); err != nil {
			return config.At("keys", err) // the name is a credential
		}
	}
	_, err := c.dispatcher()
	return err
}

// Private implements stage.Config.
func (c *Config) Private(visit func(*string, bool)) {
	visit(&c.Redis, false)
	for _, fields := range c.APIs {
		visit(&fields.EndPoint, false)
		visit(&fields.AdditionalHeaders, true)
	}
	renamed := map[string]*KeyFields{}
	for name, fields := range c.Keys {
		visit(&name, true)
		visit(&fields.SharedSecret, true)
		renamed[name] = fields
	}
	c.Keys = renamed
}

// Variant implements stage.Config.
func (c *Config) Variant() []string {
	if c.Redis != "" {
		return []string{"Redis"}
	}
	return nil
}

// Open implements stage.Config.
func (c *Config) Open(setting stage.Setting) (_ stage.Stage, err error) {
	s := &Stage{Setting: setting, outage: stage.Outage{Log: setting.Log}, remote: c.Redis != ""}
	if s.dispatcher, err = c.dispatcher(); err != nil {
		return nil, err
	}
	if s.remote {
		s.store, err = openRedis(c.Redis, cmp.Or(c.Prefix, "gatebench:"), setting.Counters)
		err = config.At("redis", err)
	} else {
		s.store, err = openMemory(c.Dir)
		err = config.At("dir", err)
	}
	if err != nil {
		return nil, err
	}
	if err := c.seed(catalog{s.store}, setting.FirstBackend); err != nil {
		return nil, config.First(err, s.store.Close())
	}
	s.statistics = startStatistics(s.store, &s.outage)
	admin{catalog{s.store}, s.statistics}.serve(setting.Admin)
	return s, nil
}

func (c *Config) seed(all catalog, firstBackend string) error {
	ctx := context.Background()
	for _, name := range slices.Sorted(maps.Keys(c.APIs)) {
		fields := *c.APIs[name]
		if location, _, err := config.ParseURL(firstBackend); err == nil && fields.EndPoint == "" {
			fields.EndPoint, fields.Protocol = location.Host, location.Scheme
		}
		if err := all.ensure(ctx, apis, []string{name}, stage.Encode(fields)); err != nil {
			return config.At("apis."+name, err)
		}
	}
	for _, pattern := range slices.Sorted(maps.Keys(c.Keys)) {
		names, _ := config.Spread(pattern)
		if err := all.ensure(ctx, keys, names, stage.Encode(c.Keys[pattern])); err != nil {
			return config.At("keys", err)
		}
	}
	return nil
}

func (c *Config) dispatcher() (d dispatcher, err error) {
	if c.APINameRegex != "" {
		if d.byHost, err = withGroup(c.APINameRegex); err != nil {
			return d, config.At("apiNameRegex", err)
		}
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	for _, pattern := range slices.SortedFunc(maps.Keys(c.Routing.PathToAPI), longestFirst) {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return d, config.At("routing.path_to_api", err)
		}
		d.byPath = append(d.byPath, pathRoute{compiled, []byte(c.Routing.PathToAPI[pattern])})
	}
	return d, nil
}

func withGroup(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	if err == nil && compiled.NumSubexp() == 0 {
		err = errors.New("the pattern needs a group in parentheses around the name")
	}
	return compiled, err
}
