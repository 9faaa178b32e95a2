package keys

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// memoryStore keeps everything in this process, and its tables on disk too if it has a journal.
type memoryStore struct {
	*memoryCounts
	journal *journal
	// changing is held over a whole change. state is held only briefly, and never while the disk is written.
	changing sync.Mutex
	state    sync.RWMutex
	tables   map[table]*entries
	sequence uint64
	apis     map[string]*api
	keys     map[string]*key
}

type entries struct {
	byName  map[string]*entry
	ordered []*entry
}

type entry struct {
	name     string
	value    []byte
	sequence uint64
}

func openMemory(dir string) (m *memoryStore, err error) {
	m = &memoryStore{tables: map[table]*entries{}, apis: map[string]*api{}, keys: map[string]*key{}, memoryCounts: newMemoryCounts()}
	if dir == "" {
		return m, nil
	}
	var saved []edit
	if m.journal, saved, err = openJournal(dir); err != nil {
		return nil, err
	}
	if err := m.apply(saved); err != nil {
		return nil, cmp.Or(err, m.Close())
	}
	return m, nil
}

func (m *memoryStore) find(t table, name string) *entry {
	if all := m.tables[t]; all != nil {
		return all.byName[name]
	}
	return nil
}

func (m *memoryStore) get(_ context.Context, t table, name string) ([]byte, error) {
	m.state.RLock()
	defer m.state.RUnlock()
	if e := m.find(t, name); e != nil {
		return e.value, nil
	}
	return nil, nil
}

func (m *memoryStore) names(_ context.Context, t table, within span) (names []string, err error) {
	m.state.RLock()
	defer m.state.RUnlock()
	ordered := cmp.Or(m.tables[t], new(entries)).ordered
	for i := within.first; i < len(ordered) && (i <= within.last || within.last < 0); i++ {
		if within.newestFirst {
			names = append(names, ordered[len(ordered)-1-i].name)
		} else {
			names = append(names, ordered[i].name)
		}
	}
	return names, nil
}

func (m *memoryStore) change(_ context.Context, plan func() ([]edit, error)) error {
	m.changing.Lock()
	defer m.changing.Unlock()
	edits, err := plan()
	if err == nil && m.journal != nil {
		err = m.journal.write(edits)
	}
	if err != nil {
		return err
	}
	return m.apply(edits)
}

func (m *memoryStore) apply(edits []edit) (err error) {
	m.state.Lock()
	defer m.state.Unlock()
	for _, e := range edits {
		switch m.place(e); {
		case e.table == apis && e.value == nil:
			delete(m.apis, e.name)
		case e.table == keys && e.value == nil:
			delete(m.keys, e.name)
		case e.table == apis:
			m.apis[e.name], err = load(e.name, e.value, newAPI)
		case e.table == keys:
			m.keys[e.name], err = load(e.name, e.value, newKey)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *memoryStore) place(e edit) {
	all := cmp.Or(m.tables[e.table], &entries{byName: map[string]*entry{}})
	switch old := all.byName[e.name]; {
	case old != nil && e.value != nil:
		old.value = e.value
	case old != nil:
		at, _ := slices.BinarySearchFunc(all.ordered, old, func(a, b *entry) int { return cmp.Compare(a.sequence, b.sequence) })
		all.ordered = slices.Delete(all.ordered, at, at+1)
		delete(all.byName, e.name)
	case e.value != nil:
		m.sequence++
		added := &entry{e.name, e.value, m.sequence}
		all.byName[e.name], all.ordered = added, append(all.ordered, added)
	}
	if m.tables[e.table] = all; len(all.ordered) == 0 {
		delete(m.tables, e.table)
	}
}

func (m *memoryStore) api(name []byte) *api {
	m.state.RLock()
	defer m.state.RUnlock()
	return m.apis[string(name)]
}

var keyLinks = links(keys, "", apis).kind

func (m *memoryStore) key(name []byte, of *api) (*key, bool) {
	m.state.RLock()
	defer m.state.RUnlock()
	k := m.keys[string(name)]
	return k, k != nil && of != nil && m.find(table{keyLinks, k.name}, of.name) != nil
}

func (m *memoryStore) Close() error {
	if m.journal == nil {
		return nil
	}
	return m.journal.Close()
}
