package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// Options configure a store. The zero value is ready to use.
type Options struct {
	// Secret, of at least 16 random bytes, keys the digests of keys. Kept apart
	// from the data, it stops someone with a dump from testing guesses. Every
	// instance needs the same one.
	Secret []byte
	// Timeout bounds each call; 1 s if zero.
	Timeout time.Duration
	// SkipReplicaWait acknowledges a write before the replicas have it, so that a
	// failover can lose it.
	SkipReplicaWait bool
	// ClusterSlots is how many evenly spaced slots of a cluster hold logs, up to
	// 1,024; 24 if zero. Fewer are cheaper to read, and more spread over more
	// shards. Every instance needs the same number.
	ClusterSlots int
	// Volatile accepts a server that may lose counts: one that has no append-only
	// file, may evict keys, or has replicas but no WAIT command.
	Volatile bool
	// Logger is told when a server has lost data; slog.Default() if nil.
	Logger *slog.Logger
}

// A Store is safe for concurrent use, and must be closed after its limiters.
type Store struct {
	backend *backend
	ledgers *remote.Store
	// ownClient is nil if the client is the application's.
	ownClient io.Closer
	stop      context.CancelFunc
	closed    <-chan struct{}
	closing   sync.Once
}

var _ store.Store = (*Store)(nil)

// Open connects to the server, cluster or Sentinels at a URL:
//
//	redis://[user:password@]host[:port][/database]
//	rediss://host?tls_ca=ca.pem
//	redis://host:26379?sentinel=mymaster&addr=other:26379
//
// It fails as [New] does.
func Open(ctx context.Context, url string, options Options) (*Store, error) {
	e, err := parseURL(url, &options)
	if err != nil {
		return nil, err
	}
	b, err := newBackend(options, defaultTuning())
	if err != nil {
		return nil, err
	}
	b.endpoint = e
	client, err := e.connect(ctx, b)
	if err != nil {
		return nil, e.diagnose(ctx, b, err)
	}
	s, err := start(ctx, b, client, options)
	if err != nil {
		client.Close()
		return nil, e.diagnose(ctx, b, err)
	}
	s.ownClient = client
	return s, nil
}

// New returns a store on the application's client, from redis.NewClient,
// redis.NewFailoverClient or redis.NewClusterClient, with any retry settings.
// Closing the store leaves the client open.
//
// It fails with rollcap.ErrInvalid if a server may lose counts (see
// Options.Volatile) or holds a store with another secret or format, or if a cluster
// or failover client has no ReadTimeout. It fails with rollcap.ErrUnavailable only
// if a server is unreachable or cannot serve for now.
//
// A failover client does not reveal its Sentinels, so New takes 4 s to be sure that
// no failover is in progress. [Open] asks them, and need not wait.
func New(ctx context.Context, client redis.UniversalClient, options Options) (*Store, error) {
	if lacksDiscoveryTimeout(client) {
		return nil, fmt.Errorf("%w: the Redis client has no ReadTimeout, so one server that hangs would keep it from finding a new primary: set a positive one, or use redisstore.Open",
			store.ErrInvalid)
	}
	b, err := newBackend(options, defaultTuning())
	if err != nil {
		return nil, err
	}
	return start(ctx, b, client, options)
}

// lacksDiscoveryTimeout reports whether a client has no timeout when it asks a cluster
// or Sentinels for the primaries. The store cannot apply its own to those requests.
func lacksDiscoveryTimeout(client redis.UniversalClient) bool {
	switch c := client.(type) {
	case *redis.ClusterClient:
		return c != nil && c.Options().ReadTimeout <= 0
	case *redis.Client:
		return c != nil && isFailoverClient(c) && c.Options().ReadTimeout <= 0
	}
	return false
}

// start checks the servers, and then returns a store that keeps watching them.
func start(ctx context.Context, b *backend, client redis.UniversalClient, options Options) (*Store, error) {
	if err := b.useClient(client, cmp.Or(options.ClusterSlots, defaultSlots)); err != nil {
		return nil, err
	}
	if err := b.start(ctx); err != nil {
		return nil, err
	}
	watching, stop := context.WithCancel(context.Background())
	go b.watch(watching)
	return &Store{backend: b, ledgers: remote.New(b, b.secret, b.timeout), stop: stop, closed: watching.Done()}, nil
}

// Open implements [store.Store]. Applications call [rollcap.Open].
func (s *Store) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	return s.ledgers.Open(ctx, policy, rules)
}

// Ping returns nil if every primary answers, still passes the checks of [New], and
// can acknowledge an admission.
func (s *Store) Ping(ctx context.Context) error {
	select {
	case <-s.closed:
		return store.ErrClosed
	default:
	}
	return s.backend.withTimeout(ctx, func(ctx context.Context) error {
		nodes, err := s.backend.primaries(ctx)
		if err != nil {
			return err
		}
		return inParallel(len(nodes), func(i int) error { return nodes[i].ping(ctx) })
	})
}

// DataLosses returns how many times the store has found that a server lost data,
// as by a flush, an eviction or a restart. Options.Logger is told of each cause.
func (s *Store) DataLosses() int64 { return s.backend.losses.Load() }

// Close waits for the calls in progress. Later ones fail with [rollcap.ErrClosed].
func (s *Store) Close() (err error) {
	s.closing.Do(func() {
		s.stop()
		s.ledgers.Close()
		s.backend.close()
		if s.ownClient != nil {
			err = s.ownClient.Close()
		}
	})
	return err
}
