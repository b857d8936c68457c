package rollcap

import (
	"context"

	"github.com/rollcap/rollcap/store"
)

// EditRecords implements [store.RecordKeeper], for the server.
func (s *MemoryStore) EditRecords(ctx context.Context, edits []store.RecordEdit) (int64, error) {
	return s.store.EditRecords(ctx, edits)
}

// ListRecords implements [store.RecordKeeper], for the server.
func (s *MemoryStore) ListRecords(ctx context.Context, sets []*store.RecordSet) (int64, error) {
	return s.store.ListRecords(ctx, sets)
}
