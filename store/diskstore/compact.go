package diskstore

import (
	"time"

	"github.com/rollcap/rollcap/store/diskstore/internal/journal"
)

const (
	// slackBytes spares a small store from compacting all the time.
	slackBytes = 1 << 20
	// maxJournals bounds the files that restarts leave.
	maxJournals = 16
	// compactEvery bounds how long an expired entry stays on disk.
	compactEvery = 24 * time.Hour
)

// compactIfDue reclaims space in a store that is not full.
func (s *Store) compactIfDue() error {
	if err := s.manifest.shortenRetentions(); err != nil {
		return err
	}
	switch {
	case s.compactionDue():
		return s.compact()
	case s.nearlyFull():
		return s.freeWaste()
	default:
		return nil
	}
}

// compactionDue compares the files with the tables. A snapshot is seldom larger than the
// tables, so about a third or more of files this large is waste, whatever the windows
// are, and the work stays in proportion to the traffic.
func (s *Store) compactionDue() bool {
	return s.fileBytes() > s.tables.Bytes()*3/2+slackBytes ||
		s.tooManyJournals() ||
		s.clock.now()-s.upkeep.compactedAt >= compactEvery.Microseconds()
}

func (s *Store) tooManyJournals() bool {
	m := s.manifest.files()
	return m.Last-m.First >= maxJournals
}

// compact replaces the files with a snapshot and a new journal, while calls go on.
//
// A time divides the two: the snapshot has the entries up to it, and the journal
// all later ones. A refund or a reset in the journal may already show in the
// snapshot, which is harmless, as doing either twice changes nothing.
func (s *Store) compact() error {
	boundary, err := s.rotateJournal()
	if err != nil {
		return err
	}
	number := s.manifest.files().Last
	entries := s.entriesThrough(boundary)
	size, err := s.folder.WriteSnapshot(number, s.stamp(), func(add func(journal.Change) error) error {
		if err := entries(add); err != nil {
			return err
		}
		// A refund or a reset that the snapshot shows must reach the disk before it does.
		return s.sync()
	})
	if err != nil {
		return err
	}
	return s.switchToSnapshot(number, size)
}

// compactWithoutJournal is compact for a store that has no journal, so that nothing
// changes meanwhile. It takes the least space that it can.
func (s *Store) compactWithoutJournal() error {
	number := s.manifest.files().Last + 1
	size, err := s.folder.WriteSnapshot(number, s.stamp(), s.entriesThrough(s.newest))
	if err != nil {
		return err
	}
	next, err := s.folder.CreateJournal(number, s.stamp())
	if err != nil {
		return err
	}
	if err := s.switchToSnapshot(number, size); err != nil {
		_ = next.Close(s.stamp()) // it is empty
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal = next
	return nil
}

// entriesThrough lists the live entries that were made at or before a time.
func (s *Store) entriesThrough(at int64) journal.Source {
	return func(add func(journal.Change) error) error {
		added := 0
		for number, table := range s.manifest.tablesByNumber() {
			for key, entry := range table.Through(at) {
				err := add(journal.Change{Kind: journal.Add, Log: journal.Log{Rule: number, Key: key}, Entry: entry})
				added++
				if err == nil && added%1024 == 0 {
					err = s.keepSyncing()
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// switchToSnapshot makes a snapshot and the journal of the same number the only files.
func (s *Store) switchToSnapshot(number uint64, size int64) error {
	if err := s.manifest.setFiles(number, number); err != nil {
		return err
	}
	s.setSizes(fileSizes{sealed: size, snapshot: size, filesThen: size})
	s.upkeep.compactedAt = s.clock.now()
	return nil
}
