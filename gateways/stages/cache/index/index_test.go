package index

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"gatebench/internal/servers"
	"gatebench/internal/servers/serverstest"
	"gatebench/internal/testkit"
)

func TestNumbersSortAsTheirTermsDo(t *testing.T) {
	decimal := rapid.StringMatching(`-?[0-9]{1,22}(\.[0-9]{1,4})?(e[-+]?[0-9]{1,2})?`)
	testkit.Property(t, func(t *rapid.T) {
		a, b := decimal.Draw(t, "a"), decimal.Draw(t, "b")
		exactA, _ := new(big.Rat).SetString(a)
		exactB, _ := new(big.Rat).SetString(b)
		termA, _ := encodeNumber(a)
		termB, _ := encodeNumber(b)
		require.Equal(t, exactA.Cmp(exactB), strings.Compare(termA, termB))
	})
}

func FuzzADocumentIsFoundByItsOwnText(f *testing.F) {
	for _, seed := range []string{"Inca Trail", "-1.50e3", "2030-01-05T10:00:00Z", "", "İ\x00*", strings.Repeat("lông text ", 900)} {
		f.Add(seed, 4100)
	}
	f.Fuzz(func(t *testing.T, text string, from int) {
		characters := []rune(text)
		part := string(characters[min(max(from, 0), len(characters)):])
		body, _ := json.Marshal(map[string][]string{"a": {string(characters)}})
		var postings []posting
		for _, term := range termsByPath(Document{"1", body})["a"] {
			postings = append(postings, posting{term, 7})
		}
		var q Query
		require.NoError(t, q.Filter("a", "like", prefix(part, LongestValue)))
		if len(characters) <= LongestValue && q.Filter("a", "", string(characters)) != nil {
			return // too many words
		}
		for _, c := range q.conditions {
			var found slots
			for _, s := range c.spans {
				newColumn(postings).find(s, &found)
			}
			require.True(t, found.has(7), "%q", c.spans)
		}
	})
}

// item is a document that can be searched the slow and obvious way.
type item struct {
	ID    string   `json:"id"`
	Size  *int     `json:"size,omitempty"`
	Words string   `json:"words"`
	Tags  []string `json:"tags"`
}

func TestBothStoresAgreeWithAPlainScan(t *testing.T) {
	embedded, err := OpenEmbedded(t.TempDir())
	require.NoError(t, err)
	defer embedded.Close()
	t.Run("embedded", func(t *testing.T) { agreesWithAPlainScan(t, embedded) })
	t.Run("opensearch", func(t *testing.T) {
		if testing.Short() {
			t.Skip("OpenSearch takes long to start")
		}
		agreesWithAPlainScan(t, NewOpenSearch(serverstest.Start(t, servers.OpenSearch).URL, "test-", new(atomic.Uint64)))
	})
}

var vocabulary = []string{"ash", "birch", "cedar", "elm", "fir", "larch", "oak"}

// churn fills several blocks, and then changes and deletes documents all over them.
func churn(t *testing.T, store Store, c Collection, random *rand.Rand) map[string]item {
	word := func() string { return vocabulary[random.IntN(len(vocabulary))] }
	_, err := store.Loaded(t.Context(), c)
	require.NoError(t, err)
	all := map[string]item{}
	for _, n := range []int{9000, 3000, 3000, 1} {
		var documents []Document
		for range n {
			it := item{ID: fmt.Sprint(random.IntN(20_000)), Words: word() + " " + word(), Tags: []string{word(), word()}[:random.IntN(3)]}
			if random.IntN(5) > 0 {
				it.Size = new(random.IntN(200) - 100)
			}
			body, _ := json.Marshal(it)
			if all[it.ID] = it; random.IntN(5) == 0 {
				body = nil
				delete(all, it.ID)
			}
			documents = append(documents, Document{it.ID, body})
		}
		require.NoError(t, store.Write(t.Context(), c, documents, time.Now()))
	}
	return all
}

func agreesWithAPlainScan(t *testing.T, store Store) {
	c, random := Collection{"Items", "en"}, rand.New(rand.NewPCG(1, 1))
	all := churn(t, store, c, random)
	for range 150 {
		q, want := Query{Skip: []int{0, 0, 20, 5000}[random.IntN(4)], Take: 1 + random.IntN(30)}, slices.Collect(maps.Values(all))
		word, size := vocabulary[random.IntN(len(vocabulary))], random.IntN(200)-100
		for _, filter := range []struct {
			path, operator, value string
			holds                 func(item) bool
		}{
			{"words", "", word, func(it item) bool { return slices.Contains(strings.Fields(it.Words), word) }},
			{"words", "like", "h " + word[:1], func(it item) bool { return strings.Contains(it.Words, "h "+word[:1]) }},
			{"tags", "gte", word, func(it item) bool { return len(it.Tags) > 0 && slices.Max(it.Tags) >= word }},
			{"size", "lt", fmt.Sprint(size), func(it item) bool { return it.Size != nil && *it.Size < size }},
		} {
			if random.IntN(4) == 0 {
				require.NoError(t, q.Filter(filter.path, filter.operator, filter.value))
				want = slices.DeleteFunc(want, func(it item) bool { return !filter.holds(it) })
			}
		}
		byTags, bySize := random.IntN(2) == 0, random.IntN(2) == 0
		if byTags {
			require.NoError(t, q.OrderBy("tags", false))
		}
		if bySize {
			require.NoError(t, q.OrderBy("size", true))
		}
		slices.SortFunc(want, func(a, b item) int { return compareItems(a, b, byTags, bySize) })
		found, err := store.Search(t.Context(), c, q)
		require.NoError(t, err)
		require.Equal(t, len(want), found.Count, "%+v", q)
		var bodies [][]byte
		for _, it := range want[min(q.Skip, len(want)):min(q.Skip+q.Take, len(want))] {
			body, _ := json.Marshal(it)
			bodies = append(bodies, body)
		}
		require.Equal(t, fmt.Sprintf("%s", bodies), fmt.Sprintf("%s", found.Bodies), "%+v", q)
	}

	var keys []string
	for after, more := "", true; more; after = keys[len(keys)-1] {
		some, err := store.Keys(t.Context(), c, after, 3000)
		require.NoError(t, err)
		keys, more = append(keys, some...), len(some) > 0
	}
	require.Equal(t, slices.Sorted(maps.Keys(all)), slices.Sorted(slices.Values(keys)))
}

func compareItems(a, b item, byTags, bySize bool) int {
	lowestTag := func(it item) string { return slices.Min(append([]string{"~"}, it.Tags...)) }
	size := func(it item) int { return *cmp.Or(it.Size, new(-1000)) }
	switch {
	case byTags && lowestTag(a) != lowestTag(b):
		return cmp.Compare(lowestTag(a), lowestTag(b))
	case bySize && size(a) != size(b):
		return size(b) - size(a)
	}
	return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID))
}
