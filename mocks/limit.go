package mocks

import (
	"cmp"
	"sync"
	"time"

	"gatebench/internal/config"
)

// Limit is a leaky bucket, as Shopify's API has. A call that would overflow it gets 429.
type Limit struct {
	Bucket int `yaml:"bucket"`
	// Rate is the calls that drain in each Per, which is a second unless it is given.
	Rate float64         `yaml:"rate"`
	Per  config.Duration `yaml:"per,omitempty"`
	// RetryAfter, if set, goes with each 429.
	RetryAfter config.Duration `yaml:"retry_after,omitempty"`
}

func (l *Limit) check() error {
	const most = 1_000_000
	if l == nil {
		return nil
	}
	return config.First(config.Between("bucket", l.Bucket, 1, most), config.Between("rate", l.Rate, 0.001, most))
}

// bucket is shared by all loops.
type bucket struct {
	mutex sync.Mutex
	// emptyAt is a loop.Clock time.
	emptyAt             time.Duration
	calls, firstRefused int64
}

func (b *bucket) admit(l *Limit, now time.Duration) bool {
	drip := time.Duration(float64(cmp.Or(l.Per.D(), time.Second)) / l.Rate)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.calls++
	if level := float64(b.emptyAt-now) / float64(drip); level+1 > float64(l.Bucket) {
		b.firstRefused = cmp.Or(b.firstRefused, b.calls)
		return false
	}
	b.emptyAt = max(b.emptyAt, now) + drip
	return true
}
