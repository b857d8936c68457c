package operator

import (
	"iter"
	"math/bits"
	"slices"
)

// segmentBits of a tag choose its segment.
const segmentBits = 5

// A table finds one rule's amendments by their tags. It never changes, so it is divided into
// segments, and a change copies only those that it touches.
type table struct {
	// shapes are those in use. A request is looked up once for each.
	shapes   []shapeCount
	segments [1 << segmentBits]segment
}

// A segment is a hash table. Every request looks in one, and most find nothing, so a byte of each
// tag lies where the processor's cache can keep them all. A Go map misses that cache far more often.
type segment struct {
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

// A tag has its mark in the top byte, its segment below that, and its place in the lowest bits.
func markOf(tag uint32) uint8 { return uint8(tag>>24) | 1 }

func segmentOf(tag uint32) uint32 { return tag << 8 >> (32 - segmentBits) }

func (s *segment) wrap(place uint32) uint32 { return place & uint32(len(s.marks)-1) }

// withTag yields the amendments that have a tag.
func (t *table) withTag(tag uint32) iter.Seq[*amendment] {
	return func(yield func(*amendment) bool) {
		s, mark := &t.segments[segmentOf(tag)], markOf(tag)
		if s.marks == nil {
			return
		}
		for i := s.wrap(tag); s.marks[i] != 0; i = s.wrap(i + 1) {
			if s.marks[i] == mark && s.slots[i].tag == tag && !yield(s.slots[i].amendment) {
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
	next := &table{shapes: slices.Clone(t.shapes), segments: t.segments}
	added := map[uint32][]slot{} // for each segment that changes
	isGone := make(map[*amendment]bool, len(gone))
	for _, a := range gone {
		isGone[a], added[segmentOf(a.Tag)] = true, nil
		next.countShape(a.Shape, -1)
	}
	for _, a := range come {
		added[segmentOf(a.Tag)] = append(added[segmentOf(a.Tag)], slot{a.Tag, a})
		next.countShape(a.Shape, 1)
	}
	if len(next.shapes) == 0 {
		return nil
	}
	for i, slots := range added {
		for _, s := range t.segments[i].slots {
			if s.amendment != nil && !isGone[s.amendment] {
				slots = append(slots, s)
			}
		}
		next.segments[i] = newSegment(slots)
	}
	return next
}

func newSegment(slots []slot) segment {
	size := 2 << bits.Len(uint(len(slots)))
	s := segment{make([]uint8, size), make([]slot, size)}
	for _, slot := range slots {
		i := s.wrap(slot.tag)
		for s.marks[i] != 0 {
			i = s.wrap(i + 1)
		}
		s.marks[i], s.slots[i] = markOf(slot.tag), slot
	}
	return s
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
