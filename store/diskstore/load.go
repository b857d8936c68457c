package diskstore

import (
	"fmt"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/diskstore/internal/journal"
)

// ticketGap is skipped at a start. It is more tickets than a store can have issued since
// its last stamp.
const ticketGap = 1 << 32

// resume takes up where the folder's last store left off.
func (s *Store) resume(maxLoad int64) error {
	if s.clock.wall() >= window.EndOfTime {
		return fmt.Errorf("%w: the system's clock is past the year 2200: set it", store.ErrInvalid)
	}
	m, err := s.folder.ReadManifest(s.secret.Fingerprint())
	if err != nil {
		return err
	}
	if err := s.secret.Check(m.Fingerprint); err != nil {
		return fmt.Errorf("%w (%s)", err, s.folder)
	}
	last, err := s.folder.LastStamp(m)
	if err != nil {
		return err
	}
	s.clock.resume(last)
	if err := s.loadRecords(); err != nil {
		return err
	}
	// Tickets also keep up with the clock, so that a folder that is replaced, or
	// restored from a backup, does not issue old ones again.
	wallNanoseconds := uint64(max(s.clock.wall(), 0)) * 1000
	s.tables.SetLastTicket(max(last.Ticket+ticketGap, wallNanoseconds))

	s.manifest = newManifestKeeper(s.folder, s.tables, m)
	if err := s.load(maxLoad); err != nil {
		return err
	}
	s.clock.advance(s.newest)  // a crash can leave entries that are later than the last stamp
	s.folder.DeleteUnlisted(m) // a crash can also leave a draft, which may have filled the disk
	return s.startJournal()
}

// load fills the tables with exactly the live entries on disk. It gives up once
// they take more than maxLoad bytes.
func (s *Store) load(maxLoad int64) error {
	tables, now := s.manifest.tablesByNumber(), s.clock.now()
	expiredThrough := make(map[uint64]int64, len(tables))
	for number, t := range tables {
		t.Clear()
		expiredThrough[number] = now - t.Retention()
	}
	size, err := s.folder.Load(s.manifest.files(), func(c journal.Change) error {
		t, ok := tables[c.Rule]
		switch {
		case !ok: // the rule was pruned, or dropped when its last entry had gone
		case c.Kind == journal.Add:
			s.newest = max(s.newest, c.At)
			if c.At > expiredThrough[c.Rule] {
				t.Restore(c.Key, c.Entry)
			}
		case c.Kind == journal.Refund:
			t.Refund(c.Key, c.ID)
		case c.Kind == journal.Reset:
			t.Reset(c.Key)
		}
		if s.tables.Bytes() > maxLoad {
			return fmt.Errorf("%w: the live entries in %s do not fit in the %d MiB that this process has for them: give it more memory, or move the folder away to start every limit afresh",
				store.ErrMemoryCap, s.folder, maxLoad>>20)
		}
		return nil
	})
	s.tables.EndRestore()
	s.setSizes(fileSizes{sealed: size})
	return err
}
