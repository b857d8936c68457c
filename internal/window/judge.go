package window

import (
	"iter"

	"github.com/rollcap/rollcap/store"
)

// A Series is what the arithmetic needs of a log, however that is kept.
type Series interface {
	// Units sums the entries made at or before cutoff, and all of them.
	Units(cutoff int64) (through, total int64)
	// TimeOfUnit returns when the nth oldest unit was recorded, counting from 1.
	TimeOfUnit(nth int64) int64
}

// Judge returns the room under limit in the window (now-window, now], and the
// shortest wait until cost fits: 0 if it does now, store.Never if it cannot.
func Judge[S Series](log S, now, window, limit, cost int64) (room, wait int64) {
	expired, total := log.Units(now - window)
	room = limit - (total - expired)
	switch {
	case cost <= room:
		return room, 0
	case cost > limit:
		return max(room, 0), store.Never
	default:
		return max(room, 0), log.TimeOfUnit(expired+cost-room) + window - now
	}
}

// NextFree returns the time until a log that has the given room gains more.
func NextFree[S Series](log S, now, window, limit, room int64) int64 {
	if room == limit && limit > 0 {
		return 0
	}
	_, wait := Judge(log, now, window, limit, room+1)
	return wait
}

// UnitsAfter sums the entries made after a time.
func UnitsAfter[S Series](log S, cutoff int64) int64 {
	through, total := log.Units(cutoff)
	return total - through
}

// Newest returns the time and the units of the newest entry made after cutoff. It has no
// units if there is none.
func Newest[S Series](log S, cutoff int64) Entry {
	through, total := log.Units(cutoff)
	if through == total {
		return Entry{}
	}
	at := log.TimeOfUnit(total)
	return Entry{At: at, Units: UnitsAfter(log, at-1)}
}

// FirstTicket returns the ticket of the first of some entries, and whether there is one.
func FirstTicket(entries iter.Seq[Entry]) (ticket store.Ticket, found bool) {
	for e := range entries {
		return store.Ticket(e.ID), true
	}
	return 0, false
}

// Lengthen returns a wait as counted by a clock that is behind the log's time.
func Lengthen(wait, behind int64) int64 {
	if wait == 0 || wait == store.Never {
		return wait
	}
	return wait + behind
}
