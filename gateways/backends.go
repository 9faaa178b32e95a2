package gateways

import (
	"errors"
	"sync"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/model"
	"gatebench/gateways/nethttp"
	"gatebench/internal/config"
)

// backends makes a gateway's backends: its own at the start, and its stages' whenever they ask.
type backends struct {
	settings model.Settings
	tuning   Tuning

	mutex    sync.Mutex
	count    int
	byOrigin map[flow.Origin]*flow.Backend
}

// own makes a backend with connections and a guard of its own.
func (b *backends) own(url string, timeout time.Duration) (*flow.Backend, error) {
	origin, target, err := locate(url, timeout, false)
	if err != nil {
		return nil, err
	}
	if origin.TLS && b.settings.H2C {
		return nil, errors.New("upstream h2c is cleartext, so it cannot call an https URL")
	}
	backend := b.add(origin)
	backend.Target = target
	return backend, nil
}

// shared gives a backend that shares those with the others of its origin.
func (b *backends) shared(url string, timeout time.Duration, insecure bool) (*flow.Backend, error) {
	origin, target, err := locate(url, timeout, insecure)
	if err != nil {
		return nil, err
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.byOrigin[origin] == nil {
		b.byOrigin[origin] = b.add(origin)
	}
	backend := *b.byOrigin[origin]
	backend.Target = target
	return &backend, nil
}

func locate(url string, timeout time.Duration, insecure bool) (origin flow.Origin, target []byte, err error) {
	location, port, err := config.ParseURL(url)
	if err != nil {
		return origin, nil, err
	}
	if location.User != nil {
		return origin, nil, errors.New("a backend URL cannot hold credentials")
	}
	origin = flow.Origin{Host: location.Hostname(), Port: port, Authority: location.Host, TLS: location.Scheme == "https", Insecure: insecure, Timeout: timeout}
	return origin, []byte(location.RequestURI()), nil
}

func (b *backends) add(origin flow.Origin) *flow.Backend {
	backend, t := &flow.Backend{Origin: origin, Index: b.count}, b.tuning
	if b.count++; origin.TLS {
		backend.Blocking = nethttp.NewClient(backend, b.settings).Do
	}
	switch {
	case t.Breaker != nil:
		backend.Guard = &flow.Guard{Limit: t.BackendLimit, Calls: t.Breaker.Calls, Failures: float64(t.Breaker.Failures), OpenFor: t.Breaker.OpenFor.D()}
	case t.BackendLimit > 0:
		backend.Guard = &flow.Guard{Limit: t.BackendLimit}
	}
	return backend
}
