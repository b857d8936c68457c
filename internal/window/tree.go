package window

import (
	"hash/maphash"
	"sync"
	"unsafe"
)

// A node is a treap of runs, none of them empty, in order of time. Each node sums
// its subtree, so a search, a refund, or dropping any number of expired runs
// takes logarithmic time. A nil node is the empty tree.
type node struct {
	older, newer *node
	sum          totals
	// ownLastID is the highest id that the node's own run has had, or 0.
	ownLastID uint64
	runHeader
	space fullSpace
}

type totals struct {
	units, nodes int64
	lastID       uint64
}

func (t totals) plus(other totals) totals {
	return totals{t.units + other.units, t.nodes + other.nodes, max(t.lastID, other.lastID)}
}

func (t totals) bytes() int64 { return t.nodes * nodeBytes }

const nodeBytes = int64(unsafe.Sizeof(node{}))

var spareNodes = sync.Pool{New: func() any { return new(node) }}

// newNode returns a node with a copy of a run. It needs nodeBytes to have been taken from the budget.
func newNode(header runHeader, space *fullSpace, lastID uint64) *node {
	n := spareNodes.Get().(*node)
	n.runHeader, n.space, n.ownLastID = header, *space, lastID
	return n.resum()
}

func (n *node) run() run { return run{&n.runHeader, &n.space[0]} }

var prioritySeed = maphash.MakeSeed()

// priority is random, and takes no memory.
func (n *node) priority() uint64 { return maphash.Comparable(prioritySeed, n) }

// free disposes of the node but not of its children.
func (n *node) free(budget *Budget) {
	budget.Give(nodeBytes)
	n.older, n.newer = nil, nil
	spareNodes.Put(n)
}

func (n *node) totals() totals {
	if n == nil {
		return totals{}
	}
	return n.sum
}

func (n *node) resum() *node {
	n.sum = totals{n.total(), 1, n.ownLastID}.plus(n.older.totals()).plus(n.newer.totals())
	return n
}

// join returns one tree of two, all of whose runs are in order.
func join(older, newer *node) *node {
	if older == nil {
		return newer
	}
	if newer == nil {
		return older
	}
	sum := older.sum.plus(newer.sum)
	if older.priority() > newer.priority() {
		older.sum, older.newer = sum, join(older.newer, newer)
		return older
	}
	newer.sum, newer.older = sum, join(older, newer.older)
	return newer
}

// popOldest returns the oldest node, and the tree without it.
func (n *node) popOldest() (oldest, rest *node) {
	if n.older == nil {
		return n, n.newer
	}
	oldest, n.older = n.older.popOldest()
	n.sum.units -= oldest.total()
	n.sum.nodes--
	return oldest, n
}

// dropThrough returns the tree without the runs that end at or before cutoff.
// Whole subtrees are left to the garbage collector.
func (n *node) dropThrough(cutoff int64, budget *Budget) *node {
	for n != nil && n.newest <= cutoff {
		budget.Give(n.sum.bytes() - n.newer.totals().bytes())
		n = n.newer
	}
	if n == nil {
		return nil
	}
	n.older = n.older.dropThrough(cutoff, budget)
	return n.resum()
}

func (n *node) unitsThrough(cutoff int64) (units int64) {
	for n != nil {
		if n.run().oldest() > cutoff {
			n = n.older
			continue
		}
		units += n.older.totals().units + n.run().unitsThrough(cutoff)
		n = n.newer
	}
	return units
}

func (n *node) timeOfUnit(nth int64) int64 {
	for {
		older := n.older.totals().units
		switch here := n.total(); {
		case nth <= older:
			n = n.older
		case nth <= older+here:
			return n.run().timeOfUnit(nth - older)
		default:
			n, nth = n.newer, nth-older-here
		}
	}
}

func (n *node) each(cutoff int64, yield func(Entry) bool) bool {
	if n == nil {
		return true
	}
	more := n.run().oldest() <= cutoff || n.older.each(cutoff, yield)
	more = more && (n.newest <= cutoff || n.run().each(cutoff, yield))
	return more && n.newer.each(cutoff, yield)
}

// refund is [run.refund], and returns the tree that is left.
func (n *node) refund(id uint64, budget *Budget) (_ *node, e Entry) {
	switch {
	case id > n.totals().lastID:
		return n, e
	case id <= n.older.totals().lastID:
		n.older, e = n.older.refund(id, budget)
	case id <= n.ownLastID:
		e = n.run().refund(id)
	default:
		n.newer, e = n.newer.refund(id, budget)
	}
	if !n.empty() {
		return n.resum(), e
	}
	rest := join(n.older, n.newer)
	n.free(budget)
	return rest, e
}
