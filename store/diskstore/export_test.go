package diskstore

import "time"

// Manual is a tick so long that only the test does a store's upkeep.
const Manual = 24 * time.Hour

// OpenTicking is Open with another time between rounds of upkeep.
func OpenTicking(dir string, options Options, tick time.Duration) (*Store, error) {
	return open(dir, options, systemClock(), tick)
}

// OpenOnClock is Open with the system's clock and the monotonic one replaced.
func OpenOnClock(dir string, options Options, wall, monotonic func() int64) (*Store, error) {
	return open(dir, options, &clock{wall: wall, monotonic: monotonic}, Manual)
}

// Tick does a round of upkeep.
func (s *Store) Tick() error { return s.doRound() }

func (s *Store) Compact() error { return s.compact() }

func (s *Store) SnapshotBound() int64 { return s.snapshotBound() }

// Stall delays batches before they are decided, as a slow sync ahead of them does.
func (s *Store) Stall() (resume func()) {
	s.mu.Lock()
	return s.mu.Unlock
}
