package window

import (
	"math"
	"unsafe"
)

// Slide is Trim, Judge and AppendInPlace in one, for a log that is kept no longer
// than its window. It returns the room left if the cost fits and is recorded.
func (l Log) Slide(now, window, limit, cost int64, budget *Budget) (room int64, recorded bool) {
	if l.form() <= maxInline {
		in, fits := l.inline().trim(now-window).add(now, cost)
		if !fits || in.units > limit || cost > limit { // a huge cost can wrap units round
			return 0, false
		}
		l.setInline(in)
		return limit - in.units, true
	}
	if l.Oldest() <= now-window {
		l.Trim(now-window, budget)
	}
	room = limit - l.roughTotal()
	if cost > room {
		return 0, false
	}
	return room - cost, l.AppendInPlace(now, cost)
}

// AppendInPlace is Append for units without an id, if they need no more memory.
// It may decline even then, and the caller must then use Append.
func (l Log) AppendInPlace(now, cost int64) bool {
	switch l.form() {
	case formRing:
		return ring(l).add(now, cost)
	case formChain:
		// While the oldest entry stays and the total fits, the Head needs only the sum.
		if l.units == 0 || l.units > math.MaxInt32 {
			return false
		}
		added := l.chain().back.ring().add(now, cost)
		if added {
			l.units += uint32(cost)
		}
		return added
	default:
		in, fits := l.inline().add(now, cost)
		if fits {
			l.setInline(in)
		}
		return fits
	}
}

// Append records cost units at now, moving to a larger form if it must. An id
// other than 0 makes them refundable, and must exceed every id before it. Append
// reports false, with the entries unchanged, if the budget lacks the memory.
//
// The log needs a Body. The cost is at most store.MaxLimit.
func (l Log) Append(now, cost int64, id uint64, budget *Budget) bool {
	if l.form() <= maxInline {
		started := l.startRing(budget)
		if !started {
			return false
		}
	}
	if l.form() == formRing {
		if r := ring(l); id == 0 && r.canGrowFor(now) {
			return r.addOrGrow(now, cost, budget)
		}
		started := l.startChain(budget)
		if !started {
			return false
		}
	}
	c := l.chain()
	ok := c.add(now, cost, id, budget)
	l.summarize(c)
	return ok
}

// startRing turns the inline form into a ring.
func (l Log) startRing(budget *Budget) bool {
	in := l.inline()
	*l.Head = Head{stamp: formRing}
	resized := ring(l).resize(ringSize(int(in.units)+2), budget)
	if !resized {
		l.setInline(in)
		return false
	}
	for nth := range in.units {
		ring(l).add(in.timeOfUnit(nth+1), 1)
	}
	return true
}

// startChain turns a ring into a chain.
func (l Log) startChain(budget *Budget) bool {
	granted := budget.Take(chainBytes)
	if !granted {
		return false
	}
	c := spareChains.Get().(*chain)
	c.back = run{Head: *l.Head, body: *l.Body}
	l.Body.p = unsafe.Pointer(c)
	l.summarize(c)
	return true
}

// Undo reverses the latest Append or AppendInPlace, given the same values.
func (l Log) Undo(now, cost int64, id uint64, budget *Budget) {
	switch {
	case id != 0:
		l.Refund(id, budget)
	case l.form() == formChain:
		c := l.chain()
		c.back.ring().take(now, cost)
		l.summarize(c)
	case l.form() == formRing:
		ring(l).take(now, cost)
	default:
		l.setInline(l.inline().oldestUnits(l.form() - cost))
	}
}

// Refund removes the units appended with id, if they are still here.
func (l Log) Refund(id uint64, budget *Budget) {
	if l.form() == formChain {
		c := l.chain()
		c.refund(id, budget)
		l.summarize(c)
	}
}

// Trim removes the entries made at or before cutoff.
func (l Log) Trim(cutoff int64, budget *Budget) {
	switch form := l.form(); {
	case form <= maxInline:
		l.setInline(l.inline().trim(cutoff))
	case l.Oldest() > cutoff:
	case form == formRing:
		// A log of single units that runs empty will probably fit inline again.
		singles := l.units == uint32(l.n)
		ring(l).trim(cutoff)
		if l.n == 0 && singles {
			ring(l).free(budget)
		}
	default:
		c := l.chain()
		units := c.front.ring().trim(cutoff)
		if c.front.n > 0 && len(c.front.reservations) == 0 && l.units < math.MaxUint32 {
			l.setStamp(c.front.Oldest(), formChain)
			l.units -= units
			return
		}
		c.trim(cutoff, budget)
		l.summarize(c)
	}
}

// Shrink gives back the memory that a log with entries has outlived.
func (l Log) Shrink(budget *Budget) {
	switch l.form() {
	case formRing:
		ring(l).shrink(budget)
	case formChain:
		c := l.chain()
		if c.front.n == 0 && len(c.back.reservations) == 0 {
			budget.Give(chainBytes + c.back.bytes() - c.back.ring().bytes())
			*l.Head, *l.Body = c.back.Head, c.back.body
			ring(l).shrink(budget)
		}
	}
}

// Clear empties the log and gives back all its memory.
func (l Log) Clear(budget *Budget) {
	switch l.form() {
	case formRing:
		ring(l).free(budget)
	case formChain:
		l.chain().free(budget)
		*l.Body = Body{}
	}
	*l.Head = Head{}
}
