package keys

import (
	"context"
	"crypto/sha1"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/redis/go-redis/v9"

	"gatebench/gateways/stages/stage"
)

//go:embed settle.lua
var settleSource string

var settleScript = redis.NewScript(settleSource)

// redisStore shares everything with other gateways. It remembers the APIs and keys that it has seen,
// and has Redis confirm them in the same step that charges a call.
type redisStore struct {
	*redis.Client
	prefix   string
	counters *stage.Counters
	changing sync.Mutex
	apis     *lru.Cache[string, *api]
	keys     *lru.Cache[account, knownKey]
}

type knownKey struct {
	*key
	linked bool
}

func openRedis(url, prefix string, counters *stage.Counters) (*redisStore, error) {
	client, err := stage.OpenRedis(url)
	r := &redisStore{Client: client, prefix: prefix + "keys:1:", counters: counters} // 1 is the layout's version
	r.apis, _ = lru.New[string, *api](maxCallers)
	r.keys, _ = lru.New[account, knownKey](maxCallers)
	return r, err
}

// A table is a hash of its values, and a sorted set for their order.
func (r *redisStore) values(t table) string { return r.prefix + "values:" + t.kind + ":" + t.owner }
func (r *redisStore) order(t table) string  { return r.prefix + "order:" + t.kind + ":" + t.owner }

func (r *redisStore) get(ctx context.Context, t table, name string) ([]byte, error) {
	value, err := r.HGet(ctx, r.values(t), name).Result()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return append([]byte{}, value...), err
}

func (r *redisStore) names(ctx context.Context, t table, within span) ([]string, error) {
	return r.ZRangeArgs(ctx, redis.ZRangeArgs{Key: r.order(t), Start: within.first, Stop: within.last, Rev: within.newestFirst}).Result()
}

func (r *redisStore) change(ctx context.Context, plan func() ([]edit, error)) (err error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	revision := r.prefix + "revision"
	attempt := func(tx *redis.Tx) error {
		position, err := tx.Get(ctx, revision).Float64()
		if err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		edits, err := plan()
		if err != nil {
			return err
		}
		_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			for i, e := range edits {
				if e.value == nil {
					pipe.HDel(ctx, r.values(e.table), e.name)
					pipe.ZRem(ctx, r.order(e.table), e.name)
				} else {
					pipe.HSet(ctx, r.values(e.table), e.name, e.value)
					pipe.ZAddNX(ctx, r.order(e.table), redis.Z{Score: position + float64(i), Member: e.name})
				}
			}
			return pipe.IncrBy(ctx, revision, int64(len(edits))).Err()
		})
		return err
	}
	// It fails in this way only when another gateway's change has got through.
	for err = redis.TxFailedErr; errors.Is(err, redis.TxFailedErr); {
		err = r.Watch(ctx, attempt, revision)
	}
	return err
}

func (r *redisStore) api(name []byte) *api {
	known, _ := r.apis.Get(string(name))
	return known
}

func (r *redisStore) key(name []byte, of *api) (*key, bool) {
	if of == nil {
		return nil, false
	}
	known, _ := r.keys.Get(account{of.name, string(name)})
	return known.key, known.linked
}

// settlement is the script's answer.
type settlement struct {
	Stale, Linked bool
	API, Key      string
	Exceeded      int
	Wait          time.Duration // in milliseconds
	Used          [windows]int
}

func (r *redisStore) settle(c *claim, now time.Time) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stage.StoreTimeout)
	defer cancel()
	apiName, keyName, who := string(c.apiName), string(c.keyName), "address\x00"+c.caller
	var apiDigest, keyDigest string
	if c.api != nil {
		apiDigest = c.api.digest
	}
	if c.key != nil {
		keyDigest, who = c.key.digest, "key\x00"+keyName
	}
	names := []string{r.values(apis), r.values(keys), r.values(table{keyLinks, keyName})}
	for _, w := range windowNames {
		names = append(names, r.prefix+w.unit+":"+apiName+"\x00"+who)
	}
	_, offset := now.Zone()
	r.counters.RoundTrips.Add(1)
	text, err := settleScript.Run(ctx, r, names, apiName, apiDigest, keyName, keyDigest, c.linked, offset*1000, c.limits[day], c.limits[minute], c.limits[second]).Text()
	var s settlement
	if err != nil {
		return false, err
	} else if err := json.Unmarshal([]byte(text), &s); err != nil {
		return false, err
	}
	if s.Stale && (s.API != "" || c.api != nil) {
		r.counters.Misses.Add(1)
		return false, r.learn(apiName, keyName, s)
	}
	r.counters.Hits.Add(1)
	c.charge = charge{wait: s.Wait * time.Millisecond, exceeded: s.Exceeded}
	for i, used := range s.Used {
		c.left[i] = c.limits[i] - used
	}
	return true, nil
}

func (r *redisStore) learn(apiName, keyName string, s settlement) error {
	digest := func(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }
	if known, _ := r.apis.Peek(apiName); s.API == "" {
		r.apis.Remove(apiName)
	} else if known == nil || known.digest != digest(s.API) {
		a, err := load(apiName, []byte(s.API), newAPI)
		if err != nil {
			return err
		}
		a.digest = digest(s.API)
		r.apis.Add(apiName, a)
	}
	if s.Key == "" {
		r.keys.Remove(account{apiName, keyName})
		return nil
	}
	k, err := load(keyName, []byte(s.Key), newKey)
	if err == nil {
		k.digest = digest(s.Key)
		r.keys.Add(account{apiName, keyName}, knownKey{k, s.Linked})
	}
	return err
}

func (r *redisStore) pageName(p page) string {
	return fmt.Sprintf("%sstats:%s:%d:%s:%s", r.prefix, granularities[p.granularity].name, p.start, p.series.kind, p.series.owner)
}

func (r *redisStore) addCounts(ctx context.Context, counts []count) error {
	r.counters.RoundTrips.Add(1)
	_, err := r.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, c := range counts {
			name := r.pageName(c.page)
			pipe.HIncrBy(ctx, name, strconv.FormatInt(c.epoch, 10)+" "+c.outcome+" "+c.api, c.calls)
			pipe.ExpireAt(ctx, name, time.Unix(c.expires(), 0))
		}
		return nil
	})
	return err
}

func (r *redisStore) readCounts(ctx context.Context, pages []page) (counts []count, err error) {
	pipe, read := r.Pipeline(), make([]*redis.MapStringStringCmd, len(pages))
	for i, p := range pages {
		read[i] = pipe.HGetAll(ctx, r.pageName(p))
	}
	_, err = pipe.Exec(ctx)
	for i, p := range pages {
		for field, value := range read[i].Val() {
			if parts := strings.SplitN(field, " ", 3); len(parts) == 3 {
				epoch, _ := strconv.ParseInt(parts[0], 10, 64)
				calls, _ := strconv.ParseInt(value, 10, 64)
				counts = append(counts, count{p, cell{epoch, parts[2], parts[1]}, calls})
			}
		}
	}
	return counts, err
}
