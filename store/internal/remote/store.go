// Package remote is what the shared stores, Redis and PostgreSQL, have in common. Each
// of them supplies a [Backend], and [Store] makes a store of it.
//
// Start at ledger.go, which turns calls into requests on digests. The rest keeps
// instances agreed on how long entries are retained. Each instance takes out a lease on
// its windows, so that the others retain what it counts (lease.go). A longer window
// first extends the logs that are already stored (lengthen.go).
package remote

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/batch"
	"github.com/rollcap/rollcap/store/internal/digest"
)

// A Backend is a server that instances share. It is safe for concurrent use.
type Backend interface {
	RecordBackend
	// Do performs a request in one step, within the store's timeout. It may keep
	// a request that it abandons with an error, and no part of any other.
	Do(ctx context.Context, request *Request) error
	// Leases first gives each of renew a full LeaseTerm by the server's clock, and
	// then returns the time left on every lease that has any. It is called when a
	// ledger opens and twice a second while one is open, never twice at once.
	Leases(ctx context.Context, renew []Lease) (map[Lease]time.Duration, error)
	// Notes writes those of the notes that have a text, and then returns the stored
	// text of each, or "". It is called with up to a thousand.
	Notes(ctx context.Context, notes []Note) ([]string, error)
	// Extend gives every log the expiry that the extensions ask for. It may take long,
	// but it gives up on a server that does not answer. ctx ends when the store closes.
	// [ErrStillExtending] is no failure.
	Extend(ctx context.Context, extensions Extensions) error
}

// A Store implements [store.Store], [store.Notebook] and [store.RecordKeeper] on a backend.
type Store struct {
	backend Backend
	secret  digest.Secret
	timeout time.Duration
	// lifetime is cancelled when the store is closed.
	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	// Open takes these two steps. Ledgers that open at the same time share each.
	leasing, lengthening *batch.Queue[*ledger]

	// refreshing is locked from reading leases to applying them. It guards leases.
	refreshing sync.Mutex
	leases     map[Lease]time.Duration
	// leasesReadAt is a duration since started.
	leasesReadAt atomic.Int64
	started      time.Time

	mu      sync.Mutex
	ledgers map[*ledger]struct{}
}

// New returns a store, which must be closed.
func New(backend Backend, secret digest.Secret, timeout time.Duration) *Store {
	s := &Store{backend: backend, secret: secret, timeout: timeout, started: time.Now(), ledgers: map[*ledger]struct{}{}}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	s.leasing = s.newOpeningStep(s.takeLeases)
	s.lengthening = s.newOpeningStep(s.lengthen)
	s.background.Go(s.refreshUntilClosed)
	return s
}

// newOpeningStep returns a queue that does a step once for all the ledgers waiting.
func (s *Store) newOpeningStep(step func([]*ledger) error) *batch.Queue[*ledger] {
	return batch.New(batch.Config[*ledger]{
		Timeout: 24 * time.Hour, MaxWeight: math.MaxInt, MaxWaiting: math.MaxInt, // the step bounds its own exchanges
		Flush: func(_ context.Context, jobs []*batch.Job[*ledger]) error {
			ledgers := make([]*ledger, len(jobs))
			for i, job := range jobs {
				ledgers[i] = job.Item
			}
			return step(ledgers)
		},
	})
}

// Open implements [store.Store]. If it lengthens a window, it returns only when
// other instances have had time to learn of that, and the stored logs will last.
func (s *Store) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	l := &ledger{store: s, rules: make([]rule, len(rules))}
	for i, r := range rules {
		l.rules[i].Rule = s.secret.Rule(policy, r.Name)
		l.rules[i].window = r.Window
		l.rules[i].keepsIDs = decision.KeepsIDs(r.Name)
		if banned, ok := decision.KeepsBansOf(r.Name); ok {
			l.rules[i].bansOf = new(s.secret.Rule(policy, banned))
		}
	}
	s.mu.Lock()
	s.ledgers[l] = struct{}{}
	s.mu.Unlock()

	err := s.leasing.Do(ctx, l, 1)
	if err == nil && l.longerThanOthers {
		err = s.sleep(ctx, spreadTime)
	}
	if err == nil {
		err = s.lengthening.Do(ctx, l, 1)
	}
	if s.lifetime.Err() != nil {
		err = store.ErrClosed
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (s *Store) openLedgers() []*ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.ledgers))
}

// sleep returns early, with an error, if ctx ends or the store closes.
func (s *Store) sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.lifetime.Done():
		return store.ErrClosed
	}
}

// Close makes later calls fail. It leaves the backend open.
func (s *Store) Close() {
	s.cancel()
	s.leasing.Close()
	s.lengthening.Close()
	s.background.Wait()
}
