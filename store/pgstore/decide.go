package pgstore

import (
	"slices"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// SupportsMode implements [store.ModeSupporter].
func (*Store) SupportsMode(mode store.Mode) bool { return decision.SupportsMode(mode) }

// A checkedLog is a locked log with the window and retention of one check. It
// implements [decision.Log].
type checkedLog struct {
	log            *lockedLog
	window, retain int64
}

func (l checkedLog) Judge(now, limit, cost int64) (room, wait int64) {
	at := l.log.timeAt(now)
	room, wait = window.Judge(&l.log.Log, at, l.window, limit, cost)
	return room, window.Lengthen(wait, at-now)
}

func (l checkedLog) NextFree(now, limit, room int64) int64 {
	at := l.log.timeAt(now)
	return window.Lengthen(window.NextFree(&l.log.Log, at, l.window, limit, room), at-now)
}

func (l checkedLog) UnitsAfter(now, since int64) int64 {
	return window.UnitsAfter(&l.log.Log, max(since, l.log.timeAt(now)-l.window))
}

func (l checkedLog) Newest(now int64) window.Entry {
	return window.Newest(&l.log.Log, l.log.timeAt(now)-l.window)
}

func (l checkedLog) FirstTicket(now int64) (store.Ticket, bool) {
	return window.FirstTicket(l.log.After(l.log.timeAt(now) - l.window))
}

func (l checkedLog) Refund(now int64, ticket store.Ticket) bool {
	if ticket == 0 || !l.log.hasTicket(ticket) {
		return false
	}
	at := l.log.Refund(ticket, l.log.ticketLeaves[ticket])
	l.log.setChanged(l.retain)
	return at > l.log.timeAt(now)-l.window
}

// Append always has space, since a full disk shows only at the commit.
func (l checkedLog) Append(now, cost int64, ticket store.Ticket, _ bool) bool {
	at := l.log.timeAt(now)
	l.log.Trim(at - l.retain)
	l.log.Append(at, cost, ticket)
	l.log.setChanged(l.retain)
	return true
}

func (checkedLog) Undo(int64) {
	panic("rollcap: PostgreSQL: an entry was undone although every log had space")
}

// A dryRunLog records nothing. If the call would change it, it reports the foreign
// lock on its rows.
type dryRunLog struct {
	checkedLog
	blockedBy **foreignLock
}

func (l dryRunLog) Append(int64, int64, store.Ticket, bool) bool {
	if l.log.rowLock != nil {
		*l.blockedBy = l.log.rowLock
	}
	return true
}

func (l dryRunLog) Refund(now int64, ticket store.Ticket) bool {
	return l.log.hasTicket(ticket) && l.Append(now, 0, ticket, false)
}

func (tx *transaction) checkedLogs(r *remote.Request) []checkedLog {
	logs := make([]checkedLog, len(r.Logs))
	for i := range logs {
		log := &r.Logs[i]
		logs[i] = checkedLog{tx.log(log), log.Window, log.Retain}
	}
	return logs
}

// peek judges a request's call without recording it. It reads every page that
// deciding the call will.
func (tx *transaction) peek(r *remote.Request) {
	call := *r.Call
	call.Op = store.Peek
	decision.Decide(&call, tx.checkedLogs(r), tx.now)
}

// decide judges and records a request's call. If that would change a row which someone
// else has locked, it changes nothing and returns a [blockedError].
func (tx *transaction) decide(r *remote.Request) error {
	logs := tx.checkedLogs(r)
	lock := blockingLock(r.Call, logs, tx.now)
	if lock != nil {
		return blockedError{lock}
	}
	decision.Decide(r.Call, logs, tx.now)
	if r.Call.Repeated && r.Call.Op != store.Peek {
		return logs[len(logs)-1].rewrite()
	}
	return nil
}

// rewrite has the commit store a log as it is. A repeat does that with its id, because the
// call that it repeats may have failed while waiting for a synchronous standby, and only a
// commit that writes waits for one.
func (l checkedLog) rewrite() error {
	if l.log.rowLock != nil {
		return blockedError{l.log.rowLock}
	}
	l.log.setChanged(l.retain)
	return nil
}

// blockingLock returns a foreign lock on a log that the call would change, or nil.
func blockingLock(call *store.Call, logs []checkedLog, now int64) (lock *foreignLock) {
	anyLocked := slices.ContainsFunc(logs, func(l checkedLog) bool { return l.log.rowLock != nil })
	if !anyLocked {
		return nil
	}
	dryRun := make([]dryRunLog, len(logs))
	for i, l := range logs {
		dryRun[i] = dryRunLog{l, &lock}
	}
	decision.Decide(call, dryRun, now)
	return lock
}
