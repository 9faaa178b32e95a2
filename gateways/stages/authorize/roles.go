package authorize

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/singleflight"

	"gatebench/gateways/stages/stage"
	"gatebench/internal/config"
)

// roleStore is where roles really are. An unknown user has none.
type roleStore interface {
	roles(ctx context.Context, user string) ([]string, error)
	Close()
}

// cached is the outcome of a look in a cache. revision changes with every revocation.
type cached struct {
	roles    []string
	found    bool
	revision string
}

type roleCache interface {
	get(ctx context.Context, user string) (cached, error)
	// put does nothing if there has been a revocation since the miss.
	put(ctx context.Context, user string, roles []string, revision string) error
	revoke(ctx context.Context, user string) error
	Close() error
}

// directory finds users' roles.
type directory struct {
	store roleStore
	cache roleCache
	// local is the cache, if it is in this process. waits is set if a miss has to wait for a server.
	local    *memoryCache
	waits    bool
	ttl      time.Duration
	misses   singleflight.Group
	counters *stage.Counters
	outage   *stage.Outage
}

type listedUsers map[string][]string

func (u listedUsers) roles(_ context.Context, user string) ([]string, error) { return u[user], nil }
func (listedUsers) Close()                                                   {}

func (c *Config) openRoles(counters *stage.Counters, outage *stage.Outage) (d *directory, err error) {
	d = &directory{waits: c.Postgres != "" || c.Redis != "", ttl: c.TTL.D(), counters: counters, outage: outage}
	users, _ := c.EachUser()
	if d.store = listedUsers(users); c.Postgres != "" {
		if d.store, err = openPostgres(c.Postgres, counters); err != nil {
			return nil, config.At("postgres", err)
		}
	}
	if c.Redis == "" {
		d.local = newMemoryCache(d.ttl)
		d.cache = d.local
		return d, nil
	}
	client, err := stage.OpenRedis(c.Redis)
	if d.cache = (&redisCache{client, c.Prefix, d.ttl, counters}); err != nil {
		d.store.Close()
	}
	return d, config.At("redis", err)
}

// atHand gives roles that need no wait.
func (d *directory) atHand(user string) ([]string, bool) {
	if d.local == nil {
		return nil, false
	}
	roles, found := d.local.look(user)
	if found {
		d.counters.Hits.Add(1)
	}
	return roles, found
}

// find asks the cache and then the store. A cache that is down only makes it slower.
func (d *directory) find(user string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stage.StoreTimeout/4)
	defer cancel()
	seen, cacheErr := d.cache.get(ctx, user)
	if errors.Is(cacheErr, errInvalidData) {
		return nil, cacheErr
	}
	if d.outage.Note("the role cache is unavailable", cacheErr); seen.found {
		d.counters.Hits.Add(1)
		return seen.roles, nil
	}
	d.counters.Misses.Add(1)
	roles, err, _ := d.misses.Do(seen.revision+" "+user, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), stage.StoreTimeout)
		defer cancel()
		roles, err := d.store.roles(ctx, user)
		if err == nil && cacheErr == nil && d.ttl > 0 {
			d.outage.Note("the role cache is unavailable", d.cache.put(ctx, user, roles, seen.revision))
		}
		return roles, err
	})
	return roles.([]string), err
}
