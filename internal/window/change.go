package window

import "unsafe"

// Append records cost units at now, moving to a larger form if it must. An id
// other than 0 makes them refundable, and must exceed every id before it. Append
// reports false, with the entries unchanged, if the budget lacks the memory.
//
// The log needs a Body. The units of one microsecond must not pass one limit.
func (l Log) Append(now, cost int64, id uint64, budget *Budget) bool {
	if l.form() <= maxInline && !l.spill(budget) {
		return false
	}
	if l.form() == formRing {
		r := l.ring()
		if id == 0 {
			if r.add(now, cost) {
				l.setRing(&r)
				return true
			}
			if r.canGrowFor(now) {
				ok := r.resize(2*int(r.size), budget) && r.add(now, cost)
				l.setRing(&r)
				return ok
			}
		}
		if !l.startChain(&chain{back: run{ring: r}}, budget) {
			return false
		}
	}
	c := l.chain()
	ok := c.add(now, cost, id, budget)
	l.summarize(c)
	return ok
}

// spill turns the inline form into a ring.
func (l Log) spill(budget *Budget) bool {
	var r ring
	if !r.resize(ringSize(int(l.form())+2), budget) {
		return false
	}
	for nth := range l.form() {
		r.add(l.inlineTime(nth+1), 1)
	}
	l.setRing(&r)
	return true
}

func (l Log) startChain(c *chain, budget *Budget) bool {
	if !budget.Take(chainBytes) {
		return false
	}
	l.Body.p = unsafe.Pointer(c)
	l.summarize(c)
	return true
}

// Undo reverses the latest Append or AppendInline, given the same values.
func (l Log) Undo(now, cost int64, id uint64, budget *Budget) {
	switch {
	case id != 0:
		l.Refund(id, budget)
	case l.form() == formChain:
		c := l.chain()
		c.back.take(now, cost)
		l.summarize(c)
	case l.form() == formRing:
		r := l.ring()
		r.take(now, cost)
		l.setRing(&r)
	default:
		l.dropNewestInline(cost)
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
	switch l.form() {
	case formRing:
		r := l.ring()
		r.drop(r.countThrough(cutoff))
		l.setRing(&r)
	case formChain:
		c := l.chain()
		c.trim(cutoff, budget)
		l.summarize(c)
	default:
		l.trimInline(cutoff)
	}
}

// Shrink gives back the memory that a log has outlived.
func (l Log) Shrink(budget *Budget) {
	switch form := l.form(); {
	case form == formRing && l.span().slack():
		r := l.ring()
		r.shrink(budget)
		l.setRing(&r)
	case form == formChain:
		c := l.chain()
		c.back.shrink(budget)
		if c.front.n == 0 && len(c.back.holds) == 0 && c.back.size > 0 {
			c.back.resizeHolds(0, budget)
			budget.Give(chainBytes)
			l.setRing(&c.back.ring)
		}
	}
}

// Clear empties the log and gives back all its memory.
func (l Log) Clear(budget *Budget) {
	switch l.form() {
	case formRing:
		r := l.ring()
		r.free(budget)
		*l.Body = Body{}
	case formChain:
		l.chain().free(budget)
		*l.Body = Body{}
	}
	*l.Head = Head{}
}
