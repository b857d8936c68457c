package memory

import (
	"context"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// A call keeps up to manyLogs on the stack. Most have few, and clearing only a small array
// saves 7% of an Allow with two rules.
const fewLogs, manyLogs = 2, 16

// Decide implements [store.Ledger].
func (l *Ledger) Decide(_ context.Context, call *store.Call) error {
	var few [fewLogs]lockedLog
	logs := few[:]
	if n := len(call.Checks); n > manyLogs {
		logs = make([]lockedLog, n)
	} else if n > fewLogs {
		var many [manyLogs]lockedLog
		logs = many[:]
	}
	logs = logs[:len(call.Checks)]
	for i := range logs {
		c := &call.Checks[i]
		logs[i].rule = &l.rules[c.Rule]
		logs[i].key = logs[i].rule.table.digestOf(c.Key)
	}
	noSpace, err := l.attempt(call, logs)
	if noSpace != decision.Done {
		return l.makeSpaceAndRetry(call, logs, noSpace)
	}
	return err
}

// attempt locks the logs and decides the call. It returns what [decision.Decide] does.
func (l *Ledger) attempt(call *store.Call, logs []lockedLog) (noSpace int, err error) {
	order := appendLockOrder(make([]uint16, 0, manyLogs), logs)
	now, err := l.lockAtCallTime(call, logs, order)
	if err != nil {
		unlock(logs, order)
		return decision.Done, err
	}
	call.Ticket = 0
	if call.Op == store.Reserve {
		call.Ticket = store.Ticket(l.store.lastTicket.Add(1)) // taken under the locks, tickets rise within each log
	}
	// A peek may bring a time ahead of the policy's.
	noSpace = decision.Decide(call, logs, max(now, call.At))
	unlock(logs, order)

	if call.At != store.Clock && call.At < now {
		countWaitsFrom(call, now-call.At)
	}
	return noSpace, nil
}

// lockAtCallTime locks the logs, even if it fails, and returns the policy's time.
func (l *Ledger) lockAtCallTime(call *store.Call, logs []lockedLog, order []uint16) (now int64, err error) {
	if call.At == store.Clock && l.timeline.driver.Load() == clockDriven {
		return lock(logs, order, l.timeline.readClock()), nil
	}
	// A time that callers drive belongs to all shards, so it is read under the locks.
	lock(logs, order, 0)
	driver, err := l.timeline.accept(call)
	if err != nil {
		return 0, err
	}
	if driver == callerDriven && call.Op != store.Peek {
		now = l.timeline.advance(call.At)
	} else {
		now = l.timeline.now()
	}
	setTime(logs, now)
	return now, nil
}

// countWaitsFrom has a call that brought an earlier time wait from that time.
func countWaitsFrom(call *store.Call, behind int64) {
	for i := range call.Checks {
		v := &call.Checks[i].Verdict
		v.Wait, v.NextFree = window.Lengthen(v.Wait, behind), window.Lengthen(v.NextFree, behind)
	}
}

// makeSpaceAndRetry reclaims expired entries, nearest first, and then the rules that are
// no longer in use, until the call finds its memory.
func (l *Ledger) makeSpaceAndRetry(call *store.Call, logs []lockedLog, noSpace int) (err error) {
	retry := func() (decided bool) {
		noSpace, err = l.attempt(call, logs)
		return noSpace == decision.Done
	}
	logs[noSpace].rule.table.relieve(logs[noSpace].shard)
	decided := retry()
	if !decided {
		l.store.reclaim(retry)
	}
	// The disk store prunes for itself. The last try follows a Prune that found nothing,
	// since another call may have pruned first.
	for pruned := !l.store.digested; pruned && noSpace != decision.Done; {
		_, pruned = l.Prune()
		retry()
	}
	if noSpace != decision.Done {
		return logs[noSpace].rule.table.capError()
	}
	return err
}
