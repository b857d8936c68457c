// Package memory is the store that keeps logs in this process: a sharded table
// for each rule, a cap on their size, and the sweeps that reclaim them.
package memory

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// The root package exports and documents these.
var (
	ErrMemoryCap  = errors.New("rollcap: memory cap reached")
	ErrTimeSource = errors.New("rollcap: wrong source of time")
	ErrClosed     = errors.New("rollcap: closed")
)

// A Store implements [store.Store].
type Store struct {
	closed atomic.Bool
	clock  func() time.Time
	// tables is replaced, never changed, so that sweeps read it without mu.
	tables atomic.Pointer[[]*table]

	mu        sync.Mutex
	timelines map[string]*timeline
	lastRank  uint64
	sweeper   *time.Timer

	_      [64]byte // keeps the writes below off the line that every call reads
	budget window.Budget
	// lastTicket starts at the time, so that it does not repeat after a restart.
	lastTicket atomic.Uint64
}

// A table holds the logs of one rule of one policy.
type table struct {
	shards []shard
	seeds  [2]maphash.Seed
	// retain is how long entries are kept: the longest window in claims.
	retain atomic.Int64
	// rank plus a shard's index gives the order in which shards are locked.
	rank     uint64
	budget   *window.Budget
	timeline *timeline

	policy, rule string
	claims       map[int64]claim // by window; guarded by Store.mu
}

// A claim keeps a table's entries for one window: while any ledger uses that
// window, and for one window more, in case it comes back.
type claim struct {
	ledgers int
	lapses  int64
}

// New returns a store that holds at most maxBytes. A clock, if given, replaces
// the real one and must not run backwards.
func New(maxBytes int64, clock func() time.Time) *Store {
	s := &Store{clock: clock, timelines: map[string]*timeline{}}
	s.budget.Max = maxBytes
	s.tables.Store(new([]*table))
	s.lastTicket.Store(uint64(time.Now().UnixNano()))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweeper = sweepLater(weak.Make(s))
	return s
}

// Bytes returns the memory that counts against the cap.
func (s *Store) Bytes() int64 { return s.budget.Used() }

// MaxBytes returns the cap.
func (s *Store) MaxBytes() int64 { return s.budget.Max }

// Close stops the sweeps and makes every later call fail.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed.Store(true)
	s.sweeper.Stop()
}

// Open implements [store.Store].
func (s *Store) Open(_ context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Load() {
		return nil, ErrClosed
	}
	if s.timelines[policy] == nil {
		s.timelines[policy] = newTimeline(s.clock)
	}
	l := &Ledger{store: s, timeline: s.timelines[policy]}
	for _, r := range rules {
		t := s.tableLocked(policy, r.Name)
		t.claims[r.Window] = claim{ledgers: t.claims[r.Window].ledgers + 1}
		t.updateRetainLocked()
		l.rules = append(l.rules, ledgerRule{table: t, window: r.Window})
	}
	return l, nil
}

func (s *Store) tableLocked(policy, rule string) *table {
	tables := *s.tables.Load()
	for _, t := range tables {
		if t.policy == policy && t.rule == rule {
			return t
		}
	}
	t := &table{
		shards:   make([]shard, shardsFor(s.budget.Max)),
		seeds:    [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		rank:     s.lastRank + 1,
		budget:   &s.budget,
		timeline: s.timelines[policy],
		policy:   policy,
		rule:     rule,
		claims:   map[int64]claim{},
	}
	for i := range t.shards {
		t.shards[i].earliest.Store(noEntry)
		t.shards[i].sweptAt.Store(longAgo)
	}
	s.lastRank += uint64(len(t.shards))
	tables = append(slices.Clip(tables), t)
	s.tables.Store(&tables)
	return t
}

// shardsFor returns a power of two that keeps each shard small enough to be
// resized under its lock, even when one rule has all the memory.
func shardsFor(maxBytes int64) int {
	const shardBytes, fewest, most = 4 << 20, 16, 1 << 14
	return 1 << bits.Len64(uint64(min(max(maxBytes/shardBytes, fewest), most)-1))
}

// updateRetainLocked drops the claims that have lapsed and honours the rest.
func (t *table) updateRetainLocked() {
	now := t.timeline.now()
	maps.DeleteFunc(t.claims, func(_ int64, c claim) bool { return c.ledgers == 0 && c.lapses <= now })
	if len(t.claims) > 0 {
		t.retain.Store(slices.Max(slices.Collect(maps.Keys(t.claims))))
	}
}

// dropUnusedLocked forgets the tables that have no claim and no entry.
func (s *Store) dropUnusedLocked() {
	tables := *s.tables.Load()
	for _, t := range tables {
		if len(t.claims) > 1 || t.claims[t.retain.Load()].ledgers == 0 {
			t.updateRetainLocked()
		}
	}
	if !slices.ContainsFunc(tables, (*table).unusedLocked) {
		return
	}
	kept := slices.DeleteFunc(slices.Clone(tables), (*table).unusedLocked)
	s.tables.Store(&kept)
	clear(s.timelines)
	for _, t := range kept {
		s.timelines[t.policy] = t.timeline
	}
}

func (t *table) unusedLocked() bool {
	if len(t.claims) > 0 {
		return false
	}
	for i := range t.shards {
		if t.shards[i].earliest.Load() != noEntry {
			return false
		}
	}
	return true
}
