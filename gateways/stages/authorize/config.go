// Package authorize decides each request by a Rego policy, from the caller's roles.
package authorize

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// Config is the stage's settings.
type Config struct {
	// Policy is a Rego file, and Rego its text in place.
	Policy string `yaml:"policy,omitempty"`
	Rego   string `yaml:"rego,omitempty"`
	// Rule is the decision's path, such as authopa/allow.
	Rule string `yaml:"rule,omitempty"`
	OPA  string `yaml:"opa,omitempty"`

	// Users has each user's roles. A name may hold a range.
	Users    map[string][]string `yaml:"users,omitempty"`
	Postgres string              `yaml:"postgres,omitempty"`
	Redis    string              `yaml:"redis,omitempty"`
	// Prefix starts the names of cached roles in Redis.
	Prefix string           `yaml:"prefix,omitempty"`
	TTL    *config.Duration `yaml:"ttl,omitempty"`

	// Source is the text of either Policy or Rego.
	Source string `yaml:"-"`
}

const largestPolicy = 1 << 20

// Resolve implements stage.Config.
func (c *Config) Resolve(dir string) error {
	c.TTL, c.Source = cmp.Or(c.TTL, new(config.Duration(10*time.Second))), c.Rego
	key := "rego"
	if c.Policy != "" {
		if c.Rego != "" {
			return config.Errorf("rego", "does not go with policy; give the text or the file")
		}
		key, c.Policy = "policy", config.Path(dir, c.Policy)
		text, err := config.ReadText(c.Policy, largestPolicy)
		if c.Source = config.UnixLines(text); err != nil {
			return config.At(key, err)
		}
	}
	if _, err := c.EachUser(); err != nil {
		return config.At("users", err)
	}
	given, err := c.givenPolicy()
	if err == nil && given != nil {
		_, err = compile(modules{given.id: given}, c.rule(given))
	}
	if err == nil && given != nil && c.OPA == "" && !given.defines(c.rule(given)) {
		err = errors.New("it does not define " + c.rule(given).String() + "; name the decision with rule")
	}
	return config.At(key, err)
}

// EachUser is Users with its ranges spelt out.
func (c *Config) EachUser() (map[string][]string, error) {
	users := map[string][]string{}
	for pattern, roles := range c.Users {
		names, err := config.Spread(pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			users[name] = append(users[name], roles...)
		}
	}
	return users, nil
}

func (c *Config) givenPolicy() (*module, error) {
	if c.Policy == "" && c.Rego == "" {
		return nil, nil
	}
	name := filepath.Base(cmp.Or(c.Policy, "policy"))
	return parse(strings.TrimSuffix(name, filepath.Ext(name)), c.Source)
}

// rule is allow in the given policy's package, unless the settings name another.
func (c *Config) rule(given *module) ast.Ref {
	if c.Rule == "" && given != nil {
		return given.Package.Path.Append(ast.StringTerm("allow"))
	}
	rule := ast.DefaultRootRef.Copy()
	for part := range strings.FieldsFuncSeq(strings.TrimPrefix(cmp.Or(c.Rule, "authopa/allow"), "data."), func(r rune) bool { return r == '/' || r == '.' }) {
		rule = append(rule, ast.StringTerm(part))
	}
	return rule
}

// Private implements stage.Config.
func (c *Config) Private(visit func(*string, bool)) {
	for _, url := range []*string{&c.OPA, &c.Postgres, &c.Redis} {
		visit(url, false)
	}
}

// Variant implements stage.Config.
func (c *Config) Variant() (names []string) {
	for _, server := range [][2]string{{c.Postgres, "Postgres"}, {c.Redis, "Redis"}, {c.OPA, "OPA"}} {
		if server[0] != "" {
			names = append(names, server[1])
		}
	}
	return names
}

// Open implements stage.Config.
func (c *Config) Open(setting stage.Setting) (stage.Stage, error) {
	s := &Stage{Setting: setting, outage: stage.Outage{Log: setting.Log}, remoteDecisions: c.OPA != ""}
	given, err := c.givenPolicy()
	if err != nil {
		return nil, err
	}
	if s.remoteDecisions {
		s.decider, err = openServer(c.OPA, c.rule(given), given, setting.Counters)
		err = config.At("opa", err)
	} else {
		s.decider, err = openEmbedded(c.rule(given), given)
	}
	if err != nil {
		return nil, err
	}
	if s.roles, err = c.openRoles(setting.Counters, &s.outage); err != nil {
		return nil, err
	}
	if c.Postgres != "" && len(c.Users) > 0 {
		setting.Log.Warn("roles come from postgres, so users is not used")
	}
	s.serve(setting.Admin)
	return s, nil
}
