// Package window holds one key's log of admissions, and the arithmetic of the
// rolling window over it. It does no locking and reads no clock: times are Unix
// microseconds, and never decrease from one call on a log to the next.
//
// A log takes the smallest of three forms. Up to three units lie inline in its
// Head, more lie in a ring, and a long log, or one with reservations, is a chain
// of rings. The Head always knows the oldest time and the total, so the usual
// refusal reads nothing else.
package window

import (
	"unsafe"

	"github.com/rollcap/rollcap/store"
)

// A Head is the part of a log that has a fixed size and no pointers, so that a
// table of them costs the garbage collector nothing. The zero Head is empty.
type Head struct {
	// stamp is the oldest time (53 bits), spare bits for the inline form (8)
	// and the form (3).
	stamp uint64
	// rest belongs to the form.
	rest uint64
}

// A Body is the rest of a log. It is one word, not an interface, because a table
// has one for every slot. The Head's form says what it points to.
type Body struct{ p unsafe.Pointer }

// A Log joins a Head to its Body. Body may be nil while the log is inline.
type Log struct {
	*Head
	Body *Body
}

// Forms 0 to maxInline are the inline form with that many units.
const (
	maxInline = 3
	formRing  = 4
	formChain = 5

	formBits    = 3
	oldestShift = 11
)

func (h *Head) form() int64 { return int64(h.stamp & (1<<formBits - 1)) }

// Oldest returns the time of the oldest entry, or 0 if there is none.
func (h *Head) Oldest() int64 { return int64(h.stamp >> oldestShift) }

// Empty reports whether the log has no entry.
func (h *Head) Empty() bool { return h.units() == 0 }

func (h *Head) units() int64 {
	switch form := h.form(); form {
	case formRing:
		return int64(uint32(h.rest))
	case formChain:
		return int64(h.rest)
	default:
		return form
	}
}

// Judge returns the room under limit in the window (now-window, now], and the
// shortest wait until cost fits: 0 if it does now, store.Never if it cannot.
func (l Log) Judge(now, window, limit, cost int64) (room, wait int64) {
	var expired int64
	if l.Oldest() <= now-window {
		expired = l.unitsThrough(now - window)
	}
	room = limit - (l.units() - expired)
	if cost <= room {
		return room, 0
	}
	if cost > limit {
		return max(room, 0), store.Never
	}
	blocker := l.Oldest()
	if mustLeave := expired + cost - room; mustLeave > 1 {
		blocker = l.timeOfUnit(mustLeave)
	}
	return max(room, 0), blocker + window - now
}

// NextFree returns the time until a log that has the given room gains more.
func (l Log) NextFree(now, window, limit, room int64) int64 {
	if room == limit && limit > 0 {
		return 0
	}
	_, wait := l.Judge(now, window, limit, room+1)
	return wait
}

// unitsThrough sums the entries made at or before cutoff.
func (l Log) unitsThrough(cutoff int64) int64 {
	switch l.form() {
	case formRing:
		r := l.ring()
		return r.unitsThrough(cutoff)
	case formChain:
		return l.chain().unitsThrough(cutoff)
	default:
		return l.inlineUnitsThrough(cutoff)
	}
}

// timeOfUnit returns when the nth oldest unit was recorded, counting from 1.
func (l Log) timeOfUnit(nth int64) int64 {
	switch l.form() {
	case formRing:
		r := l.ring()
		return r.timeOfUnit(nth)
	case formChain:
		return l.chain().timeOfUnit(nth)
	default:
		return l.inlineTime(nth)
	}
}
