package redisstore

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// NewOnClock is New on a test's clock, which turns expiry off. With tinyRuns, a
// log of a few dozen entries is a tree several levels deep.
func NewOnClock(ctx context.Context, client redis.UniversalClient, options Options, clock func() time.Time, tinyRuns bool) (*Store, error) {
	g := usualGeometry
	if tinyRuns {
		g = geometry{short: 3, leaf: 2, fan: 3}
	}
	// With one lane, batches reach a server in the order that they read the clock.
	b, err := newBackend(options, tuning{newScripts(g), 1, func() int64 { return clock().UnixMicro() }, 1 << 46})
	if err != nil {
		return nil, err
	}
	return start(ctx, b, client, options)
}

// Key returns the Redis key of a log.
func (s *Store) Key(policy, rule, key string) string {
	r := s.backend.secret.Rule(policy, rule)
	return s.backend.layout.log(r.Sum(key))
}
