package remote

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/rollcap/rollcap/store"
)

// A RecordBackend is the part of a [Backend] that keeps records. Each method ends
// within the store's timeout, and returns the server's time.
type RecordBackend interface {
	// EditRecords makes the edits, and gives each of their sets the version. The sets are in
	// rising order, so that instances can lock them without a deadlock.
	EditRecords(ctx context.Context, sets []SetEdits, version uint64) (now int64, err error)
	// ListRecords returns a copy of each set whose version is not the given one, and nil
	// for the others. A set that does not exist has the version 0.
	ListRecords(ctx context.Context, sets []SetID, versions []uint64) (changed []*store.RecordSet, now int64, err error)
}

// A SetID is the digest of a set's name.
type SetID uint64

// SetEdits are the edits of one set. Their own Set must not be sent to the server.
type SetEdits struct {
	Set   SetID
	Edits []store.RecordEdit
}

// EditRecords implements [store.RecordKeeper].
func (s *Store) EditRecords(ctx context.Context, edits []store.RecordEdit) (int64, error) {
	if s.lifetime.Err() != nil {
		return 0, store.ErrClosed
	}
	bySet := map[string][]store.RecordEdit{}
	for _, edit := range edits {
		bySet[edit.Set] = append(bySet[edit.Set], edit)
	}
	sets := make([]SetEdits, 0, len(bySet))
	for name, edits := range bySet {
		sets = append(sets, SetEdits{SetID(s.secret.RecordSet(name)), edits})
	}
	slices.SortFunc(sets, func(a, b SetEdits) int { return cmp.Compare(a.Set, b.Set) })
	// A counter would repeat its versions after the server had lost some writes.
	version := rand.Uint64()>>1 | 1
	return s.backend.EditRecords(ctx, sets, version)
}

// ListRecords implements [store.RecordKeeper].
func (s *Store) ListRecords(ctx context.Context, sets []*store.RecordSet) (int64, error) {
	if s.lifetime.Err() != nil {
		return 0, store.ErrClosed
	}
	ids, versions := make([]SetID, len(sets)), make([]uint64, len(sets))
	for i, set := range sets {
		ids[i], versions[i] = SetID(s.secret.RecordSet(set.Name)), set.Version
	}
	changed, now, err := s.backend.ListRecords(ctx, ids, versions)
	if err != nil {
		return 0, err
	}
	for i, stored := range changed {
		if stored != nil {
			sets[i].Version = stored.Version
			sets[i].Records = slices.DeleteFunc(stored.Records, func(r store.Record) bool { return r.Expires <= now })
		}
	}
	return now, nil
}

// RecordSecret implements [store.SharedRecordKeeper].
func (s *Store) RecordSecret() []byte { return s.secret.Bytes() }
