package memory

import (
	"context"
	"sync"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// A Ledger implements [store.Ledger]. It keeps none of its arguments, so a caller
// that knows its type can leave them on the stack.
type Ledger struct {
	store     *Store
	timeline  *timeline
	rules     []ledgerRule
	closeOnce sync.Once
}

type ledgerRule struct {
	table  *table
	window int64
}

// Refund implements [store.Ledger].
func (l *Ledger) Refund(_ context.Context, ticket store.Ticket, logs []store.Log) error {
	return l.edit(logs, func(log window.Log) { log.Refund(ticket.ID, &l.store.budget) })
}

// Reset implements [store.Ledger].
func (l *Ledger) Reset(_ context.Context, logs []store.Log) error {
	return l.edit(logs, func(log window.Log) { log.Clear(&l.store.budget) })
}

// edit takes entries out of several logs in one step.
func (l *Ledger) edit(logs []store.Log, change func(window.Log)) error {
	if l.store.closed.Load() {
		return ErrClosed
	}
	var few [fewSeats]seat
	seats := seatsIn(few[:], len(logs))
	for i := range logs {
		seats[i].place(&l.rules[logs[i].Rule], logs[i].Key, i)
	}
	sortSeats(seats)
	stamp(seats, lock(seats, l.timeline.now()))
	defer unlock(seats)
	for i := range seats {
		seats[i].takeOut(change)
	}
	return nil
}

// Close implements [store.Ledger].
func (l *Ledger) Close() error {
	l.closeOnce.Do(func() {
		l.store.mu.Lock()
		defer l.store.mu.Unlock()
		for _, r := range l.rules {
			c := claim{ledgers: r.table.claims[r.window].ledgers - 1}
			if l.timeline.driver.Load() != undriven { // else nothing is recorded, and no time passes
				c.lapses = l.timeline.now() + r.window
			}
			r.table.claims[r.window] = c
		}
	})
	return nil
}
