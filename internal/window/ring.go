package window

import (
	"math/bits"
	"sort"
	"unsafe"
)

// A ring is a bounded run of entries, oldest first, at one word each whatever
// their cost. Requests made in one microsecond share an entry.
//
// Only differences between words mean anything: an entry's word less the oldest
// entry's is its age above unitBits and, below, the units recorded before it. So
// both are sorted, and dropping old entries rewrites nothing.
type ring struct {
	words  *uint64 // the first of size words
	oldest int64
	// units fits: all entries but the newest sum to at most maxBefore, and the
	// newest is at most one limit.
	units uint32
	span
}

// A span says which of a ring's words are in use.
type span struct{ first, n, size uint8 }

const (
	unitBits  = 22
	maxBefore = 1<<unitBits - 1
	maxAge    = 1<<(64-unitBits) - 1 // 50 days

	minRing = 4
	maxRing = 128
)

// ringSize returns the size, a power of two, of a ring for n entries.
func ringSize(n int) int { return max(minRing, 1<<bits.Len(uint(max(n, 1)-1))) }

// word returns the word of entry i. The mask keeps it inside the ring.
func (r *ring) word(i int) *uint64 {
	return (*uint64)(unsafe.Add(unsafe.Pointer(r.words), wordBytes*((int(r.first)+i)&(int(r.size)-1))))
}

func (r *ring) offset(i int) uint64 { return *r.word(i) - *r.word(0) }

func (r *ring) time(i int) int64 { return r.oldest + int64(r.offset(i)>>unitBits) }

// before sums the entries before entry i, which may be one past the newest.
func (r *ring) before(i int) int64 {
	if i == int(r.n) {
		return int64(r.units)
	}
	return int64(r.offset(i) & maxBefore)
}

func (r *ring) bytes() int64 { return wordBytes * int64(r.size) }

// countThrough counts the entries made at or before cutoff.
func (r *ring) countThrough(cutoff int64) int {
	n := int(r.n)
	if n == 0 || r.oldest > cutoff {
		return 0
	}
	// A log in use has only a few expired entries, so look near the start first.
	const near = 6
	for i := 1; i < min(n, near); i++ {
		if r.time(i) > cutoff {
			return i
		}
	}
	if n <= near {
		return n
	}
	return near + sort.Search(n-near, func(i int) bool { return r.time(near+i) > cutoff })
}

func (r *ring) unitsThrough(cutoff int64) int64 { return r.before(r.countThrough(cutoff)) }

func (r *ring) timeOfUnit(nth int64) int64 {
	return r.time(sort.Search(int(r.n)-1, func(i int) bool { return r.before(i+1) >= nth }))
}

// drop removes the oldest n entries.
func (r *ring) drop(n int) {
	if n == int(r.n) {
		r.oldest, r.units, r.n = 0, 0, 0
		return
	}
	offset := r.offset(n)
	r.oldest += int64(offset >> unitBits)
	r.units -= uint32(offset & maxBefore)
	r.first = (r.first + uint8(n)) & (r.size - 1)
	r.n -= uint8(n)
}

// add records cost units at now if the ring can hold them at its present size.
func (r *ring) add(now, cost int64) bool {
	n := int(r.n)
	switch {
	case n > 0 && r.time(n-1) == now:
		r.units += uint32(cost)
		return true
	case n == int(r.size) || !r.reaches(now):
		return false
	case n == 0:
		r.oldest = now
	default:
		*r.word(n) = *r.word(0) + uint64(now-r.oldest)<<unitBits + uint64(r.units)
	}
	r.units += uint32(cost)
	r.n++
	return true
}

// reaches reports whether a word can express a new entry at now.
func (r *ring) reaches(now int64) bool {
	return r.n == 0 || now-r.oldest <= maxAge && r.units <= maxBefore
}

// canGrowFor reports whether a larger ring would take a new entry at now.
func (r *ring) canGrowFor(now int64) bool { return r.size < maxRing && r.reaches(now) }

// take removes cost units from the entry made at the given time.
func (r *ring) take(at, cost int64) {
	i, n := r.countThrough(at)-1, int(r.n)
	for later := i + 1; later < n; later++ {
		*r.word(later) -= uint64(cost)
	}
	r.units -= uint32(cost)
	switch {
	case r.before(i+1) > r.before(i):
	case i == 0:
		r.drop(1)
	default:
		for ; i < n-1; i++ {
			*r.word(i) = *r.word(i + 1)
		}
		r.n--
	}
}

// resize moves the entries to a ring of the given size, if the budget allows.
func (r *ring) resize(size int, budget *Budget) bool {
	if !budget.Take(wordBytes*int64(size) - r.bytes()) {
		return false
	}
	words := newWords(size)
	for i := range int(r.n) {
		words[i] = *r.word(i)
	}
	recycleWords(r.words, int(r.size))
	r.words, r.first, r.size = &words[0], 0, uint8(size)
	return true
}

// slack reports whether the ring is so empty that it should shrink.
func (s span) slack() bool { return s.size > 2*minRing && s.n <= s.size/4 }

func (r *ring) shrink(budget *Budget) {
	if r.slack() {
		r.resize(ringSize(2*int(r.n)), budget)
	}
}

func (r *ring) free(budget *Budget) {
	budget.Give(r.bytes())
	recycleWords(r.words, int(r.size))
	*r = ring{}
}

// In the ring form a Head keeps the ring's units and span, and the Body its words.

func (h *Head) span() span {
	return span{first: uint8(h.rest >> 32), n: uint8(h.rest >> 40), size: uint8(h.rest >> 48)}
}

func (l Log) ring() ring {
	return ring{words: (*uint64)(l.Body.p), oldest: l.Oldest(), units: uint32(l.rest), span: l.span()}
}

func (l Log) setRing(r *ring) {
	l.stamp = uint64(r.oldest<<oldestShift | formRing)
	l.rest = uint64(r.units) | uint64(r.first)<<32 | uint64(r.n)<<40 | uint64(r.size)<<48
	if p := unsafe.Pointer(r.words); l.Body.p != p {
		l.Body.p = p
	}
}
