package window

import (
	"sync"
	"unsafe"
)

// A chain is a log of any length. Entries arrive in back and leave from front, which are both
// part of the chain itself, so an ordinary call goes to one place in memory. A full back is
// copied to the tree between them, and an empty front is refilled from it.
//
// Front is empty only if the whole chain is.
type chain struct {
	// What every call needs is in the first cache line.
	front, back runHeader
	middle      *node
	// middleUnits repeats the tree's total, so that ordinary calls need not go to its root.
	middleUnits int64

	frontSpace fullSpace
	// hasIDs says that some entry has had an id.
	hasIDs    bool
	_         [7]byte // starts backSpace on a cache line
	backSpace fullSpace
}

const chainBytes = 448 // as the allocator rounds it

var _ [chainBytes - unsafe.Sizeof(chain{})]byte

var spareChains = sync.Pool{New: func() any { return new(chain) }}

// newChain returns a chain with the entries of a run. It needs chainBytes to have been taken
// from the budget.
func newChain(from run) *chain {
	c := spareChains.Get().(*chain)
	c.front, c.back, c.hasIDs = emptyHeader(maxRunBytes), emptyHeader(maxRunBytes), from.lastID() != 0
	from.copyTo(c.frontRun())
	return c
}

func (c *chain) frontRun() run { return run{&c.front, &c.frontSpace[0]} }
func (c *chain) backRun() run  { return run{&c.back, &c.backSpace[0]} }

func (c *chain) total() int64 { return c.front.total() + c.middleUnits + c.back.total() }

func (c *chain) bytes() int64 { return chainBytes + c.middle.totals().bytes() }

func (c *chain) setMiddle(middle *node) { c.middle, c.middleUnits = middle, middle.totals().units }

func (c *chain) unitsThrough(cutoff int64) int64 {
	if c.front.newest > cutoff {
		return c.frontRun().unitsThrough(cutoff)
	}
	return c.front.total() + c.middle.unitsThrough(cutoff) + c.backRun().unitsThrough(cutoff)
}

func (c *chain) timeOfUnit(nth int64) int64 {
	switch front := c.front.total(); {
	case nth <= front:
		return c.frontRun().timeOfUnit(nth)
	case nth <= front+c.middleUnits:
		return c.middle.timeOfUnit(nth - front)
	default:
		return c.backRun().timeOfUnit(nth - front - c.middleUnits)
	}
}

func (c *chain) each(cutoff int64, yield func(Entry) bool) {
	more := c.frontRun().each(cutoff, yield) && c.middle.each(cutoff, yield)
	if more {
		c.backRun().each(cutoff, yield)
	}
}

// trim is [run.trim].
func (c *chain) trim(cutoff int64, budget *Budget) (oldest int64) {
	oldest = c.frontRun().trim(cutoff)
	for c.front.empty() && c.total() > 0 {
		c.refill(budget)
		if c.front.newest <= cutoff {
			c.setMiddle(c.middle.dropThrough(cutoff, budget))
		}
		oldest = c.frontRun().trim(cutoff)
	}
	return oldest
}

// refill replaces an empty front with the oldest run after it.
func (c *chain) refill(budget *Budget) {
	if c.middle == nil {
		c.front, c.frontSpace, c.back = c.back, c.backSpace, emptyHeader(maxRunBytes)
		return
	}
	oldest, rest := c.middle.popOldest()
	c.front, c.frontSpace = oldest.runHeader, oldest.space
	c.setMiddle(rest)
	oldest.free(budget)
}

// newestRun returns the run that takes new entries.
func (c *chain) newestRun() run {
	if c.front.empty() {
		return c.frontRun()
	}
	return c.backRun()
}

// add records an entry if that needs no more memory.
func (c *chain) add(e Entry) bool {
	if e.ID != 0 {
		c.hasIDs = true
	}
	return c.newestRun().add(e)
}

// grow moves a full back into the tree, if the budget allows.
func (c *chain) grow(budget *Budget) bool {
	granted := budget.Take(nodeBytes)
	if !granted {
		return false
	}
	var lastID uint64
	if c.hasIDs {
		lastID = c.backRun().lastID()
	}
	c.setMiddle(join(c.middle, newNode(c.back, &c.backSpace, lastID)))
	c.back = emptyHeader(maxRunBytes)
	return true
}

// undo is [run.undo].
func (c *chain) undo(units int64) {
	if c.back.empty() {
		c.frontRun().undo(units)
	} else {
		c.backRun().undo(units)
	}
}

// refund is [run.refund].
func (c *chain) refund(id uint64, budget *Budget) Entry {
	e := c.backRun().refund(id)
	if e.Units == 0 {
		var middle *node
		middle, e = c.middle.refund(id, budget)
		c.setMiddle(middle)
	}
	if e.Units == 0 {
		e = c.frontRun().refund(id)
	}
	if c.front.empty() {
		c.refill(budget)
	}
	return e
}

func (c *chain) free(budget *Budget) {
	budget.Give(c.bytes())
	c.setMiddle(nil)
	spareChains.Put(c)
}
