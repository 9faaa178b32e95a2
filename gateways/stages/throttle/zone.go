// Package throttle makes outbound calls wait their turn, by zones as in Cuttle.
package throttle

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gatebench/internal/config"
)

// Config is the zones, and the bounds of those that set none of their own.
type Config struct {
	Zones  []Zone `yaml:"zones,omitempty"`
	Bounds `yaml:",inline"`
}

// Bounds limit how many calls wait for one limiter, and for how long.
type Bounds struct {
	Queue   *int             `yaml:"queue,omitempty"`
	MaxWait *config.Duration `yaml:"max_wait,omitempty"`
}

// Zone is the calls that one rule applies to.
type Zone struct {
	Host    string `yaml:"host"`
	Path    string `yaml:"path,omitempty"`
	LimitBy string `yaml:"limitby,omitempty"`
	Shared  bool   `yaml:"shared,omitempty"`
	Control string `yaml:"control"`
	Rate    int    `yaml:"rate,omitempty"`
	// Per replaces the second or the minute that Control stands for.
	Per config.Duration `yaml:"per,omitempty"`
	// Burst turns the sliding window into a bucket of that size.
	Burst  int `yaml:"burst,omitempty"`
	Bounds `yaml:",inline"`
}

// The controls.
const (
	perSecond = "rps"
	perMinute = "rpm"
	pass      = "noop"
	ban       = "ban"
)

var controls, separators = []string{perSecond, perMinute, pass, ban}, []string{"host", "path"}

// Words implements config.Vocabulary.
func (Zone) Words() map[string][]string {
	return map[string][]string{"control": controls, "limitby": separators}
}

const (
	largest         = 1_000_000
	standardQueue   = 10_000
	standardMaxWait = 2 * time.Minute
)

// Resolve implements stage.Config.
func (c *Config) Resolve(string) error {
	const maxZones = 1000
	if len(c.Zones) == 0 || len(c.Zones) > maxZones {
		return config.Errorf("zones", `there must be from 1 to %d, as in zones: [{host: "*", control: rps, rate: 2}]`, maxZones)
	}
	for i, z := range c.Zones {
		if err := z.check(); err != nil {
			return config.At("zones."+strconv.Itoa(i), err)
		}
	}
	return c.check()
}

func (b Bounds) check() error {
	return config.Between("queue", *cmp.Or(b.Queue, new(0)), 0, largest)
}

func (z Zone) check() error {
	limits := z.Control == perSecond || z.Control == perMinute
	switch {
	case z.Host == "" || strings.ContainsAny(z.Host, "/ "):
		return config.Errorf("host", `expected a host with no scheme or path, such as api.example.com, "*.example.com" or "*"`)
	case z.Path != "" && z.Path[0] != '/' && z.Path[0] != '*':
		return config.Errorf("path", "has to start with /")
	case limits && z.Rate == 0:
		return config.Errorf("rate", "is needed with control %s", z.Control)
	}
	return config.First(
		config.OneOf("control", z.Control, controls...),
		config.OneOf("limitby", cmp.Or(z.LimitBy, "host"), separators...),
		config.Between("rate", z.Rate, 0, largest),
		config.Between("burst", z.Burst, 0, largest),
		z.Bounds.check(),
	)
}

// Table is running zones.
type Table []*zone

// NewTable takes resolved settings.
func NewTable(c Config) (table Table) {
	for _, z := range c.Zones {
		window := cmp.Or(z.Per.D(), time.Second)
		if z.Control == perMinute {
			window = cmp.Or(z.Per.D(), time.Minute)
		}
		host, port := splitPort(z.Host)
		table = append(table, &zone{
			Zone: z, host: hostPattern(host), port: port, path: wildcards(cmp.Or(z.Path, "/"), `([^/]*)`, ""), window: window, limiters: map[string]*limiter{},
			queue:   *cmp.Or(z.Queue, c.Queue, new(standardQueue)),
			maxWait: cmp.Or(z.MaxWait, c.MaxWait, new(config.Duration(max(standardMaxWait, 2*window)))).D(),
		})
	}
	return table
}

var withPort = regexp.MustCompile(`^(\[.*\]|[^:]*):(\d+|\*)$`)

func splitPort(pattern string) (host, port string) {
	if parts := withPort.FindStringSubmatch(pattern); parts != nil {
		pattern, port = parts[1], strings.TrimSuffix(parts[2], "*")
	}
	return strings.Trim(pattern, "[]"), port
}

// hostPattern matches whole names. Only a star at the very end takes in further labels.
func hostPattern(pattern string) *regexp.Regexp {
	end := "$"
	if strings.HasSuffix(pattern, "*") {
		end = ""
	}
	return wildcards(plainHost(pattern), `[^.]+`, end)
}

func wildcards(pattern, star, end string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")), `\*`, star) + end)
}

func plainHost(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// plainPath is the path as a server would resolve it, so that // or /./ is no way round a zone.
func plainPath(decoded string) string {
	cleaned := path.Clean("/" + decoded)
	if strings.HasSuffix(decoded, "/") && cleaned != "/" {
		return cleaned + "/"
	}
	return cleaned
}

// match gives the first zone for a call, or nil, and the name of its limiter there.
func (t Table) match(host, port, decodedPath string) (*zone, string) {
	host, decodedPath = plainHost(host), plainPath(decodedPath)
	for _, z := range t {
		if z.port != "" && z.port != port || !z.host.MatchString(host) {
			continue
		}
		switch stars := z.path.FindStringSubmatch(decodedPath); {
		case stars == nil:
		case z.Shared:
			return z, ""
		case z.LimitBy == "path":
			return z, strings.Join(stars[1:], "/")
		default:
			return z, host
		}
	}
	return nil, ""
}
