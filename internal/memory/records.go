package memory

import (
	"context"
	"sync"

	"github.com/rollcap/rollcap/internal/memory/recordtable"
	"github.com/rollcap/rollcap/store"
)

// records do not count against the cap, so that an operator can act on a store that is full.
type records struct {
	mu    sync.Mutex
	table recordtable.Table
}

// EditRecords implements [store.RecordKeeper].
func (s *Store) EditRecords(_ context.Context, edits []store.RecordEdit) (int64, error) {
	return s.useRecords(func(now int64) { s.records.table.Edit(edits, now) })
}

// ListRecords implements [store.RecordKeeper].
func (s *Store) ListRecords(_ context.Context, sets []*store.RecordSet) (int64, error) {
	return s.useRecords(func(now int64) { s.records.table.List(sets, now) })
}

func (s *Store) useRecords(use func(now int64)) (int64, error) {
	select {
	case <-s.done:
		return 0, store.ErrClosed
	default:
	}
	s.records.mu.Lock()
	defer s.records.mu.Unlock()
	now := newTimeline(s.start, s.clock).readClock()
	use(now)
	return now, nil
}
