package operator

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

const (
	// longestLife is that of any record, in microseconds. It is more than any window or ban.
	longestLife = int64((rollcap.MaxWindow + 24*time.Hour) / time.Microsecond)
	// loadStep is how many shards one call reads when all may have changed, so that none keeps
	// the store busy for long.
	loadStep = 8
	// maxLockWait bounds the wait behind other readers of a store that hangs.
	maxLockWait = 5 * time.Second
)

var errBusy = fmt.Errorf("%w: earlier reads of the operators' records have not ended in %v", rollcap.ErrUnavailable, maxLockWait)

// A mirror is this instance's copy of a table of records, decoded.
//
// The table is divided among sets, its shards, so that one change has only one shard read again.
// Every change also touches one more set, the head, so that a poll has only that to look at.
type mirror[T any] struct {
	desk *Desk
	// decode fails for a record to pass over.
	decode func(store.Record) (*T, error)
	// changed, if set, is told of each change to the copy. A record that is replaced is in both.
	changed func(gone, come []*T)
	// syncedAt is the desk's elapsed time when the last whole sync began.
	syncedAt atomic.Int64

	// lock guards the rest. It is a channel so that a caller can give up waiting for it.
	lock   chan struct{}
	head   store.RecordSet
	shards []*shard[T]
	// upToDate is set if the last sync succeeded.
	upToDate bool
	// firstExpiry is no later than that of any record.
	firstExpiry int64
}

type shard[T any] struct {
	set store.RecordSet
	// version is that of the items.
	version uint64
	items   map[store.RecordID]item[T]
}

type item[T any] struct {
	at, expires int64
	value       *T
}

func newMirror[T any](d *Desk, name string, shards int, decode func(store.Record) (*T, error), changed func(gone, come []*T)) *mirror[T] {
	m := &mirror[T]{desk: d, decode: decode, changed: changed, lock: make(chan struct{}, 1), head: store.RecordSet{Name: name}}
	for i := range shards {
		m.shards = append(m.shards, &shard[T]{set: store.RecordSet{Name: fmt.Sprint(name, " ", i)}})
	}
	return m
}

func (m *mirror[T]) shardOf(id store.RecordID) *shard[T] { return m.shards[int(id[0])%len(m.shards)] }

// edit returns the edit that puts a record in the table, or with no life deletes it. The same
// call must make the mirror's [mirror.touch].
func (m *mirror[T]) edit(id store.RecordID, value []byte, life int64) store.RecordEdit {
	return store.RecordEdit{Set: m.shardOf(id).set.Name, ID: id, Value: value, Life: life}
}

// touch returns the edit that has every instance look at the shards.
func (m *mirror[T]) touch() store.RecordEdit {
	return store.RecordEdit{Set: m.head.Name, Life: longestLife}
}

func (m *mirror[T]) sync(ctx context.Context) error { return m.read(ctx, func() {}) }

// read brings the copy up to date, and then calls use, which may call get and all.
func (m *mirror[T]) read(ctx context.Context, use func()) error {
	select {
	case m.lock <- struct{}{}:
		defer func() { <-m.lock }()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(maxLockWait):
		return errBusy
	}
	began := m.desk.clock.elapsed()
	err := m.fetch(ctx)
	m.upToDate = err == nil
	m.applyFetched(ctx)
	if err != nil {
		return err
	}
	m.syncedAt.Store(began)
	use()
	return nil
}

// fetch reads the shards that have changed.
func (m *mirror[T]) fetch(ctx context.Context) error {
	head := store.RecordSet{Name: m.head.Name, Version: m.head.Version}
	if err := m.desk.list(ctx, &head); err != nil {
		return err
	}
	if head.Version == m.head.Version {
		return nil
	}
	sets := make([]*store.RecordSet, len(m.shards))
	for i, s := range m.shards {
		sets[i] = &s.set
	}
	step := loadStep
	if m.upToDate {
		step = len(sets)
	}
	for some := range slices.Chunk(sets, step) {
		if err := m.desk.list(ctx, some...); err != nil {
			return err
		}
	}
	m.head.Version = head.Version
	return nil
}

// applyFetched decodes what is new in the shards, and drops what has gone or expired.
func (m *mirror[T]) applyFetched(ctx context.Context) {
	var gone, come []*T
	for _, s := range m.shards {
		if s.version == s.set.Version {
			continue
		}
		items := make(map[store.RecordID]item[T], len(s.set.Records))
		for _, r := range s.set.Records {
			it, known := s.items[r.ID]
			if known && it.at == r.At {
				items[r.ID] = it
				delete(s.items, r.ID)
				continue
			}
			value, err := m.decode(r)
			if err != nil {
				m.desk.report(ctx, "passing over one of the operators' records", err)
				continue
			}
			items[r.ID] = item[T]{r.At, r.Expires, value}
			come = append(come, value)
			m.firstExpiry = min(m.firstExpiry, r.Expires)
		}
		for _, it := range s.items {
			gone = append(gone, it.value)
		}
		s.items, s.version, s.set.Records = items, s.set.Version, nil
	}
	m.tell(gone, come)
	m.tell(m.dropExpired(), nil)
}

func (m *mirror[T]) tell(gone, come []*T) {
	if m.changed != nil && len(gone)+len(come) > 0 {
		m.changed(gone, come)
	}
}

func (m *mirror[T]) dropExpired() (gone []*T) {
	now := m.desk.clock.now()
	if now < m.firstExpiry {
		return nil
	}
	m.firstExpiry = math.MaxInt64
	for _, s := range m.shards {
		for id, it := range s.items {
			if it.expires <= now {
				delete(s.items, id)
				gone = append(gone, it.value)
			} else {
				m.firstExpiry = min(m.firstExpiry, it.expires)
			}
		}
	}
	return gone
}

// get returns nil if there is no such record.
func (m *mirror[T]) get(id store.RecordID) *T { return m.shardOf(id).items[id].value }

func (m *mirror[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, s := range m.shards {
			for _, it := range s.items {
				if !yield(it.value) {
					return
				}
			}
		}
	}
}
