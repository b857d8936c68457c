package diskstore

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/rollcap/rollcap/internal/memory/recordtable"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/diskstore/internal/journal"
)

// A recordKeeper has the store's records in memory, and their edits in a file of their own.
// The table's sets are named by their digests.
type recordKeeper struct {
	// lock guards the rest. It is a channel so that a caller can give up waiting for it, as when a write hangs.
	lock  chan struct{}
	table recordtable.Table
	// file is nil until the first edit, and after one that failed.
	file *journal.Writer
	// rewriteAt is the size at which the file is replaced by one with only the live records.
	rewriteAt int64
	closed    bool
}

func (k *recordKeeper) unlock() { <-k.lock }

// EditRecords implements store.RecordKeeper, for the server. It syncs even with Options.NoSync.
func (s *Store) EditRecords(ctx context.Context, edits []store.RecordEdit) (int64, error) {
	if err := s.lockRecords(ctx); err != nil {
		return 0, err
	}
	digested := make([]store.RecordEdit, len(edits))
	for i, edit := range edits {
		digested[i] = edit
		digested[i].Set = s.recordSetName(edit.Set)
	}
	now := s.clock.now()
	done := make(chan error, 1)
	go func() {
		defer s.records.unlock()
		done <- classify(s.commitRecords(digested, now))
	}()
	bounded, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	select {
	case err := <-done:
		return now, err
	case <-bounded.Done():
		return 0, s.recordsTimeout(ctx)
	}
}

// ListRecords implements store.RecordKeeper, for the server.
func (s *Store) ListRecords(ctx context.Context, sets []*store.RecordSet) (int64, error) {
	if err := s.lockRecords(ctx); err != nil {
		return 0, err
	}
	defer s.records.unlock()
	now := s.clock.now()
	for _, set := range sets {
		digested := store.RecordSet{Name: s.recordSetName(set.Name), Version: set.Version, Records: set.Records}
		s.records.table.List([]*store.RecordSet{&digested}, now)
		set.Version, set.Records = digested.Version, digested.Records
	}
	return now, nil
}

func (s *Store) recordSetName(name string) string {
	return string(binary.BigEndian.AppendUint64(nil, s.secret.RecordSet(name)))
}

func (s *Store) lockRecords(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	select {
	case s.records.lock <- struct{}{}:
	case <-bounded.Done():
		return s.recordsTimeout(ctx)
	}
	if s.records.closed {
		s.records.unlock()
		return store.ErrClosed
	}
	return nil
}

func (s *Store) recordsTimeout(caller context.Context) error {
	if caller.Err() != nil {
		return caller.Err()
	}
	return fmt.Errorf("%w: the disk took over %v to write records", store.ErrUnavailable, s.timeout)
}

// commitRecords puts edits on disk, and then in the table.
func (s *Store) commitRecords(edits []store.RecordEdit, now int64) error {
	k := &s.records
	if k.file == nil || k.file.Size() >= k.rewriteAt {
		if err := s.rewriteRecords(now); err != nil {
			return err
		}
	}
	if err := k.file.CommitPayload(encodeRecordEdits(edits, now), s.stamp()); err != nil {
		_ = s.closeRecordFile() // err is the cause
		return err
	}
	k.table.Edit(edits, now)
	return nil
}

func (s *Store) rewriteRecords(now int64) (err error) {
	const leastGrowth = 1 << 20
	k := &s.records
	_ = s.closeRecordFile() // the table has all that the file does
	var payloads [][]byte
	for set, r := range k.table.All(now) {
		payloads = append(payloads, encodeRecordEdits([]store.RecordEdit{{Set: set, ID: r.ID, Value: r.Value, Life: r.Expires - r.At}}, r.At))
	}
	k.file, err = s.folder.ReplaceRecordFile(payloads, s.stamp())
	if err != nil {
		return err
	}
	k.rewriteAt = 2*k.file.Size() + leastGrowth
	return nil
}

// loadRecords fills the table from the file.
func (s *Store) loadRecords() error {
	s.records.lock = make(chan struct{}, 1)
	last, err := s.folder.ReadRecordFile(func(payload []byte) bool {
		edits, at, ok := decodeRecordEdits(payload)
		s.records.table.Edit(edits, at)
		return ok
	})
	s.clock.advance(last.Now) // a crash can leave records that are later than the journals' last stamp
	return err
}

func (s *Store) closeRecords() error {
	s.records.lock <- struct{}{}
	defer s.records.unlock()
	s.records.closed = true
	return s.closeRecordFile()
}

func (s *Store) closeRecordFile() error {
	file := s.records.file
	if file == nil {
		return nil
	}
	s.records.file = nil
	return file.Close(s.stamp())
}
