// Package window has the arithmetic of the rolling window, which is in [Judge], and the
// form in which one key's log is kept in memory. It does no locking and reads no clock:
// times are Unix microseconds, and never decrease from one call on a log to the next.
// An entry's id is the ticket of its reservation, or 0.
//
// A log grows through three forms. Up to three units, or one reserved unit, lie inline in
// its Head. A short log is one run of packed entries, and a long one is a chain of runs.
package window

import "unsafe"

// EndOfTime is the start of the year 2201. Every time is earlier, and at least 0.
const EndOfTime = 7_289_654_400_000_000

// A Head is the part of a log that has a fixed size and no pointers, so that a
// table of them costs the garbage collector nothing. The zero Head is empty.
//
// A refusal notes the [Summary] of a run or a chain here, so that the next
// refusal reads nothing else. Admissions do not keep that note up, because processors that
// share a key would then pass one more cache line between them.
type Head struct {
	// stamp is the oldest time (53 bits), spare bits for the inline form and a chain (8)
	// and the form (3). In a run or a chain, the time is good only while there is a note.
	stamp uint64
	// rest is the gaps of an inline log, the id of a reserved unit, or else the noted total.
	rest uint64
}

// A Body is the rest of a log. It is one word, not an interface, because a table
// has one for every slot. The Head's form says what it points to. An inline log may
// keep an unused run there.
type Body struct{ p unsafe.Pointer }

// A Log joins a Head to its Body. Body may be nil while the log is inline.
type Log struct {
	*Head
	Body *Body
}

// Forms 0 to maxInline are the inline form with that many units.
const (
	maxInline    = 3
	formReserved = 4 | 1 // the low two bits are its total of 1, as in an inline form
	formRun      = 6
	formChain    = 7

	formBits    = 3
	oldestShift = 11

	// noNote stands for the total when none is noted. It is far above any limit.
	noNote = 1 << 62
)

func (h *Head) form() int64 { return int64(h.stamp & (1<<formBits - 1)) }

func (h *Head) setStamp(oldest, form int64) { h.stamp = uint64(oldest<<oldestShift | form) }

// Touch reads the Head, and returns a number that means nothing. It brings the Head into the
// processor's cache.
func (h *Head) Touch() uint64 { return h.stamp }

// noted returns the summary as far as the Head knows it.
func (h *Head) noted() Summary {
	total := int64(h.stamp & maxInline)
	if h.form() >= formRun {
		total = int64(h.rest)
	}
	return Summary{int64(h.stamp >> oldestShift), total}
}

// dropNote must come before any change to a run or a chain.
func (h *Head) dropNote() {
	if h.rest != noNote {
		h.rest = noNote
	}
}

func (l Log) run() run { return runAt(l.Body.p) }

func (l Log) chain() *chain { return (*chain)(l.Body.p) }

func (l Log) setBody(body unsafe.Pointer, form int64) {
	*l.Head, l.Body.p = Head{stamp: uint64(form), rest: noNote}, body
}

// A Summary is the sum of a log's entries and, unless that is 0, the time of the oldest.
type Summary struct{ Oldest, Total int64 }

// Summary returns the log's summary.
func (l Log) Summary() Summary {
	switch noted := l.noted(); {
	case noted.Total != noNote:
		return noted
	case l.form() == formRun:
		return Summary{l.run().oldest(), l.run().total()}
	default:
		return Summary{l.chain().frontRun().oldest(), l.chain().total()}
	}
}

// Empty reports whether the log has no entry.
func (l Log) Empty() bool { return l.Summary().Total == 0 }

// JudgeFromHead is Judge for the two commonest cases, if the Head knows enough for them:
// all entries are live, and either the cost fits or one unit waits for the oldest. In any
// other case sure is false, and the answer means nothing. Keep it small enough to inline.
func (h *Head) JudgeFromHead(now, window, limit, cost int64) (room, wait int64, sure bool) {
	room, wait = limit-int64(h.stamp&maxInline), int64(h.stamp>>oldestShift)+window-now
	if h.stamp&formRun == formRun {
		room = limit - int64(h.rest)
	}
	if cost <= room {
		// This is wait > 0 || room == limit, without a branch: the oldest entry is live,
		// or there is none.
		return room, 0, (wait-1)&(room-limit) >= 0
	}
	return 0, wait, wait > 0 && room == 0 && cost == 1 && limit > 0
}

// Judge is [Judge] on this log. An admission to a log that has been trimmed needs only its summary.
func (l Log) Judge(now, window, limit, cost int64) (room, wait int64) {
	s := l.Summary()
	allLive := s.Oldest > now-window || s.Total == 0
	if allLive && cost <= limit-s.Total {
		return limit - s.Total, 0
	}
	room, wait = Judge(l, now, window, limit, cost)
	if wait != 0 && l.form() >= formRun {
		l.setStamp(s.Oldest, l.form())
		l.rest = uint64(s.Total)
	}
	return room, wait
}

// NextFree is [NextFree] on this log. The usual case needs only its summary.
func (l Log) NextFree(now, window, limit, room int64) int64 {
	s := l.Summary()
	if s.Total == limit-room && s.Oldest > now-window && room < limit {
		return s.Oldest + window - now
	}
	return NextFree(l, now, window, limit, room)
}

// Units implements [Series].
func (l Log) Units(cutoff int64) (through, total int64) {
	s := l.Summary()
	switch form := l.form(); {
	case s.Oldest > cutoff:
		return 0, s.Total
	case form == formChain:
		return l.chain().unitsThrough(cutoff), s.Total
	case form == formRun:
		return l.run().unitsThrough(cutoff), s.Total
	case form == formReserved:
		return s.Total, s.Total
	default:
		return s.Total - l.inline().trim(cutoff).units, s.Total
	}
}

// TimeOfUnit implements [Series].
func (l Log) TimeOfUnit(nth int64) int64 {
	switch l.form() {
	case formChain:
		return l.chain().timeOfUnit(nth)
	case formRun:
		return l.run().timeOfUnit(nth)
	default:
		return l.inline().timeOfUnit(nth) // a reserved unit has its time in the same place
	}
}
