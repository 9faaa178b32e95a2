package scenario

import (
	"cmp"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"gatebench/gateways"
	"gatebench/gateways/external"
	"gatebench/internal/config"
)

// Gateway is one subject: a built-in model, a shipped contestant, a command to start, or a URL that is already served.
type Gateway struct {
	Name            string `yaml:"name,omitempty"`
	gateways.Config `yaml:",inline"`
	Replicas        *int             `yaml:"replicas,omitempty"`
	Warmup          *config.Duration `yaml:"warmup,omitempty"`
	Headers         Headers          `yaml:"headers,omitempty"`
	Env             Environment      `yaml:"env,omitempty"`

	Command  []string `yaml:"command,omitempty,flow"`
	Dir      string   `yaml:"dir,omitempty"`
	Template string   `yaml:"template,omitempty"`
	// Ready is a path that answers 2xx once the gateway is up, or "tcp" for an open port.
	Ready        string          `yaml:"ready,omitempty"`
	StartTimeout config.Duration `yaml:"start_timeout,omitempty"`
	TLS          bool            `yaml:"tls,omitempty"`

	URL   string `yaml:"url,omitempty"`
	HTTP2 bool   `yaml:"http2,omitempty"`
	// CA is a file of certificates to trust; Insecure trusts any.
	CA       string `yaml:"ca,omitempty"`
	Insecure bool   `yaml:"insecure,omitempty"`

	// PID (a number, or a file that holds one) and Cgroup say where to measure a gateway that is not our child.
	PID    string `yaml:"pid,omitempty"`
	Cgroup string `yaml:"cgroup,omitempty"`

	Kind         Kind   `yaml:"-"`
	TemplateText string `yaml:"-"`
	Authorities  []byte `yaml:"-"`

	written gateways.Config
	// leftOut gateways are dropped unchecked, so that their programs and variables need not be there.
	leftOut bool
	// derived ones follow from the scenario's stages. The programs and folders of remote ones are on other hosts.
	derived, remote bool
}

// Kind is how a gateway comes to be running.
type Kind string

// The kinds.
const (
	BuiltIn    Kind = "built-in"
	Contestant Kind = "contestant"
	Command    Kind = "command"
	Running    Kind = "url"
)

// ReadyTCP is the Ready value for a gateway that is up once its port is open.
const ReadyTCP = "tcp"

// ShorthandKey implements config.Shorthand.
func (Gateway) ShorthandKey() string { return "name" }

// ModelNames are the names that stand for a gateway by themselves.
func ModelNames() []string {
	names := gateways.Names()
	for _, contestant := range external.Contestants {
		names = append(names, contestant.Name)
	}
	return names
}

// Copies is the number of replicas.
func (g Gateway) Copies() int { return *cmp.Or(g.Replicas, new(1)) }

func (s *Scenario) resolveGateways(dir string) error {
	if len(s.Gateways) == 0 || len(s.Gateways) > maxGateways {
		return config.Errorf("gateways", "there must be from 1 to %d, not %d", maxGateways, len(s.Gateways))
	}
	var names []string
	for i := range s.Gateways {
		g := &s.Gateways[i]
		if g.leftOut {
			continue
		}
		g.written, g.remote = g.Config, s.Fleet != nil
		g.Flow, g.Work = cmp.Or(g.Flow, s.Flow), cmp.Or(g.Work, s.Work)
		err := g.resolve(dir, &s.Secrets)
		if err == nil {
			err = s.checkStages(g.Stages)
		}
		switch {
		case err != nil:
		case len(s.Backends) == 0 && (g.Kind == BuiltIn || g.Kind == Contestant):
			return config.Errorf("backends", "at least one is needed, as in backends: [{name: store, delay: 20ms}]")
		case len(s.Backends) == 0 && g.Kind == Command && len(s.Load.Targets) == 0:
			return config.Errorf("backends", "are needed, unless load.targets says what to send")
		case s.Load.Driver == Native && (g.TLS || g.HTTP2 || strings.HasPrefix(config.Expand(g.URL), "https")):
			err = errors.New("the native driver sends plain HTTP/1.1; use load.driver: vegeta for TLS or HTTP/2")
		}
		if err = config.First(err, checkNewName(g.Name, &names)); err != nil {
			return config.At(item("gateways", i), err)
		}
	}
	s.Gateways = slices.DeleteFunc(s.Gateways, func(g Gateway) bool { return g.leftOut })
	return nil
}

func (g *Gateway) resolve(dir string, secrets *Secrets) error {
	const maxReplicas = 64
	g.Name = g.defaultName()
	_, builtIn := gateways.Find(cmp.Or(g.Model, g.Name))
	var err error
	switch {
	case g.URL != "":
		g.Kind, err = Running, g.resolveURL(dir, secrets)
	case g.Command != nil:
		g.Kind, err = Command, g.resolveCommand(dir, secrets)
	case builtIn:
		g.Kind, g.Model = BuiltIn, cmp.Or(g.Model, g.Name)
		g.trustDriver()
		err = g.Resolve(dir)
	default:
		g.Kind, g.Model = Contestant, cmp.Or(g.Model, g.Name)
		err = g.resolveContestant()
	}
	if g.Ready != "" && g.Ready != ReadyTCP && g.Ready[0] != '/' {
		err = config.First(err, config.Errorf("ready", "must be a path such as /health, or tcp"))
	}
	if g.PID != "" && strings.Trim(config.Expand(g.PID), "0123456789") != "" {
		g.PID = config.Path(dir, g.PID)
	}
	return config.First(err, g.refuseStrayKeys(), g.ResolveContract(),
		config.Between("replicas", g.Copies(), 1, maxReplicas),
		config.At("pid", CheckVariables(g.PID)),
		config.At("headers", g.Headers.check(secrets)),
		config.At("env", g.Env.check(secrets)),
	)
}

func (g Gateway) defaultName() string {
	switch {
	case g.Name != "" || g.Model != "":
		return cmp.Or(g.Name, g.Model)
	case len(g.Command) > 0:
		return filepath.Base(g.Command[0])
	case g.URL != "":
		return "url"
	}
	return ""
}

// refuseStrayKeys catches settings that would be silently ignored.
func (g *Gateway) refuseStrayKeys() error {
	tuning := g.Tuning
	if g.Kind != BuiltIn {
		tuning.Workers = nil // for an outside gateway, it tells the report the pool's size
	}
	ours, outside := g.Kind == BuiltIn || g.Kind == Contestant, g.Kind == Command || g.Kind == Running
	for _, rule := range []struct {
		key            string
		given, allowed bool
	}{
		{"model", g.Model != "", ours},
		{"command", g.Command != nil, g.Kind == Command},
		{"dir", g.Dir != "", g.Kind == Command},
		{"template", g.Template != "", g.Kind == Command},
		{"tls", g.TLS, g.Kind == Command},
		{"ca", g.CA != "", g.Kind == Running},
		{"insecure", g.Insecure, g.Kind == Running},
		{"http2", g.HTTP2, outside},
		{"ready", g.Ready != "", outside},
		{"pid", g.PID != "", outside && g.Copies() == 1 && g.Cgroup == ""},
		{"cgroup", g.Cgroup != "", outside && g.Copies() == 1},
		{"env", g.Env != nil, g.Kind != Running},
		{"replicas", g.Replicas != nil, g.Kind != Running},
		{"upstream", g.Upstream == gateways.H2C, g.Kind != Contestant},
	} {
		if rule.given && !rule.allowed {
			return config.Errorf(rule.key, "does not go with the other settings of this %s gateway", g.Kind)
		}
	}
	if g.Kind != BuiltIn && !reflect.ValueOf(tuning).IsZero() {
		return errors.New("of the settings for built-in models, an outside gateway takes only flow, work, upstream and workers")
	}
	return config.Between("workers", *cmp.Or(g.Workers, new(1)), 1, maxClients)
}
