package diskstore

import (
	"cmp"
	"errors"
	"syscall"
)

// headroomBytes stay free beside the space for a snapshot. They cover what batches add
// between two checks, and let refunds and resets go on when admissions stop.
const headroomBytes = 512 << 10

var errNoSpaceToCompact = fullError{errors.New("the store needs what is left to compact its files")}

// fileSizes is what the store knows of the size of its files, in bytes. Only upkeep
// changes it, with Store.mu locked.
type fileSizes struct {
	sealed int64 // all the files but the journal in use
	// snapshot is the size of the last snapshot that was written or measured, and
	// filesThen is the size of all the files at that time.
	snapshot, filesThen int64
}

func (s *Store) setSizes(sizes fileSizes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sizes = sizes
}

func (s *Store) fileBytes() int64 {
	if s.journal == nil {
		return s.sizes.sealed
	}
	return s.sizes.sealed + s.journal.Size()
}

// snapshotBound returns the most that a snapshot should take. An entry can be up to half
// as large again there as in memory, or as in a journal.
func (s *Store) snapshotBound() int64 {
	growth := s.fileBytes() - s.sizes.filesThen
	return min(s.tables.Bytes()*3/2, s.sizes.snapshot+growth*3/2)
}

// hasSpaceToCompact reports whether a snapshot would surely fit. A store admits only while
// it would, or it could fill the disk and never free any of it.
func (s *Store) hasSpaceToCompact() bool {
	return s.folder.SnapshotSpace() >= s.snapshotBound()+headroomBytes
}

// nearlyFull reports that the files have grown by a quarter since a snapshot was last
// measured, and that snapshotBound, which is generous, could soon stop admissions.
func (s *Store) nearlyFull() bool {
	grown := s.fileBytes() > s.sizes.filesThen+s.sizes.filesThen/4
	return grown && s.folder.SnapshotSpace() < 2*s.snapshotBound()+headroomBytes
}

// updateFullLocked has the journal claim space for a record of so many bytes, and sets or
// clears s.full. The tables have not changed yet, so a full disk does not fail the store.
func (s *Store) updateFullLocked(bytes int64) error {
	if s.journal == nil {
		s.full = cmp.Or[error](s.full, errNoSpaceToCompact)
		return nil
	}
	err := s.journal.Extend(bytes)
	switch {
	case errors.Is(err, syscall.EFBIG):
		return s.failOn(err) // only this file is too large, and a rebuild starts another
	case isFull(err):
		s.full = classify(err)
	case err != nil:
		return s.failOn(err)
	case !s.hasSpaceToCompact():
		s.full = errNoSpaceToCompact
	default:
		s.full = nil
	}
	return nil
}

// updateFull finds out whether the store is full, and logs a change in that. A store that
// has failed does not count as full.
func (s *Store) updateFull() (full bool) {
	s.mu.Lock()
	err := s.failure()
	if err == nil {
		err = s.updateFullLocked(0)
	}
	cause := s.full
	s.mu.Unlock()
	if err != nil {
		return false
	}
	full = cause != nil
	switch {
	case full && !s.upkeep.wasFull:
		s.logger.Error("rollcap: the disk store is full, and admits nothing until entries expire or space is freed", "error", cause)
	case !full && s.upkeep.wasFull:
		s.logger.Info("rollcap: the disk store has room again")
	}
	s.upkeep.wasFull = full
	return full
}
