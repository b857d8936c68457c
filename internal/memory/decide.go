package memory

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// An effort says how far a call has gone to find memory.
type effort uint8

const (
	firstTry   effort = iota // a crowded table is swept before it grows
	afterSweep               // it grows
	lastTry                  // a shadow that finds no memory goes unrecorded
)

// Decide implements [store.Ledger].
func (l *Ledger) Decide(_ context.Context, call *store.Call) error {
	if l.store.closed.Load() {
		return ErrClosed
	}
	var few [fewSeats]seat
	seats := few[:]
	if len(call.Checks) > fewSeats {
		var many [16]seat
		seats = many[:]
	}
	seats = seatsIn(seats, len(call.Checks))
	for i := range seats {
		c := &call.Checks[i]
		seats[i].place(&l.rules[c.Rule], c.Key, i)
	}
	sortSeats(seats)
	short, err := l.try(call, seats, firstTry)
	if short != nil {
		return l.retry(call, seats, short)
	}
	return err
}

// retry reclaims expired entries, nearest first, until the call finds its memory.
func (l *Ledger) retry(call *store.Call, seats []seat, short *seat) (err error) {
	if t := short.rule.table; t.due(short.shard, t.timeline.now(), urgentRestBytes) {
		t.sweep(short.shard, true)
	}
	if short, err = l.try(call, seats, afterSweep); short == nil {
		return err
	}
	for t, sh := range l.store.dueShards(urgentRestBytes) {
		t.sweep(sh, false)
		if short, err = l.try(call, seats, afterSweep); short == nil {
			return err
		}
	}
	if short, err = l.try(call, seats, lastTry); short == nil {
		return err
	}
	return fmt.Errorf("%w: live entries fill the %d bytes allowed", ErrMemoryCap, l.store.budget.Max)
}

// try decides a call in one atomic step. If a seat is short of memory, it records
// nothing and returns that seat.
func (l *Ledger) try(call *store.Call, seats []seat, effort effort) (short *seat, err error) {
	var now, brought int64
	if call.At == store.Clock && l.timeline.driver.Load() == clockDriven {
		now = lock(seats, l.timeline.readClock())
		stamp(seats, now)
		brought = now
	} else if now, brought, err = l.lockAtCallTime(call, seats); err != nil {
		return nil, err
	}

	admitted := true
	for i := range seats {
		s := &seats[i]
		c := &call.Checks[s.check]
		log, found := s.find()
		if cutoff := now - s.rule.table.retain.Load(); log.Oldest() <= cutoff && found && call.Op != store.Peek {
			log.Trim(cutoff, &l.store.budget)
		}
		c.Room, c.Wait = log.Judge(now, s.rule.window, c.Limit, c.Cost)
		admitted = admitted && (c.Wait == 0 || c.Shadow)
	}
	if admitted && call.Op != store.Peek {
		short = l.record(call, seats, now, effort)
	}
	if call.WantNextFree || now != brought {
		finishVerdicts(call, seats, now, brought)
	}
	unlock(seats)
	return short, nil
}

// lockAtCallTime locks the seats for any call but an ordinary clock-driven one.
// It returns the time to judge at and the time that waits count from.
func (l *Ledger) lockAtCallTime(call *store.Call, seats []seat) (now, brought int64, err error) {
	// A caller-driven time is read under the locks: it belongs to all shards.
	now = lock(seats, 0)
	driver, err := l.timeline.accept(call)
	switch {
	case err != nil:
		unlock(seats)
		return 0, 0, err
	case driver == callerDriven && call.Op != store.Peek:
		now = l.timeline.advance(call.At)
	default:
		now = max(now, l.timeline.now())
	}
	stamp(seats, now)
	if call.At == store.Clock {
		return now, now, nil
	}
	return max(now, call.At), call.At, nil
}

// record appends an admitted call to each log that it fits or, if one is short of
// memory, to none.
func (l *Ledger) record(call *store.Call, seats []seat, now int64, effort effort) (short *seat) {
	var id uint64
	if call.Op == store.Reserve {
		// Taken under the locks, ids rise within each log.
		id = l.store.lastTicket.Add(1)
		call.Ticket = store.Ticket{At: now, ID: id}
	}
	for i := range seats {
		c := &call.Checks[seats[i].check]
		switch {
		case c.Wait != 0, c.Shadow && effort == lastTry:
		case seats[i].record(now, c.Cost, id, effort != firstTry):
			c.Room -= c.Cost
		default:
			l.undo(call, seats[:i], now, id, effort)
			return &seats[i]
		}
	}
	return nil
}

func (l *Ledger) undo(call *store.Call, seats []seat, now int64, id uint64, effort effort) {
	for i := range seats {
		if c := &call.Checks[seats[i].check]; c.Wait == 0 && (!c.Shadow || effort != lastTry) {
			seats[i].takeOut(func(log window.Log) { log.Undo(now, c.Cost, id, &l.store.budget) })
		}
	}
}

// finishVerdicts adds each NextFree, if wanted, and makes all waits count from
// the time that the call brought.
func finishVerdicts(call *store.Call, seats []seat, now, brought int64) {
	late := func(wait int64) int64 {
		if wait == 0 || wait == store.Never {
			return wait
		}
		return wait + now - brought
	}
	for i := range seats {
		s := &seats[i]
		c := &call.Checks[s.check]
		c.Wait = late(c.Wait)
		if call.WantNextFree {
			log, _ := s.find()
			c.NextFree = late(log.NextFree(now, s.rule.window, c.Limit, c.Room))
		}
	}
}
