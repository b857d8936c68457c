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
	// units is the total of a ring, or of a chain up to the most that fits. The
	// inline form uses these 8 bytes as one word.
	units                 uint32
	first, n, size, spare uint8
}

// A Body is the rest of a log. It is one word, not an interface, because a table
// has one for every slot. The Head's form says what it points to.
type Body struct{ p unsafe.Pointer }

// A Log joins a Head to its Body. Body may be nil while the log is inline.
type Log struct {
	*Head
	Body *Body
}

// Forms 0 to maxInline are the inline form with that many units. The others have
// the bit of formRing set.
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

func (h *Head) setStamp(oldest, form int64) { h.stamp = uint64(oldest<<oldestShift | form) }

// Empty reports whether the log has no entry.
func (h *Head) Empty() bool { return h.roughTotal() == 0 }

// roughTotal is the sum of the entries, unless that is far above any limit.
func (h *Head) roughTotal() int64 {
	if h.stamp&formRing == 0 {
		return int64(h.stamp & maxInline)
	}
	return int64(h.units)
}

func (l Log) total() int64 {
	if l.form() == formChain {
		return l.chain().total()
	}
	return l.roughTotal()
}

// Glance is Judge for the two commonest cases, which the Head alone settles: all
// entries are live, and either the cost fits or one unit waits for the oldest.
// It is small enough to be inlined. The answer is good only if sure.
func (h *Head) Glance(now, window, limit, cost int64) (room, wait int64, sure bool) {
	room, wait = limit-h.roughTotal(), int64(h.stamp>>oldestShift)+window-now
	if cost <= room {
		return room, 0, (wait-1)&(room-limit) >= 0 // the oldest is live or there is none, without a branch
	}
	return 0, wait, wait > 0 && room == 0 && cost == 1 && limit > 0
}

// Judge returns the room under limit in the window (now-window, now], and the
// shortest wait until cost fits: 0 if it does now, store.Never if it cannot.
func (l Log) Judge(now, window, limit, cost int64) (room, wait int64) {
	var expired int64
	if l.Oldest() <= now-window {
		expired = l.unitsThrough(now - window)
	}
	room = limit - (l.total() - expired)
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
	if l.roughTotal() == limit-room && l.Oldest() > now-window && limit > 0 {
		return l.Oldest() + window - now
	}
	_, wait := l.Judge(now, window, limit, room+1)
	return wait
}

// unitsThrough sums the entries made at or before cutoff.
func (l Log) unitsThrough(cutoff int64) int64 {
	switch l.form() {
	case formRing:
		return ring(l).unitsThrough(cutoff)
	case formChain:
		return l.chain().unitsThrough(cutoff)
	default:
		return l.form() - l.inline().trim(cutoff).units
	}
}

// timeOfUnit returns when the nth oldest unit was recorded, counting from 1.
func (l Log) timeOfUnit(nth int64) int64 {
	switch l.form() {
	case formRing:
		return ring(l).timeOfUnit(nth)
	case formChain:
		return l.chain().timeOfUnit(nth)
	default:
		return l.inline().timeOfUnit(nth)
	}
}
