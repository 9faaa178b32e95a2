package cache

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"gatebench/gateways/stages/cache/index"
	"gatebench/gateways/stages/stage"
	"gatebench/internal/sieve"
)

// mirror keeps a store like its source. After a collection's first load, only refresh writes to it,
// one batch at a time, so an older fetch can never overwrite a newer one.
type mirror struct {
	settings  *Config
	source    source
	store     index.Store
	journal   *journal
	refreshes *queue[entry]
	// hot stays empty with OpenSearch, which other gateways may write to.
	hot      *recent[entry, []byte]
	counters *stage.Counters
	log      *slog.Logger
	trouble  stage.Outage

	state     sync.RWMutex
	languages []string
	loaded    map[index.Collection]bool
	// wanted tells keepLoaded of a new language. triedLoading is closed after its first attempt.
	wanted, triedLoading chan struct{}
}

// entry is one document in one language. Its key is its id, and any variation after a slash.
type entry struct {
	Resource string `json:"resource"`
	Language string `json:"language"`
	Key      string `json:"key"`
}

func (e entry) collection() index.Collection {
	return index.Collection{Resource: e.Resource, Language: e.Language}
}

func (e entry) name() string { return e.collection().String() + "/" + e.Key }

func keyFor(id, variation string) string { return strings.TrimSuffix(id+"/"+variation, "/") }

// validKey also keeps an event from steering a fetch to another path of the source.
func validKey(key string) bool {
	const longest = 400
	return !strings.Contains("/"+key+"/", "//") && !stage.Climbs(key) && len(key) <= longest && utf8.ValidString(key) && !strings.ContainsFunc(key, unicode.IsControl)
}

func newMirror(c *Config, setting stage.Setting, store index.Store, work *journal) *mirror {
	const longestRetry = 5 * time.Second
	memory := c.memory()
	if c.OpenSearch != "" {
		memory = 0
	}
	m := &mirror{
		settings: c, source: newSource(c, setting.Timeout), store: store, journal: work, hot: newRecent[entry, []byte](memory),
		counters: setting.Counters, log: setting.Log, trouble: stage.Outage{Log: setting.Log},
		languages: []string{sieve.English}, loaded: map[index.Collection]bool{}, wanted: make(chan struct{}, 1), triedLoading: make(chan struct{}),
	}
	m.refreshes = newQueue[entry](work, "refresh", longestRetry, &m.trouble)
	return m
}

// recall finds what an earlier process left, so that it is served whatever state the source is in.
func (m *mirror) recall(ctx context.Context) error {
	names := m.settings.Languages
	if names == nil {
		var err error
		if names, err = m.journal.members(languagesSet); err != nil {
			return err
		}
	}
	for _, name := range names {
		if !slices.Contains(m.languages, name) {
			m.languages = append(m.languages, name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stage.StoreTimeout)
	defer cancel()
	for _, c := range m.collections() {
		m.loaded[c], _ = m.store.Loaded(ctx, c) // keepLoaded asks again, and reports
	}
	m.counters.Loading.Store(slices.ContainsFunc(m.collections(), func(c index.Collection) bool { return !m.loaded[c] }))
	return nil
}

func (m *mirror) collections() (all []index.Collection) {
	for _, name := range m.knownLanguages() {
		for _, resource := range m.settings.Resources {
			all = append(all, index.Collection{Resource: resource, Language: name})
		}
	}
	return all
}

func (m *mirror) isLoaded(c index.Collection) bool {
	m.state.RLock()
	defer m.state.RUnlock()
	return m.loaded[c]
}

// entriesFor lists what an event may have changed. Translations fall back to English, so its changes reach them too.
func (m *mirror) entriesFor(e sieve.Event) (entries []entry, err error) {
	if !slices.Contains(m.settings.Resources, e.Resource) {
		return nil, nil
	}
	names := m.knownLanguages()
	if name := canonical(e.Language); e.Language != "" && name != sieve.English {
		if held, err := m.adopt(name); !held {
			return nil, err
		}
		names = []string{name}
	}
	for _, name := range names {
		entries = append(entries, entry{e.Resource, name, keyFor(string(e.Data.ID), string(e.Data.Variation))})
	}
	return entries, nil
}

func (m *mirror) document(ctx context.Context, e entry) ([]byte, error) {
	body, found, era := m.hot.get(e)
	if found {
		return body, nil
	}
	bodies, err := m.store.Read(ctx, e.collection(), []string{e.Key})
	if err != nil {
		return nil, err
	}
	if bodies[0] != nil {
		m.hot.put(e, bodies[0], len(bodies[0])+len(e.Key), era)
	}
	return bodies[0], nil
}

func (m *mirror) write(ctx context.Context, c index.Collection, documents []index.Document, fetched time.Time) error {
	err := m.store.Write(ctx, c, documents, fetched)
	for _, d := range documents {
		m.hot.remove(entry{c.Resource, c.Language, d.Key})
	}
	return err
}

// refresh fetches entries again. The old copies are served until it succeeds.
func (m *mirror) refresh(ctx context.Context, entries []entry) []error {
	const atOnce = 16
	began, bodies, failures := time.Now(), make([][]byte, len(entries)), make([]error, len(entries))
	var fetching errgroup.Group
	fetching.SetLimit(atOnce)
	held := m.collections()
	for i, e := range entries {
		switch {
		case !slices.Contains(held, e.collection()): // the settings have changed since
			failures[i] = errObsolete
		case !m.isLoaded(e.collection()):
			failures[i] = errNotYet
		default:
			fetching.Go(func() error {
				bodies[i], failures[i] = m.source.document(ctx, e)
				return nil
			})
		}
	}
	_ = fetching.Wait()
	fetched, places := map[index.Collection][]index.Document{}, map[index.Collection][]int{}
	for i, e := range entries {
		if c := e.collection(); failures[i] == nil {
			fetched[c], places[c] = append(fetched[c], index.Document{Key: e.Key, Body: bodies[i]}), append(places[c], i)
		} else if errors.Is(failures[i], errObsolete) {
			failures[i] = nil
		}
	}
	for c, documents := range fetched {
		err := m.write(ctx, c, documents, began)
		for _, i := range places[c] {
			failures[i] = err
		}
	}
	return failures
}

var errObsolete = errors.New("no longer held")
