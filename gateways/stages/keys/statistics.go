package keys

import (
	"context"
	"strconv"
	"sync"
	"time"

	"gatebench/gateways/stages/stage"
)

// granularities are in seconds.
var granularities = [...]struct {
	name       string
	step, kept int64
}{
	{"second", 1, 3600}, {"minute", 60, 86_400}, {"hour", 3600, 7 * 86_400}, {"day", 86_400, 730 * 86_400},
}

const (
	stepsPerPage = 60
	flushEvery   = time.Second
)

// page is a stretch of one API's or one key's statistics.
type page struct {
	series      table
	granularity int
	start       int64
}

func (p page) expires() int64 {
	g := granularities[p.granularity]
	return p.start + g.step*stepsPerPage + g.kept
}

// cell's outcome is a status or an error's type.
type cell struct {
	epoch        int64
	api, outcome string
}

type count struct {
	page
	cell
	calls int64
}

// call has only names that exist, so that callers cannot make new series.
type call struct {
	api, key, errorType string
	status              int
	epoch               int64
}

// statistics gathers calls, and writes them to the store in the background.
type statistics struct {
	store  store
	outage *stage.Outage
	stop   func()

	gathering, writing sync.Mutex
	gathered           map[call]int64
}

func startStatistics(to store, outage *stage.Outage) *statistics {
	s := &statistics{store: to, outage: outage, gathered: map[call]int64{}}
	ctx, cancel := context.WithCancel(context.Background())
	s.stop = func() {
		cancel()
		s.flush()
	}
	go func() {
		for ticks := time.Tick(flushEvery); ctx.Err() == nil; <-ticks {
			s.flush()
		}
	}()
	return s
}

func (s *statistics) note(c call) {
	s.gathering.Lock()
	s.gathered[c]++
	s.gathering.Unlock()
}

// flush drops what the store does not take: an outage must not fill the memory.
func (s *statistics) flush() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.gathering.Lock()
	gathered := s.gathered
	s.gathered = make(map[call]int64, len(gathered))
	s.gathering.Unlock()
	if len(gathered) == 0 {
		return
	}
	counts, byAPI := make([]count, 0, len(granularities)*(len(gathered)+1)), map[call]int64{}
	for c, calls := range gathered {
		if c.key != "" {
			counts = appendCounts(counts, table{keys.kind, c.key}, c, calls)
		}
		c.key = ""
		byAPI[c] += calls
	}
	for c, calls := range byAPI {
		counts = appendCounts(counts, table{apis.kind, c.api}, c, calls)
	}
	ctx, cancel := context.WithTimeout(context.Background(), stage.StoreTimeout)
	defer cancel()
	s.outage.Note("statistics were lost", s.store.addCounts(ctx, counts))
}

func appendCounts(counts []count, series table, c call, calls int64) []count {
	outcome := c.errorType
	if outcome == "" {
		outcome = strconv.Itoa(c.status)
	}
	for i, g := range granularities {
		counts = append(counts, count{page{series, i, c.epoch - c.epoch%(g.step*stepsPerPage)}, cell{c.epoch - c.epoch%g.step, c.api, outcome}, calls})
	}
	return counts
}

// usage is calls by epoch and outcome.
type usage struct {
	Uncached map[int64]map[string]int64 `json:"uncached"`
	Cached   map[int64]map[string]int64 `json:"cached"`
	Error    map[int64]map[string]int64 `json:"error"`
}

// question asks for the sum of some series, for one API or for all.
type question struct {
	series      []table
	api         string
	granularity int
	from, to    int64
}

func (s *statistics) read(ctx context.Context, q question) (usage, error) {
	s.flush()
	g, now := granularities[q.granularity], time.Now().Unix()
	from, to := max(q.from, now-g.kept), min(q.to, now+g.step)
	var pages []page
	for start := from - from%(g.step*stepsPerPage); start <= to; start += g.step * stepsPerPage {
		for _, series := range q.series {
			pages = append(pages, page{series, q.granularity, start})
		}
	}
	counts, err := s.store.readCounts(ctx, pages)
	u := usage{map[int64]map[string]int64{}, map[int64]map[string]int64{}, map[int64]map[string]int64{}}
	for _, c := range counts {
		if c.epoch+g.step <= from || c.epoch > to || q.api != "" && c.api != q.api {
			continue
		}
		group := u.Error
		if _, notStatus := strconv.Atoi(c.outcome); notStatus == nil {
			group = u.Uncached
		}
		if group[c.epoch] == nil {
			group[c.epoch] = map[string]int64{}
		}
		group[c.epoch][c.outcome] += c.calls
	}
	return u, err
}
