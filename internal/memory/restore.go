package memory

import (
	"math"

	"github.com/rollcap/rollcap/internal/window"
)

// LastTicket returns a ticket no lower than any that the store has issued.
func (s *Store) LastTicket() uint64 { return s.lastTicket.Load() }

// SetLastTicket makes tickets carry on from last. No call may be under way.
func (s *Store) SetLastTicket(last uint64) { s.lastTicket.Store(last) }

// The methods below work on the table of a ledger's first rule.

// Restore puts back an entry that is no older than any in its log. It passes the
// cap if it must: the entry was admitted, and is never forgotten to make room.
func (l *Ledger) Restore(key Digest, e window.Entry) {
	t := l.lone.table
	d := t.scramble(key)
	sh := &t.shards[t.shardIndex(d)]
	sh.mu.Lock()
	defer sh.mu.Unlock()

	uncapped, now := table{budget: &window.Budget{Max: math.MaxInt64 / 2}}, max(sh.now, e.At)
	sh.now = e.At
	uncapped.record(sh, -1, d, e.Units, e.ID, true)
	sh.now = now
	if taken := uncapped.budget.Used(); taken != 0 {
		t.budget.Give(-taken)
	}
	if e.At < sh.earliest.Load() {
		sh.earliest.Store(e.At)
	}
	sh.moves++ // a sweep in progress takes new keys to be recent
}

// Empty reports that the table has no entry. It may be false until the next sweep.
func (l *Ledger) Empty() bool { return l.lone.table.empty() }

// Clear forgets every log.
func (l *Ledger) Clear() {
	t := l.lone.table
	for i := range t.shards {
		sh := &t.shards[i]
		sh.mu.Lock()
		for j := range sh.slots {
			if sh.slots[j].key.hi != 0 {
				sh.vacate(j, t.budget)
			}
		}
		sh.resize(0, t.budget)
		sh.mu.Unlock()
	}
}
