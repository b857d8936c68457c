// Package memory is the store that keeps logs in this process: a sharded table
// for each rule, a cap on their size, and the sweeps that reclaim them.
package memory

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"maps"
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
	clock func() time.Time
	// tables is replaced, never changed, so that sweeps read it without mu.
	tables atomic.Pointer[[]*table]

	mu        sync.Mutex
	timelines map[string]*timeline
	closed    bool
	lastRank  uint64
	sweeper   *time.Timer

	_      [64]byte // keeps the writes below off the line that every call reads
	budget window.Budget
	// lastTicket starts at the time, so that it does not repeat after a restart.
	lastTicket atomic.Uint64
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
	s.closed = true
	s.sweeper.Stop()
	for _, t := range s.timelines {
		t.driver.Store(stopped)
	}
}

// Open implements [store.Store].
func (s *Store) Open(_ context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	if s.timelines[policy] == nil {
		s.timelines[policy] = newTimeline(s.clock)
	}
	l := &Ledger{store: s, timeline: s.timelines[policy]}
	for i, r := range rules {
		t := s.tableLocked(policy, r.Name)
		t.claims[r.Window] = claim{ledgers: t.claims[r.Window].ledgers + 1}
		t.updateRetainLocked()
		l.rules = append(l.rules, ledgerRule{table: t, limit: r.Limit, window: r.Window, index: i})
	}
	l.lone = l.rules[0]
	l.byRank = slices.SortedFunc(slices.Values(l.rules), func(a, b ledgerRule) int { return cmp.Compare(a.table.rank, b.table.rank) })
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
		shards:   newShards(s.budget.Max),
		seeds:    [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		rank:     s.lastRank + 1,
		budget:   &s.budget,
		timeline: s.timelines[policy],
		policy:   policy,
		rule:     rule,
		claims:   map[int64]claim{},
	}
	s.lastRank += uint64(len(t.shards))
	tables = append(slices.Clip(tables), t)
	s.tables.Store(&tables)
	return t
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
