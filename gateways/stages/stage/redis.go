package stage

import (
	"errors"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

var silenceRedis = sync.OnceFunc(logging.Disable) // it would log every failed dial

// OpenRedis makes a client that connects on demand.
func OpenRedis(url string) (*redis.Client, error) {
	const connections = 64
	silenceRedis()
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errors.New("expected a URL such as redis://127.0.0.1:6379/0") // the library's error repeats the password
	}
	// A command that is sent again could be charged twice.
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	if options.PoolSize == 0 {
		options.PoolSize = connections
	}
	return redis.NewClient(options), nil
}
