package pgstore

import "sync/atomic"

const (
	// After missesBeforePause lone calls in a row have guessed wrong, the next pausedCalls
	// take the general path.
	missesBeforePause = 16
	pausedCalls       = 256
)

// A missStreak pauses guessing while nearly every guess is wrong, as when most keys have rows
// that the instance does not remember. A wrong guess takes as many round trips as the
// general path, and a third more of the server's time.
//
// Concurrent calls may miscount, which only moves the start or the end of a pause.
type missStreak struct {
	misses, pauseLeft atomic.Int32
}

// note records whether a lone call's first message was enough.
func (s *missStreak) note(hit bool) {
	if hit {
		s.misses.Store(0)
		return
	}
	misses := s.misses.Add(1)
	if misses >= missesBeforePause {
		s.misses.Store(0)
		s.pauseLeft.Store(pausedCalls)
	}
}

// skip reports whether guessing is paused, and if so counts a call towards the end of the pause.
func (s *missStreak) skip() bool {
	paused := s.pauseLeft.Load() > 0
	if paused {
		s.pauseLeft.Add(-1)
	}
	return paused
}
