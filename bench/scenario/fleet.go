package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"gatebench/internal/config"
)

// Fleet places a scenario's roles on hosts, each of which runs a worker.
type Fleet struct {
	Temporal Temporal `yaml:"temporal"`
	Layout   `yaml:",inline"`
}

// Layout has the hosts of each role. Every gateway runs on all of its hosts. A host that is listed twice as a driver runs two.
type Layout struct {
	Gateways []string `yaml:"gateways,omitempty,flow"`
	Mocks    []string `yaml:"mocks,omitempty,flow"`
	Drivers  []string `yaml:"drivers,flow"`
}

// Temporal says how to reach the server.
type Temporal struct {
	Address   string `yaml:"address"`
	Namespace string `yaml:"namespace,omitempty"`
	// TLS is on anyway with an API key or any of the files, unless it is set to false.
	TLS        *bool  `yaml:"tls,omitempty"`
	CA         string `yaml:"ca,omitempty"`
	Cert       string `yaml:"cert,omitempty"`
	Key        string `yaml:"key,omitempty"`
	ServerName string `yaml:"server_name,omitempty"`
	APIKey     string `yaml:"api_key,omitempty"`
}

// ShorthandKey implements config.Shorthand.
func (Temporal) ShorthandKey() string { return "address" }

// Hosts lists each host once, the gateways' first.
func (l Layout) Hosts() (hosts []string) {
	for _, host := range slices.Concat(l.Gateways, l.Mocks, l.Drivers) {
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// Share is the largest part of the load that a host has in any of its roles.
func (l Layout) Share(host string) (share float64) {
	for _, role := range [][]string{l.Gateways, l.Mocks, l.Drivers} {
		others := slices.DeleteFunc(slices.Clone(role), func(name string) bool { return name == host })
		share = max(share, float64(len(role)-len(others))/float64(max(len(role), 1)))
	}
	return share
}

var hostName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

// CheckHostName is for a worker's own name too.
func CheckHostName(name string) error {
	if !hostName.MatchString(name) || len(name) > maxName {
		return fmt.Errorf("%q is not a host's name of up to %d letters, digits, _, . and -", name, maxName)
	}
	return nil
}

func (s *Scenario) resolveFleet(dir string) error {
	const maxHosts = 64
	f := s.Fleet
	if f == nil {
		return nil
	}
	t := &f.Temporal
	for _, path := range []*string{&t.CA, &t.Cert, &t.Key} {
		if *path != "" {
			*path = config.Path(dir, *path)
		}
	}
	if t.Address == "" {
		return config.Errorf("temporal", `is needed, as in temporal: "10.0.0.1:7233"`)
	}
	starts := slices.ContainsFunc(s.Gateways, func(g Gateway) bool { return g.Kind != Running })
	for _, role := range []struct {
		key             string
		hosts           []string
		needed, repeats bool
	}{{"gateways", f.Gateways, starts, false}, {"mocks", f.Mocks, len(s.Backends) > 0, false}, {"drivers", f.Drivers, true, true}} {
		if role.needed && len(role.hosts) == 0 || len(role.hosts) > maxHosts {
			return config.Errorf(role.key, "needs from 1 to %d hosts, by the names that their workers have", maxHosts)
		}
		for i, host := range role.hosts {
			err := CheckHostName(host)
			if !role.repeats && slices.Contains(role.hosts[:i], host) {
				err = fmt.Errorf("%s is listed twice", host)
			}
			if err != nil {
				return config.At(item(role.key, i), err)
			}
		}
	}
	if len(f.Mocks) > cmp.Or(len(f.Gateways), 1) {
		return config.Errorf("mocks", "each gateway host calls one host of mocks, so there cannot be more of them")
	}
	if users := s.Load.Users; len(users) > 0 && slices.Min(users) < len(f.Drivers) {
		return config.Errorf("drivers", "there are more drivers than users")
	}
	return config.At("temporal", config.First(s.Secrets.noteSetting(t.Address, false), s.Secrets.noteSetting(t.APIKey, true)))
}

// Portable is the scenario for hosts that have neither this one's files nor its environment.
func (s *Scenario) Portable() *Scenario {
	own := *s
	own.Fleet, own.Stages, own.Load.Targets, own.Load.Headers = &Fleet{Layout: s.Fleet.Layout}, nil, nil, expandAll(s.Load.Headers)
	own.Gateways = slices.Clone(s.Gateways)
	for i := range own.Gateways {
		g := &own.Gateways[i]
		g.URL, g.PID, g.Headers, g.Env, g.Command = config.Expand(g.URL), config.Expand(g.PID), expandAll(g.Headers), expandAll(g.Env), slices.Clone(g.Command)
		for j, word := range g.Command {
			g.Command[j] = config.Expand(word)
		}
		g.Stages = g.Stages.SelfContained()
		g.Stages.Private(func(value *string, _ bool) { *value = config.Expand(*value) })
	}
	return &own
}

func expandAll[M ~map[string]string](values M) M {
	values = maps.Clone(values)
	for name, value := range values {
		values[name] = config.Expand(value)
	}
	return values
}
