package gateways

import (
	"cmp"
	"slices"
	"time"

	"gatebench/gateways/stages"
	"gatebench/internal/config"
	"gatebench/internal/message"
)

// The flows and backend protocols, as files spell them.
const (
	FlowIngest = "ingest"
	FlowProxy  = "proxy"
	HTTP1      = "http1"
	H2C        = "h2c"
)

// Config is a built-in gateway's settings, in a gateway file or in a scenario's entry.
type Config struct {
	Model    string `yaml:"model,omitempty"`
	Flow     string `yaml:"flow,omitempty"`
	Work     *int   `yaml:"work,omitempty"`
	Upstream string `yaml:"upstream,omitempty"`
	Tuning   `yaml:",inline"`
}

var flows, upstreams = []string{FlowIngest, FlowProxy}, []string{HTTP1, H2C}

// Words implements config.Vocabulary.
func (Config) Words() map[string][]string {
	return map[string][]string{"flow": flows, "upstream": upstreams}
}

// Tuning is the settings that mean nothing to an outside gateway.
type Tuning struct {
	Workers        *int             `yaml:"workers,omitempty"`
	Queue          *int             `yaml:"queue,omitempty"`
	Loops          *int             `yaml:"loops,omitempty"`
	Gather         *config.Duration `yaml:"gather,omitempty"`
	Timeout        config.Duration  `yaml:"timeout,omitempty"`
	IdleTimeout    config.Duration  `yaml:"idle_timeout,omitempty"`
	ClientTimeout  config.Duration  `yaml:"client_timeout,omitempty"`
	MaxHeader      config.Size      `yaml:"max_header,omitempty"`
	MaxBody        config.Size      `yaml:"max_body,omitempty"`
	TrustedProxies config.Networks  `yaml:"trusted_proxies,omitempty"`
	BackendLimit   int              `yaml:"backend_limit,omitempty"`
	Breaker        *Breaker         `yaml:"breaker,omitempty"`
	Stages         stages.List      `yaml:"stages,omitempty"`
}

// Breaker is the settings of each backend's circuit breaker.
type Breaker struct {
	Failures config.Share    `yaml:"failures,omitempty"`
	Calls    int             `yaml:"calls,omitempty"`
	OpenFor  config.Duration `yaml:"open_for,omitempty"`
}

func (b *Breaker) resolve() error {
	if b == nil {
		return nil
	}
	b.Failures, b.Calls, b.OpenFor = cmp.Or(b.Failures, 0.5), cmp.Or(b.Calls, 20), cmp.Or(b.OpenFor, config.Duration(time.Second))
	return config.Between("breaker.calls", b.Calls, 1, maxQueue)
}

// File is a gateway file.
type File struct {
	Listen     string   `yaml:"listen,omitempty"`
	Backends   []string `yaml:"backends,omitempty"`
	Admin      string   `yaml:"admin,omitempty"`
	AdminToken string   `yaml:"admin_token,omitempty"`
	Config     `yaml:",inline"`
}

const (
	maxWorkers = 20_000
	maxQueue   = 1_000_000
	maxLoops   = 1024
	maxWork    = 10_000_000

	h2cGather     = 500 * time.Microsecond
	longestGather = 5 * time.Millisecond
)

// ResolveContract checks, and gives defaults to, the settings that any gateway has.
func (c *Config) ResolveContract() error {
	c.Flow, c.Upstream, c.Work = cmp.Or(c.Flow, FlowIngest), cmp.Or(c.Upstream, HTTP1), cmp.Or(c.Work, new(0))
	if *c.Work > 0 && c.Flow == FlowProxy {
		return config.Errorf("work", "only the ingest flow does work")
	}
	return config.First(
		config.OneOf("flow", c.Flow, flows...),
		config.OneOf("upstream", c.Upstream, upstreams...),
		config.Between("work", *c.Work, 0, maxWork),
	)
}

// Resolve checks the settings and fills in the defaults that a report should show. Relative paths start at dir.
func (c *Config) Resolve(dir string) error {
	m, found := Find(c.Model)
	if !found {
		return config.At("model", config.Unknown("model", c.Model, Names()))
	}
	if c.Upstream == H2C && !m.SpeaksH2C {
		return config.Errorf("upstream", "%s has no HTTP/2 client; eventloop and nethttp have", m.Name)
	}
	for _, size := range []struct {
		key                       string
		value                     **int
		standard, lowest, highest int
	}{
		{"workers", &c.Workers, m.workers, 1, maxWorkers},
		{"queue", &c.Queue, m.queue, 0, maxQueue},
		{"loops", &c.Loops, 0, 1, maxLoops},
	} {
		if *size.value == nil {
			if size.standard > 0 {
				*size.value = &size.standard
			}
		} else if !slices.Contains(m.Keys, size.key) {
			return config.Errorf(size.key, "%s has no such setting", m.Name)
		} else if err := config.Between(size.key, **size.value, size.lowest, size.highest); err != nil {
			return err
		}
	}
	switch {
	case c.Gather != nil && !slices.Contains(m.Keys, "gather"):
		return config.Errorf("gather", "%s has no such setting", m.Name)
	case c.Gather != nil && c.Gather.D() > longestGather:
		return config.Errorf("gather", "must be at most %v", longestGather)
	case c.Gather == nil && c.Upstream == H2C && slices.Contains(m.Keys, "gather"):
		c.Gather = new(config.Duration(h2cGather))
	}
	const leastHeader, mostHeader = 8 << 10, 1 << 20
	return config.First(
		c.ResolveContract(),
		c.Breaker.resolve(),
		config.At("stages", c.Stages.Resolve(dir, c.TrustedProxies)),
		config.Between("max_header", c.Limits().Header, leastHeader, mostHeader),
		config.Between("backend_limit", c.BackendLimit, 0, maxQueue),
	)
}

// Limits are the sizes past which the gateway refuses a message.
func (t Tuning) Limits() message.Limits {
	standard := message.DefaultLimits
	return message.Limits{Header: cmp.Or(int(t.MaxHeader), standard.Header), Body: cmp.Or(int(t.MaxBody), standard.Body)}
}
