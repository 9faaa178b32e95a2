package authorize

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/format"
	"golang.org/x/sync/singleflight"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// server is an OPA server. That forgets its policies when it restarts, so those given here are kept to put back.
type server struct {
	client      *http.Client
	base        string
	decision    ast.Ref
	decisionURL string
	counters    *stage.Counters

	changing  sync.Mutex
	modules   modules
	installed atomic.Bool
	restoring singleflight.Group
}

func openServer(address string, decision ast.Ref, given *module, counters *stage.Counters) (*server, error) {
	if _, _, err := config.ParseURL(address); err != nil {
		return nil, err
	}
	base, path, _ := strings.Cut(strings.TrimSuffix(address, "/"), "/v1/data/")
	if path == "" {
		path, _ = decision.Ptr()
	}
	s := &server{client: stage.NewClient(stage.StoreTimeout), base: base, decision: decision, decisionURL: "/v1/data/" + path, counters: counters, modules: modules{}}
	if given != nil {
		given.given, s.modules[given.id] = true, given
	}
	_, _ = s.restore() // if it is down, the first request tries again
	return s, nil
}

type response struct {
	status int
	body   []byte
}

func (s *server) call(method, path string, body []byte) (response, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, s.base+path, bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header["Idempotency-Key"] = nil // lets net/http send it again if a pooled connection has died
	s.counters.RoundTrips.Add(1)
	got, err := s.client.Do(request)
	if err != nil {
		return response{}, err
	}
	defer got.Body.Close()
	text, err := io.ReadAll(got.Body)
	return response{got.StatusCode, text}, err
}

func (r response) failure() error {
	if r.status == http.StatusOK {
		return nil
	}
	return fmt.Errorf("OPA answered %d: %.300s", r.status, r.body)
}

func (s *server) allows(in input) (bool, error) {
	if !s.installed.Load() {
		if _, err := s.restore(); err != nil {
			return false, err
		}
	}
	decision, err := s.ask(in)
	if err == nil && decision == nil {
		var ours bool
		if ours, err = s.restore(); err == nil && ours {
			decision, err = s.ask(in)
		}
	}
	return string(decision) == "true", err
}

// ask gives nil for a decision that is undefined.
func (s *server) ask(in input) (json.RawMessage, error) {
	got, err := s.call(http.MethodPost, s.decisionURL, stage.Encode(struct {
		Input input `json:"input"`
	}{in}))
	if err = config.First(err, got.failure()); err != nil {
		return nil, err
	}
	var answer result[json.RawMessage]
	err = json.Unmarshal(got.body, &answer)
	return answer.Result, err
}

// restore puts back the policies that the server lacks, or all of them the first time. It reports whether there are any.
func (s *server) restore() (bool, error) {
	ours, err, _ := s.restoring.Do("", func() (any, error) {
		s.changing.Lock()
		defer s.changing.Unlock()
		for id, m := range s.modules {
			got, err := s.call(http.MethodGet, policyPath(id), nil)
			if err == nil && (got.status == http.StatusNotFound || !s.installed.Load()) {
				got, err = s.put(m)
			}
			if err = config.First(err, got.failure()); err != nil {
				return false, err
			}
		}
		s.installed.Store(true)
		return len(s.modules) > 0, nil
	})
	return ours.(bool), err
}

func policyPath(id string) string { return "/v1/policies/" + (&url.URL{Path: id}).EscapedPath() }

// put rewrites the older syntax, which a server refuses.
func (s *server) put(m *module) (got response, err error) {
	text := []byte(m.raw)
	if m.older {
		if text, err = format.AstWithOpts(m.Module, format.Opts{RegoVersion: ast.RegoV0CompatV1}); err != nil {
			return got, err
		}
	}
	return s.call(http.MethodPut, policyPath(m.id), text)
}

func (s *server) read(w http.ResponseWriter, r *http.Request) {
	got, err := s.call(http.MethodGet, strings.TrimSuffix(policyPath(r.PathValue("id")), "/"), nil)
	relay(w, got, err)
}

func (s *server) change(w http.ResponseWriter, id string, to *module) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if to == nil {
		got, err := s.call(http.MethodDelete, policyPath(id), nil)
		if relay(w, got, err); err == nil && got.status != http.StatusBadRequest {
			delete(s.modules, id)
		}
		return
	}
	old := s.modules.supersededBy(to, s.decision)
	if old != "" {
		// Decisions are undefined until the new one is in, so they wait in restore, which also undoes a failure.
		if got, err := s.call(http.MethodDelete, policyPath(old), nil); err != nil {
			relay(w, got, err)
			return
		}
	}
	got, err := s.put(to)
	if relay(w, got, err); err == nil && got.status == http.StatusOK {
		delete(s.modules, old)
		s.modules[id] = to
	}
}

func relay(w http.ResponseWriter, got response, err error) {
	if err != nil {
		stage.Respond(w, http.StatusServiceUnavailable, fault{Code: "internal_error", Message: err.Error()})
		return
	}
	w.Header().Set("Content-Type", stage.JSON)
	w.WriteHeader(got.status)
	_, _ = w.Write(got.body)
}
