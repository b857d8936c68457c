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
	timeline *timeline
	first    ledgerRule // rules[0], which SpendOne reaches without an index
	rules    []ledgerRule
	// recorded is kept only in a store made by [NewDigested].
	recorded []Recorded

	store     *Store
	closeOnce sync.Once
}

type ledgerRule struct {
	table         *table
	limit, window int64
	ledger        *Ledger
	index         int // in ledger.rules
}

// Refund implements [store.Ledger].
func (l *Ledger) Refund(_ context.Context, ticket store.Ticket, logs []store.Log) error {
	return l.withLocked(logs, func(_ int, log lockedLog) { log.Refund(log.shard.now, ticket) })
}

// RefundEach implements [store.RefundReporter].
func (l *Ledger) RefundEach(_ context.Context, ticket store.Ticket, logs []store.Log) ([]bool, error) {
	refunded := make([]bool, len(logs))
	err := l.withLocked(logs, func(i int, log lockedLog) {
		refunded[i] = log.Refund(log.shard.now, ticket)
	})
	if err != nil {
		return nil, err
	}
	return refunded, nil
}

// Reset implements [store.Ledger].
func (l *Ledger) Reset(_ context.Context, logs []store.Log) error {
	return l.withLocked(logs, func(_ int, log lockedLog) { log.clear() })
}

// StoreClosed implements [store.CloseNotifier].
func (l *Ledger) StoreClosed() <-chan struct{} { return l.store.done }

// Entries implements [store.Ledger].
func (l *Ledger) Entries(_ context.Context, log store.Log) (entries []store.Entry, err error) {
	err = l.withLocked([]store.Log{log}, func(_ int, log lockedLog) {
		now, length := log.shard.now, log.rule.window
		entries = window.List(log.find().After(now-length), now, length)
	})
	return entries, err
}

// withLocked locks several logs, and then visits each with its index. Even a removal brings
// them to the present, so that a call which it overtakes is not recorded at an earlier time.
func (l *Ledger) withLocked(names []store.Log, visit func(int, lockedLog)) error {
	if l.timeline.driver.Load() == stopped {
		return store.ErrClosed
	}
	logs := make([]lockedLog, 0, fewLogs)
	for _, name := range names {
		rule := &l.rules[name.Rule]
		logs = append(logs, lockedLog{rule: rule, key: rule.table.digestOf(name.Key)})
	}
	order := appendLockOrder(make([]uint16, 0, manyLogs), logs)
	lock(logs, order, l.timeline.now())
	for i, log := range logs {
		visit(i, log)
	}
	unlock(logs, order)
	return nil
}

// Close implements [store.Ledger].
func (l *Ledger) Close() error {
	l.closeOnce.Do(func() {
		l.store.mu.Lock()
		defer l.store.mu.Unlock()
		for _, r := range l.rules {
			r.table.closeWindowLocked(r.window)
		}
		l.store.recountLocked(l.first.table.policy.Load())
	})
	return nil
}
