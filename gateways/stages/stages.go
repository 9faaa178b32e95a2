// Package stages is the real work that a gateway can do around its flow. Each stage runs on every model.
package stages

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"gatebench/gateways/stages/authorize"
	"gatebench/gateways/stages/cache"
	"gatebench/gateways/stages/keys"
	"gatebench/gateways/stages/stage"
	"gatebench/gateways/stages/throttle"
	"gatebench/internal/config"
)

// Entry is one stage's settings, under its name. A new stage is a field here and a line in options.
type Entry struct {
	Keys      *keys.Config      `yaml:"keys,omitempty"`
	Authorize *authorize.Config `yaml:"authorize,omitempty"`
	Cache     *cache.Config     `yaml:"cache,omitempty"`
	Throttle  *throttle.Config  `yaml:"throttle,omitempty"`
}

type option struct {
	name   string
	given  bool
	config stage.Config
}

func (e Entry) options() []option {
	return []option{
		{"keys", e.Keys != nil, e.Keys},
		{"authorize", e.Authorize != nil, e.Authorize},
		{"cache", e.Cache != nil, e.Cache},
		{"throttle", e.Throttle != nil, e.Throttle},
	}
}

// IsChoice implements config.Choice.
func (Entry) IsChoice() {}

// Names lists the stages.
func Names() (names []string) {
	for _, o := range (Entry{}).options() {
		names = append(names, o.name)
	}
	return names
}

func (e Entry) given() []option {
	return slices.DeleteFunc(e.options(), func(o option) bool { return !o.given })
}

// Name is the stage's. The entry has to be resolved.
func (e Entry) Name() string { return e.given()[0].name }

// Config is the stage's settings. The entry has to be resolved.
func (e Entry) Config() stage.Config { return e.given()[0].config }

// Describe is the name, and the variant.
func (e Entry) Describe() string {
	if variant := e.Config().Variant(); variant != nil {
		return fmt.Sprintf("%s (%s)", e.Name(), strings.Join(variant, ", "))
	}
	return e.Name()
}

// List is a gateway's stages, in the order that a request meets them.
type List []Entry

// Resolve checks the stages. Relative paths start at dir.
func (l List) Resolve(dir string, trusted config.Networks) error {
	for i, e := range l {
		var err error
		switch {
		case len(e.given()) != 1:
			err = fmt.Errorf("each entry names one stage (%s), with its settings indented below it", strings.Join(Names(), ", "))
		case l[:i].Has(e.Name()):
			err = fmt.Errorf("%s is listed twice", e.Name())
		case e.Authorize != nil && len(trusted) == 0:
			err = errors.New("authorize could identify nobody: X-Consumer-Email counts only from trusted_proxies, and there are none")
		default:
			err = config.At(e.Name(), e.Config().Resolve(dir))
		}
		if err != nil {
			return config.At(strconv.Itoa(i), err)
		}
	}
	return nil
}

// Has reports whether a stage is listed.
func (l List) Has(name string) bool {
	return slices.ContainsFunc(l, func(e Entry) bool { return e.Name() == name })
}

// Route reports whether the stages can serve requests with no backend of the gateway's own.
func (l List) Route() bool {
	return slices.ContainsFunc(l, func(e Entry) bool { return e.Keys != nil || e.Cache != nil })
}

// Clone makes a copy that shares nothing with l.
func (l List) Clone() (clone List) {
	if len(l) > 0 {
		text, _ := yaml.Marshal(l) // what was read can be written, and read again
		_ = yaml.Unmarshal(text, &clone)
	}
	return clone
}

// SelfContained is Clone with the text of files in place of their paths.
func (l List) SelfContained() List {
	clone := l.Clone()
	for i, e := range clone {
		if a := e.Authorize; a != nil {
			a.Policy, a.Rego = "", l[i].Authorize.Source
		}
	}
	return clone
}

// Private is stage.Config's, for all of them.
func (l List) Private(visit func(value *string, secret bool)) {
	for _, e := range l {
		e.Config().Private(visit)
	}
}
