package authorize

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/redis/go-redis/v9"

	"gatebench/gateways/stages/stage"
)

// memoryCache holds the most recent users.
type memoryCache struct {
	ttl      time.Duration
	mutex    sync.Mutex
	users    *simplelru.LRU[string, expiring]
	revision int
}

type expiring struct {
	roles []string
	until time.Time
}

func newMemoryCache(ttl time.Duration) *memoryCache {
	const maxUsers = 100_000
	users, _ := simplelru.NewLRU[string, expiring](maxUsers, nil)
	return &memoryCache{ttl: ttl, users: users}
}

func (m *memoryCache) look(user string) ([]string, bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	entry, found := m.users.Get(user)
	return entry.roles, found && time.Until(entry.until) > 0
}

func (m *memoryCache) get(_ context.Context, user string) (seen cached, err error) {
	seen.roles, seen.found = m.look(user)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	seen.revision = strconv.Itoa(m.revision)
	return seen, nil
}

func (m *memoryCache) put(_ context.Context, user string, roles []string, revision string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if revision == strconv.Itoa(m.revision) {
		m.users.Add(user, expiring{roles, time.Now().Add(m.ttl)})
	}
	return nil
}

func (m *memoryCache) revoke(_ context.Context, user string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.users.Remove(user)
	m.revision++
	return nil
}

func (*memoryCache) Close() error { return nil }

// redisCache keeps each user's roles under the user's own name, as the Kong plugin does.
type redisCache struct {
	*redis.Client
	prefix   string
	ttl      time.Duration
	counters *stage.Counters
}

type storedRoles struct {
	Email string   `json:"email"`
	Roles []string `json:"roles"`
}

// reserved starts gatebench's own names in Redis, which no identity may stand for.
const reserved = "gatebench:"

var errInvalidData = errors.New("a cached value has no roles")

func (r *redisCache) revisionName() string { return r.prefix + reserved + "roles:revision" }

func (r *redisCache) get(ctx context.Context, user string) (seen cached, err error) {
	if strings.HasPrefix(user, reserved) {
		return cached{found: true}, nil
	}
	r.counters.RoundTrips.Add(1)
	values, err := r.MGet(ctx, r.prefix+user, r.revisionName()).Result()
	if err != nil {
		return seen, err
	}
	seen.revision, _ = values[1].(string)
	text, found := values[0].(string)
	var stored storedRoles
	if found && (json.Unmarshal([]byte(text), &stored) != nil || stored.Roles == nil) {
		return seen, errInvalidData
	}
	seen.roles, seen.found = stored.Roles, found
	return seen, nil
}

// NX, so that a caller cannot overwrite something else of that name.
var putUnlessRevoked = redis.NewScript(`
if (redis.call('GET', KEYS[2]) or '') == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2], 'NX', 'PX', ARGV[3]) end
return 0`)

func (r *redisCache) put(ctx context.Context, user string, roles []string, revision string) error {
	r.counters.RoundTrips.Add(1)
	value := stage.Encode(storedRoles{user, append([]string{}, roles...)})
	return putUnlessRevoked.Run(ctx, r, []string{r.prefix + user, r.revisionName()}, revision, value, max(r.ttl.Milliseconds(), 1)).Err()
}

func (r *redisCache) revoke(ctx context.Context, user string) error {
	if strings.HasPrefix(user, reserved) {
		return nil
	}
	_, err := r.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.Incr(ctx, r.revisionName())
		return pipe.Del(ctx, r.prefix+user).Err()
	})
	return err
}
