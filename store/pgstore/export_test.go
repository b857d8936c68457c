package pgstore

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap/store/internal/remote"
)

const SweepStep = sweepStep

// WithClock replaces the server's clock, and stops background sweeps.
func (o Options) WithClock(clock func() time.Time) Options {
	o.clock = clock
	return o
}

// OwnPool is Open on a pool that the test can reach.
func OwnPool(ctx context.Context, pool *pgxpool.Pool, options Options) (*Store, error) {
	return start(ctx, pool, true, options)
}

// Sweep takes one step at the given time.
func (s *Store) Sweep(ctx context.Context, now time.Time) (more bool, err error) {
	return s.backend.db.sweep(ctx, strconv.FormatInt(now.UnixMicro(), 10))
}

// SetLockWait has a transaction wait at least this long for a log's lock.
func (s *Store) SetLockWait(least time.Duration) {
	w := s.backend.lockWait
	w.mu.Lock()
	defer w.mu.Unlock()
	w.least = least
}

// Do hands a request to the backend.
func (s *Store) Do(ctx context.Context, request *remote.Request) error {
	return s.backend.Do(ctx, request)
}
