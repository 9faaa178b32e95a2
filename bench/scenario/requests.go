package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"gatebench/gateways/stages"
	"gatebench/internal/config"
	"gatebench/internal/message"
)

// Target is an entry of load.targets: a file of requests, one request, or the ingest batch.
type Target struct {
	Name   string `yaml:"name,omitempty"`
	Weight *int   `yaml:"weight,omitempty"`
	File   string `yaml:"file,omitempty"`
	Batch  bool   `yaml:"batch,omitempty"`

	Method  string  `yaml:"method,omitempty"`
	URL     string  `yaml:"url,omitempty"`
	Headers Headers `yaml:"headers,omitempty"`
	Body    string  `yaml:"body,omitempty"`
	Expect  Expect  `yaml:"expect,omitempty"`
	Refused Refusal `yaml:"refused,omitempty"`
}

// Refusal replaces a target's Expect for the gateways that have a stage.
type Refusal struct {
	By     string `yaml:"by,omitempty"`
	Expect `yaml:",inline"`
}

func (r Refusal) check() error {
	switch {
	case r.By == "" && r.Status == nil && r.Body == "":
		return nil
	case r.Status == nil:
		return config.Errorf("status", "is needed, as in refused: {by: keys, status: 429}")
	}
	return config.First(config.OneOf("by", r.By, stages.Names()...), r.Expect.check())
}

// ShorthandKey implements config.Shorthand.
func (Target) ShorthandKey() string { return "file" }

// Expect is what makes a reply right.
type Expect struct {
	// Status lists the right statuses; without it, any 2xx is.
	Status []int `yaml:"status,omitempty,flow"`
	// Body is text that the body has to contain.
	Body string `yaml:"body,omitempty"`
}

// ShorthandKey implements config.Shorthand.
func (Expect) ShorthandKey() string { return "status" }

func (e Expect) check() error {
	return checkAmounts("status", e.Status, http.StatusOK, 599)
}

// Request is something for the driver to send to every gateway.
type Request struct {
	// Name is what its figures go under, if it has any of its own.
	Name   string
	Weight int
	Method string
	// Path includes the query. If it is empty, the gateway's own is used.
	Path    string
	Header  message.Header
	Body    []byte
	Expect  Expect
	Refused Refusal
	// Proved requests carry a receipt, and their replies have to prove the route.
	Proved bool
}

const (
	maxRequests = 100_000
	maxWeight   = 1_000_000
	// maxGroups bounds the targets with figures of their own: each costs two histograms in every record.
	maxGroups    = 50
	maxAllBodies = 256 << 20
)

func (s *Scenario) resolveRequests(dir string) error {
	targets := s.Load.Targets
	if len(targets) == 0 && len(s.Backends) == 0 {
		s.Requests = []Request{{Weight: 1, Method: http.MethodGet, Expect: s.Load.Expect}}
		return nil
	}
	if len(targets) == 0 {
		targets = []Target{{Batch: true}}
	}
	bodies := &bodyFiles{byPath: map[string][]byte{}}
	for i := range targets {
		requests, err := s.requestsFor(&targets[i], dir, bodies)
		if len(s.Load.Targets) > 0 {
			err = config.At(item("load.targets", i), err)
		}
		if err != nil {
			return err
		}
		if s.Requests = append(s.Requests, requests...); len(s.Requests) > maxRequests {
			return config.Errorf("load.targets", "there are more than the limit of %d", maxRequests)
		}
	}
	return config.At("load.targets", nameGroups(s.Requests))
}

func (s *Scenario) requestsFor(t *Target, dir string, bodies *bodyFiles) (requests []Request, err error) {
	inline := t.URL != "" || t.Method != "" || t.Body != ""
	switch {
	case t.Batch && len(s.Backends) > 0 && t.File == "" && t.Method == "" && t.Body == "":
		requests, err = s.Batch.requests(dir, s.smallestBodyLimit())
	case t.File != "" && !t.Batch && !inline:
		t.File = config.Path(dir, t.File)
		requests, err = readTargets(t.File, bodies, &s.Secrets)
	case t.URL != "" && !t.Batch && t.File == "":
		requests = []Request{{Method: cmp.Or(t.Method, http.MethodGet), Body: []byte(t.Body)}}
	default:
		err = errors.New("needs a file, a url, or batch: true (which needs backends, and may have a url)")
	}
	if err = config.First(err, config.At("headers", t.Headers.check(&s.Secrets)), config.At("url", s.Secrets.noteURL(t.URL))); err == nil {
		requests, err = t.spread(requests)
	}
	for i := range requests {
		r := &requests[i]
		r.Name, r.Weight = cmp.Or(r.Name, t.Name), cmp.Or(r.Weight, *cmp.Or(t.Weight, new(1)))
		r.Refused = t.Refused
		if r.Expect = t.Expect; r.Expect.Status == nil && r.Expect.Body == "" {
			r.Expect = s.Load.Expect
		}
	}
	return requests, config.First(err,
		config.At("name", checkName(cmp.Or(t.Name, "unnamed"))),
		config.Between("weight", *cmp.Or(t.Weight, new(1)), 1, maxWeight),
		config.At("expect", t.Expect.check()),
		config.At("refused", t.Refused.check()),
	)
}

// spread gives requests the target's URL and headers, once for each number of a range in them.
func (t *Target) spread(templates []Request) (requests []Request, err error) {
	copies, err := config.Spread(t.URL + "\x00" + string(t.Headers.Over(nil)))
	if len(copies)*len(templates) > maxRequests {
		return nil, fmt.Errorf("there are more than the limit of %d", maxRequests)
	}
	for _, text := range copies {
		address, header, _ := strings.Cut(text, "\x00")
		for _, r := range templates {
			if r.Header = slices.Clip(r.Header); t.URL != "" {
				if err := r.aim(r.Method, address); err != nil {
					return nil, err
				}
			}
			r.Header = overlay(message.Header(header), r.Header)
			requests = append(requests, r)
		}
	}
	return requests, err
}

func (s *Scenario) smallestBodyLimit() int {
	limit := maxAllBodies
	for _, g := range s.Gateways {
		limit = min(limit, g.Limits().Body)
	}
	return limit
}

// Over puts these headers, expanded, in place of any with the same names in base.
func (h Headers) Over(base message.Header) (merged message.Header) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		merged = message.Add(merged, name, config.Expand(h[name]))
	}
	return overlay(merged, base)
}

func overlay(own, base message.Header) message.Header {
	if len(own) == 0 {
		return base
	}
	return base.Without(slices.Clip(own), func(name []byte) bool { return own.Get(string(name)) != nil })
}

// aim sets the method and path. A URL's scheme and host are dropped: every request goes to the gateway under test.
func (r *Request) aim(method, address string) error {
	address, _, _ = strings.Cut(config.Expand(address), "#")
	location, err := url.ParseRequestURI(address)
	if !httpguts.ValidHeaderFieldName(method) || method != strings.ToUpper(method) {
		return fmt.Errorf("%q is not a method such as GET", method)
	}
	if err != nil || !strings.HasPrefix(location.RequestURI(), "/") {
		return errors.New("expected a URL such as http://localhost/path, or a path")
	}
	if location.User != nil {
		r.Header = message.Add(r.Header, "Authorization", "Basic "+BasicCredentials(location.User))
	}
	r.Method, r.Path = method, strings.ReplaceAll(location.RequestURI(), " ", "%20")
	return nil
}

// nameGroups names unnamed requests after their method and path, if that makes for a table that can be read.
func nameGroups(requests []Request) error {
	given, all := map[string]bool{}, map[string]bool{}
	standard := func(r Request) string {
		path, _, _ := strings.Cut(r.Path, "?")
		return cmp.Or(r.Name, r.Method+" "+cmp.Or(path, "/ingest"))
	}
	for _, r := range requests {
		if all[standard(r)] = true; r.Name != "" {
			given[r.Name] = true
		}
	}
	if len(given) > maxGroups {
		return fmt.Errorf("there are %d names; the limit is %d", len(given), maxGroups)
	}
	if len(all) > 1 && len(all) <= maxGroups {
		for i, r := range requests {
			requests[i].Name = standard(r)
		}
	}
	return nil
}
