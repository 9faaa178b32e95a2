package cache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"sync"
	"time"

	"gatebench/gateways/flow"
	"gatebench/gateways/stages/cache/index"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
	"gatebench/internal/message"
	"gatebench/internal/sieve"
)

// persistent answers every read from its store. It has no way to reach the source: only its mirror has.
type persistent struct {
	stage.Setting
	*Config
	*mirror
	// searches keeps many at once from taking the CPUs away from reads by id.
	searches chan struct{}
	outage   stage.Outage
	stop     context.CancelFunc
	working  sync.WaitGroup
}

func (c *Config) openPersistent(setting stage.Setting) (stage.Stage, error) {
	const patience, clusterSearches = 5 * time.Second, 64
	dir := cmp.Or(c.Dir, config.Path(setting.Home, "cache-data"))
	work, err := openJournal(dir)
	if err != nil {
		return nil, config.At("dir", err)
	}
	p := &persistent{Setting: setting, Config: c, searches: make(chan struct{}, runtime.NumCPU()), outage: stage.Outage{Log: setting.Log}}
	var store index.Store
	if c.OpenSearch != "" {
		store, p.searches = index.NewOpenSearch(c.OpenSearch, cmp.Or(c.Prefix, "gatebench-"), &setting.Counters.RoundTrips), make(chan struct{}, clusterSearches)
	} else if store, err = index.OpenEmbedded(dir); err != nil {
		return nil, config.At("dir", errors.Join(err, work.Close()))
	}
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	p.mirror = newMirror(c, setting, store, work)
	hooks := webhooks{p.mirror, c.ApplicationKey, newDispatchers(c.Subscribers, p.mirror, setting)}
	if err := config.First(p.recall(ctx), hooks.subscribe()); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	hooks.serve(setting)
	inherited := slices.DeleteFunc(p.collections(), func(c index.Collection) bool { return !p.isLoaded(c) })
	p.working.Go(func() { p.keepLoaded(ctx) })
	p.working.Go(func() { p.keepSwept(ctx, inherited) })
	p.working.Go(func() { p.refreshes.work(ctx, p.refresh) })
	for _, d := range hooks.dispatchers {
		p.working.Go(func() { d.outbox.work(ctx, d.deliver) })
	}
	// A small source is loaded before the first request. A large one, or one that is down, does not hold up the gateway.
	select {
	case <-p.triedLoading:
	case <-time.After(patience):
	}
	return p, nil
}

// lookup is the stage's state in an exchange.
type lookup struct {
	read
	passed, begun bool
	language      string
	body          []byte
	err           error
}

func (l *lookup) Reset() { *l = lookup{} }

var errLoading = errors.New("this resource is still being loaded")

// Next implements flow.Flow.
func (p *persistent) Next(x *flow.Exchange) flow.Step {
	l := flow.State[lookup](x, p.Slot)
	if !l.begun {
		l.begun, l.read = true, readOf(&x.Request, p.Resources)
		if l.passed = l.resource == ""; !l.passed {
			l.language = p.languageFor(x.Request.Header.Get("Accept-Language"))
			if step, done := p.begin(x, l); !done {
				return step
			}
		}
	}
	switch {
	case l.passed:
		return p.Inner.Next(x)
	case errors.Is(l.err, errLoading):
		p.Counters.Misses.Add(1)
		return refuse(x, http.StatusServiceUnavailable, "This resource is still being loaded")
	case l.err != nil:
		p.Counters.Misses.Add(1)
		p.outage.Note("the store is unavailable", l.err)
		return refuse(x, http.StatusServiceUnavailable, "The store is unavailable")
	}
	if p.Counters.Hits.Add(1); l.body == nil {
		return refuse(x, http.StatusNotFound, "Not found")
	}
	x.Reply.Header = message.Add(append(x.Reply.Header, "Vary: Accept-Language\r\n"...), "Content-Language", l.language)
	return x.Answer(http.StatusOK, stage.JSON, l.body)
}

// begin gives a job, unless the answer is at hand. Even the embedded store may have to wait for its disk.
func (p *persistent) begin(x *flow.Exchange, l *lookup) (step flow.Step, done bool) {
	if l.key != "" {
		l.body, done, _ = p.hot.get(entry{l.resource, l.language, l.key})
		return flow.Step{Action: flow.Job, Job: func() { p.find(l) }}, done
	}
	_, query, _ := bytes.Cut(x.Request.Target, []byte("?"))
	q, list, faults := parseSearch(string(query))
	if faults != nil {
		return refuse(x, http.StatusBadRequest, "Invalid request", faults...), false
	}
	address, parameters := p.addressOf(x)
	return flow.Step{Action: flow.Job, Job: func() {
		var found index.Found
		if found, l.err = p.search(l, q); l.err == nil {
			for _, body := range found.Bodies {
				list.Results = append(list.Results, body)
			}
			list.Count = found.Count
			l.body = list.Encode(address, parameters)
		}
	}}, false
}

// addressOf is the request as its sender knows it, for links that can be followed as they are.
func (p *persistent) addressOf(x *flow.Exchange) (string, url.Values) {
	scheme, host, target := []byte("http"), x.Request.Header.Get("Host"), x.Request.Target
	if p.Trusted.Contain(x.Client.Peer()) {
		if forwarded := x.Request.Header.Get("X-Forwarded-Proto"); string(forwarded) == "https" {
			scheme = forwarded
		}
		if forwarded := x.Request.Header.Get("X-Forwarded-Host"); forwarded != nil {
			host = forwarded
		}
	}
	if x.Sent != nil {
		target = x.Sent
	}
	path, query, _ := bytes.Cut(target, []byte("?"))
	parameters, _ := url.ParseQuery(string(query))
	return string(scheme) + "://" + string(host) + string(path), parameters
}

func (p *persistent) find(l *lookup) {
	ctx := context.Background()
	if p.OpenSearch != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, stage.StoreTimeout)
		defer cancel()
	}
	for ; validKey(l.key); l.language = sieve.English {
		e := entry{l.resource, l.language, l.key}
		loaded := p.isLoaded(e.collection()) // first, or a load that ends meanwhile would turn a miss into a 404
		if l.body, l.err = p.document(ctx, e); l.body != nil || l.err != nil {
			return
		}
		if l.language == sieve.English {
			if !loaded {
				l.err = errLoading
			}
			return
		}
	}
}

func (p *persistent) search(l *lookup, q index.Query) (found index.Found, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), p.Timeout)
	defer cancel()
	select {
	case p.searches <- struct{}{}:
		defer func() { <-p.searches }()
	case <-ctx.Done():
		return found, ctx.Err()
	}
	for ; ; l.language = sieve.English {
		found, err = index.Found{}, errLoading
		if c := (index.Collection{Resource: l.resource, Language: l.language}); p.isLoaded(c) {
			found, err = p.store.Search(ctx, c, q)
		}
		if found.Count > 0 || l.language == sieve.English || err != nil && !errors.Is(err, errLoading) {
			return found, err
		}
	}
}

// Close implements stage.Stage.
func (p *persistent) Close() error {
	p.stop()
	p.working.Wait()
	return errors.Join(p.store.Close(), p.journal.Close())
}
