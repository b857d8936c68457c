package pgstore

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/batch"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// Options configure a store. The zero value is valid.
type Options struct {
	// Secret keys the digests of keys, so that nobody can test guesses against a
	// copy of the tables. It is empty or at least 16 random bytes, and the same in
	// every instance.
	Secret []byte
	// Timeout bounds each call; one second if zero. It is also how long this
	// instance can delay others if it freezes.
	Timeout time.Duration
	// Logger is told of failures to remove expired rows or end stalled transactions,
	// and of a server with fsync off; slog.Default() if nil.
	Logger *slog.Logger

	// clock, in tests, replaces the server's and stops background sweeps.
	clock func() time.Time
}

// A Store is a [store.Store] in a PostgreSQL database. It is safe for concurrent use.
type Store struct {
	remote  *remote.Store
	backend *backend
	close   func()
}

// Open connects to a postgres:// URL, which takes the settings of libpq and
// pgxpool. It creates the tables if they are missing. The store must be closed.
//
// The error matches [rollcap.ErrUnavailable] if the server cannot be reached or takes
// no writes for now, and not if the URL, the role or the tables are wrong.
func Open(ctx context.Context, url string, options Options) (*Store, error) {
	pool, err := newPool(ctx, url, connectTimeout(options.Timeout))
	if err != nil {
		return nil, err
	}
	s, err := start(ctx, pool, true, options)
	if err != nil {
		pool.Close()
	}
	return s, err
}

// New is [Open] on the application's own pool, which it does not close. It leaves
// no setting or prepared statement on the pool's connections.
func New(ctx context.Context, pool *pgxpool.Pool, options Options) (*Store, error) {
	if pool == nil {
		return nil, fmt.Errorf("%w: the pool is nil", store.ErrInvalid)
	}
	return start(ctx, pool, false, options)
}

func start(ctx context.Context, pool *pgxpool.Pool, ownPool bool, options Options) (*Store, error) {
	secret, err := digest.NewSecret(options.Secret)
	if err != nil {
		return nil, err
	}
	timeout, err := batch.Timeout(options.Timeout)
	if err != nil {
		return nil, err
	}
	db := &database{pool: pool, timeout: timeout}
	// pgx's users choose another mode when something between them and the server keeps no statements.
	db.mayPrepare.Store(ownPool && pool.Config().ConnConfig.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement)
	if err := db.prepare(ctx, secret, options.Logger); err != nil {
		db.close()
		return nil, err
	}
	// Flushes are punctual only on the store's own pool. The application's may have hooks
	// that run past a deadline.
	s := &Store{backend: newBackend(db, options.clock, ownPool)}
	s.remote = remote.New(s.backend, secret, timeout)

	var sweeper sync.WaitGroup
	sweeping, stopSweeping := context.WithCancel(context.Background())
	if options.clock == nil {
		sweeper.Go(func() { db.runSweeper(sweeping, options.Logger) })
	}
	s.close = sync.OnceFunc(func() {
		stopSweeping()
		s.remote.Close()
		s.backend.close()
		sweeper.Wait()
		db.close()
		if ownPool {
			pool.Close()
		}
	})
	return s, nil
}

// Open implements [store.Store].
func (s *Store) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	return s.remote.Open(ctx, policy, rules)
}

// Ping returns nil if the store can judge calls now: the server answers within the
// timeout, takes writes and has the tables.
func (s *Store) Ping(ctx context.Context) error {
	return s.backend.Do(ctx, remote.NewRequest(remote.Peek, &store.Call{Op: store.Peek}))
}

// Close waits for the calls in progress, and makes later ones fail.
func (s *Store) Close() error {
	s.close()
	return nil
}
