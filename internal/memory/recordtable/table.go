// Package recordtable keeps a store's records in this process. The memory store uses it as
// it is, and the disk store with a file beside it.
package recordtable

import (
	"bytes"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/rollcap/rollcap/store"
)

// A Table has sets of records. The zero Table is empty. It is not safe for concurrent use.
type Table struct {
	sets map[string]*set
	// sweptAt is when every set last lost its expired records.
	sweptAt int64
}

type set struct {
	version uint64
	records map[store.RecordID]store.Record
}

// sweepEvery is a minute.
const sweepEvery = 60_000_000

// Edit makes edits at the given time.
func (t *Table) Edit(edits []store.RecordEdit, now int64) {
	if t.sets == nil {
		t.sets = map[string]*set{}
	}
	for _, edit := range edits {
		s := t.sets[edit.Set]
		if s == nil {
			s = &set{records: map[store.RecordID]store.Record{}}
			t.sets[edit.Set] = s
		}
		s.version = rand.Uint64() | 1
		if edit.Life > 0 {
			s.records[edit.ID] = store.Record{ID: edit.ID, Value: bytes.Clone(edit.Value), At: now, Expires: now + edit.Life}
		} else {
			delete(s.records, edit.ID)
		}
	}
}

// List brings copies of sets up to date. Now and then it also frees what has expired.
func (t *Table) List(copies []*store.RecordSet, now int64) {
	if now-t.sweptAt >= sweepEvery {
		t.sweep(now)
	}
	for _, c := range copies {
		s := t.sets[c.Name]
		switch {
		case s == nil:
			c.Version, c.Records = 0, nil
		case s.version != c.Version:
			c.Version, c.Records = s.version, slices.Collect(s.live(now))
		}
	}
}

// All yields every live record, with the name of its set.
func (t *Table) All(now int64) iter.Seq2[string, store.Record] {
	return func(yield func(string, store.Record) bool) {
		for name, s := range t.sets {
			for r := range s.live(now) {
				if !yield(name, r) {
					return
				}
			}
		}
	}
}

func (s *set) live(now int64) iter.Seq[store.Record] {
	return func(yield func(store.Record) bool) {
		for _, r := range s.records {
			if r.Expires > now && !yield(r) {
				return
			}
		}
	}
}

func (t *Table) sweep(now int64) {
	t.sweptAt = now
	for name, s := range t.sets {
		for id, r := range s.records {
			if r.Expires <= now {
				delete(s.records, id)
			}
		}
		if len(s.records) == 0 {
			delete(t.sets, name)
		}
	}
}
