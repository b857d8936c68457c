package operator

import (
	"iter"
	"math/bits"
	"slices"
)

// A table finds one rule's amendments by their tags. It never changes.
//
// Every request looks in it, and most find nothing, so a byte of each tag lies where the
// processor's cache can keep them all. A Go map misses that cache far more often.
type table struct {
	// shapes are those in use. A request is looked up once for each.
	shapes []shapeCount
	// marks has the mark of each slot's tag, or 0. At least half of the slots are empty, and an
	// amendment takes the first empty one from the place that its tag gives.
	marks []uint8
	slots []slot
}

type slot struct {
	tag       uint32
	amendment *amendment
}

type shapeCount struct {
	shape
	count int
}

func markOf(tag uint32) uint8 { return uint8(tag>>24) | 1 }

func (t *table) wrap(place uint32) uint32 { return place & uint32(len(t.marks)-1) }

// withTag yields the amendments that have a tag.
func (t *table) withTag(tag uint32) iter.Seq[*amendment] {
	return func(yield func(*amendment) bool) {
		mark := markOf(tag)
		for i := t.wrap(tag); t.marks[i] != 0; i = t.wrap(i + 1) {
			if t.marks[i] == mark && t.slots[i].tag == tag && !yield(t.slots[i].amendment) {
				return
			}
		}
	}
}

// changed returns a copy with some amendments gone and others come. A nil table is empty.
func (t *table) changed(gone, come []*amendment) *table {
	if t == nil {
		t = new(table)
	}
	next := &table{shapes: slices.Clone(t.shapes)}
	isGone := make(map[*amendment]bool, len(gone))
	for _, a := range gone {
		isGone[a] = true
		next.countShape(a.Shape, -1)
	}
	for _, a := range come {
		next.countShape(a.Shape, 1)
	}
	count := 0
	for _, s := range next.shapes {
		count += s.count
	}
	if count == 0 {
		return nil
	}
	size := 2 << bits.Len(uint(count))
	next.marks, next.slots = make([]uint8, size), make([]slot, size)
	for _, s := range t.slots {
		if s.amendment != nil && !isGone[s.amendment] {
			next.insert(s)
		}
	}
	for _, a := range come {
		next.insert(slot{a.Tag, a})
	}
	return next
}

func (t *table) insert(s slot) {
	i := t.wrap(s.tag)
	for t.marks[i] != 0 {
		i = t.wrap(i + 1)
	}
	t.marks[i], t.slots[i] = markOf(s.tag), s
}

func (t *table) countShape(of shape, change int) {
	i := slices.IndexFunc(t.shapes, func(c shapeCount) bool { return c.shape == of })
	if i < 0 {
		i, t.shapes = len(t.shapes), append(t.shapes, shapeCount{shape: of})
	}
	t.shapes[i].count += change
	if t.shapes[i].count == 0 {
		t.shapes = slices.Delete(t.shapes, i, i+1)
	}
}
