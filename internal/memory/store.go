// Package memory is the store that keeps logs in this process: a sharded table
// for each rule, a cap on their size, and the sweeps that reclaim them.
//
// Start at [Ledger.Decide], which locks a call's logs and hands them to package decision.
package memory

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// DefaultCap is the cap, in bytes, of a store whose user sets none.
const DefaultCap = 1 << 30

// A Store implements [store.Store].
type Store struct {
	clock    func() time.Time
	start    time.Time       // of every timeline, so that all have one clock
	seeds    [2]maphash.Seed // of every table, so that a key has one digest in all
	records  records
	digested bool
	done     chan struct{} // closed by Close
	// tables is only added to or replaced, so that sweeps read it without mu.
	tables atomic.Pointer[[]*table]

	mu       sync.Mutex
	policies map[string]*policy
	byName   map[tableName]*table
	// leftOut has the tables that SetRulesInUse left out. Some may since have been opened.
	leftOut []*table
	// splitTables counts the tables that are always split.
	splitTables int
	closed      bool
	lastRank    uint64
	sweeper     *time.Timer

	_     [64]byte // keeps the writes below off the line that every call reads
	space space
	// lastTicket starts at the time, so that it does not repeat after a restart.
	lastTicket  atomic.Uint64
	reclaimFrom atomic.Uint32
}

// New returns a store that holds at most maxBytes. A clock, if given, replaces
// the real one and must not run backwards.
func New(maxBytes int64, clock func() time.Time) *Store {
	return start(&Store{clock: clock}, maxBytes)
}

// start completes a store and starts its sweeps, which read its settings without a lock.
func start(s *Store, maxBytes int64) *Store {
	s.start, s.done = time.Now(), make(chan struct{})
	s.policies, s.byName = map[string]*policy{}, map[tableName]*table{}
	s.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	s.space.max = maxBytes
	s.tables.Store(new([]*table))
	s.lastTicket.Store(uint64(time.Now().UnixNano()))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweeper = sweepLater(weak.Make(s))
	return s
}

// Bytes returns the memory that counts against the cap.
func (s *Store) Bytes() int64 { return s.space.used.Load() }

// MaxBytes returns the cap.
func (s *Store) MaxBytes() int64 { return s.space.max }

// Close stops the sweeps and makes every later call fail.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	close(s.done)
	s.sweeper.Stop()
	for _, p := range s.policies {
		p.timeline.driver.Store(stopped)
	}
}

// Open implements [store.Store].
func (s *Store) Open(_ context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, store.ErrClosed
	}
	p := s.policyLocked(policy)
	l := &Ledger{store: s, timeline: p.timeline}
	for i, r := range rules {
		t := s.tableLocked(p, r)
		t.openWindowLocked(r.Window)
		t.leftOut = false
		l.rules = append(l.rules, ledgerRule{ledger: l, table: t, limit: r.Limit, window: r.Window, index: i})
	}
	s.recountLocked(p)
	l.first = l.rules[0]
	return l, nil
}

// SupportsMode implements [store.ModeSupporter].
func (*Store) SupportsMode(mode store.Mode) bool { return decision.SupportsMode(mode) }

type tableName struct{ policy, rule string }

func (s *Store) tableName(policy, rule string) tableName {
	if s.digested {
		return tableName{rule: rule}
	}
	return tableName{policy, rule}
}

// tableLocked returns the table of one of a policy's rules, which it makes if need be.
func (s *Store) tableLocked(p *policy, rule store.Rule) *table {
	name := s.tableName(p.name, rule.Name)
	if t := s.byName[name]; t != nil {
		p.adoptLocked(t)
		return t
	}
	s.lastRank++
	t := &table{
		seeds:       s.seeds,
		rank:        s.lastRank,
		space:       &s.space,
		timeline:    p.timeline,
		digested:    s.digested,
		alwaysSplit: !rule.OftenUnused && s.splitTables < alwaysSplitTables,
		name:        name,
	}
	t.budget = &window.Budget{Source: tableSpace{t}}
	shardCount := 1
	if t.alwaysSplit {
		s.splitTables++
		shardCount = fullShardCount(s.space.max)
	}
	shards := newShards(shardCount)
	t.shards.Store(&shards)
	p.adoptLocked(t)

	s.byName[name] = t
	tables := append(*s.tables.Load(), t)
	s.tables.Store(&tables)
	return t
}
