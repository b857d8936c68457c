package memory

import (
	"math"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// LastTicket returns a ticket no lower than any that the store has issued.
func (s *Store) LastTicket() uint64 { return s.lastTicket.Load() }

// SetLastTicket makes tickets carry on from last. No call may be under way.
func (s *Store) SetLastTicket(last uint64) { s.lastTicket.Store(last) }

// A Table is one rule's logs in a store made by [NewDigested].
type Table struct {
	table *table
	store *Store
}

// Table returns a rule's table, as if a ledger with that window had just closed.
func (s *Store) Table(rule string, window int64) Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tableLocked(s.policyLocked(""), store.Rule{Name: rule})
	t.openWindowLocked(window)
	t.closeWindowLocked(window)
	return Table{t, s}
}

// Table returns the table of one of the ledger's rules.
func (l *Ledger) Table(rule int) Table { return Table{l.rules[rule].table, l.store} }

// Retention returns how long the table keeps an entry.
func (t Table) Retention() int64 { return t.table.retention.Load() }

// Dropped reports that [Store.Relax] has dropped the table.
func (t Table) Dropped() bool {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	return t.table.dropped
}

// Clear forgets every log.
func (t Table) Clear() { t.table.clear() }

// Restore puts back an entry that is no older than any in its log. It passes the
// cap if it must: the entry was admitted, and is never forgotten to make room.
func (t Table) Restore(key Digest, e window.Entry) {
	d := t.table.scramble(key)
	sh := t.table.lock(d)
	uncapped, now := window.Budget{Max: math.MaxInt64 / 2}, max(sh.now, e.At)
	sh.now = e.At
	slot, head := sh.find(d)
	sh.append(d, slot, head, e, &uncapped)
	sh.now = now
	if taken := uncapped.Used(); taken != 0 {
		t.table.budget.Give(-taken)
	}
	if e.At < sh.earliest.Load() {
		sh.earliest.Store(e.At)
	}
	sh.moves++ // a sweep in progress takes new keys to be recent
	crowded := t.table.shouldSplit(sh)
	sh.mu.Unlock()
	if crowded {
		t.table.splitIfCrowded(true)
	}
}

// Refund takes the entry with that id out of a log.
func (t Table) Refund(key Digest, id uint64) {
	t.edit(key, func(log window.Log) { log.Refund(id, t.table.budget) })
}

// Reset empties a log.
func (t Table) Reset(key Digest) { t.edit(key, func(log window.Log) { log.Clear(t.table.budget) }) }

func (t Table) edit(key Digest, change func(window.Log)) {
	d := t.table.scramble(key)
	sh := t.table.lock(d)
	defer sh.mu.Unlock()
	sh.takeOut(d, t.table.budget, change)
}

// EndRestore keeps the policies' reserved shares free, however much was restored.
func (s *Store) EndRestore() { s.space.excess.Store(max(s.Bytes()-s.space.common(), 0)) }
