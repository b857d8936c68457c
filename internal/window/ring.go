package window

import (
	"math"
	"math/bits"
	"sort"
	"unsafe"

	"github.com/rollcap/rollcap/store"
)

// A ring is a bounded run of entries, oldest first, at one word each whatever
// their cost. Requests made in one microsecond share an entry. Its Body points to
// the first of size words, of which n are in use from first on.
//
// Only differences between words mean anything: an entry's word less the oldest
// entry's is its age above unitBits and, below, the units recorded before it. So
// both are sorted, and dropping old entries rewrites nothing. The total fits 32
// bits, because a ring that is near that takes no more.
type ring Log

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
func (r ring) word(i uint8) *uint64 {
	return (*uint64)(unsafe.Add(r.Body.p, wordBytes*int((r.first+i)&(r.size-1))))
}

func (r ring) offset(i uint8) uint64 { return *r.word(i) - *r.word(0) }

func (r ring) time(i uint8) int64 { return r.Oldest() + int64(r.offset(i)>>unitBits) }

// before sums the entries before entry i, which may be one past the newest.
func (r ring) before(i uint8) int64 {
	if i == r.n {
		return int64(r.units)
	}
	return int64(r.offset(i) & maxBefore)
}

func (r ring) bytes() int64 { return wordBytes * int64(r.size) }

// countThrough counts the entries made at or before cutoff.
func (r ring) countThrough(cutoff int64) uint8 {
	age := cutoff - r.Oldest()
	if age < 0 || r.n == 0 {
		return 0
	}
	// A log in use has only a few expired entries, so look near the start first.
	const near = 8
	base := *r.word(0)
	from, to := uint8(1), r.n
	for from < to {
		i := from
		if from >= near {
			i += (to - from) / 2
		}
		if int64((*r.word(i)-base)>>unitBits) > age {
			to = i
		} else {
			from = i + 1
		}
	}
	return from
}

func (r ring) unitsThrough(cutoff int64) int64 { return r.before(r.countThrough(cutoff)) }

func (r ring) timeOfUnit(nth int64) int64 {
	if r.units == uint32(r.n) { // each entry is one unit
		return r.time(uint8(nth - 1))
	}
	return r.time(uint8(sort.Search(int(r.n)-1, func(i int) bool { return r.before(uint8(i+1)) >= nth })))
}

// trim removes the entries made at or before cutoff, and returns their units.
func (r ring) trim(cutoff int64) (units uint32) {
	n := r.countThrough(cutoff)
	if n == r.n {
		units = r.units
		r.stamp, r.units, r.n = formRing, 0, 0
		return units
	}
	offset := r.offset(n)
	units = uint32(offset & maxBefore)
	r.stamp += offset >> unitBits << oldestShift
	r.units -= units
	r.first += n
	r.n -= n
	return units
}

// add records cost units at now if they fit the ring at its present size.
func (r ring) add(now, cost int64) bool {
	if r.n == 0 {
		if r.size == 0 {
			return false
		}
		r.setStamp(now, formRing)
		r.units, r.n = uint32(cost), 1
		return true
	}
	base, age := *r.word(0), uint64(now-r.Oldest())
	if (*r.word(r.n - 1)-base)>>unitBits != age {
		if r.n == r.size || !r.reaches(now) {
			return false
		}
		*r.word(r.n) = base + age<<unitBits + uint64(r.units)
		r.n++
	} else if r.units > math.MaxUint32-store.MaxLimit {
		return false
	}
	r.units += uint32(cost)
	return true
}

// addOrGrow is add, but moves to a larger ring if it must and the budget allows.
func (r ring) addOrGrow(now, cost int64, budget *Budget) bool {
	added := r.add(now, cost)
	if added {
		return true
	}
	grown := r.grow(budget)
	if !grown {
		return false
	}
	return r.add(now, cost)
}

// reaches reports whether a word can express a further entry at now.
func (r ring) reaches(now int64) bool { return now-r.Oldest() <= maxAge && r.units <= maxBefore }

// canGrowFor reports whether a larger ring would take a new entry at now.
func (r ring) canGrowFor(now int64) bool { return r.size < maxRing && (r.n == 0 || r.reaches(now)) }

func (r ring) grow(budget *Budget) bool { return r.resize(ringSize(int(r.size)+1), budget) }

// take removes cost units from the entry made at the given time.
func (r ring) take(at, cost int64) {
	i := r.countThrough(at) - 1
	for later := i + 1; later < r.n; later++ {
		*r.word(later) -= uint64(cost)
	}
	r.units -= uint32(cost)
	switch {
	case r.before(i+1) > r.before(i):
	case i == 0:
		r.trim(at)
	default:
		for r.n--; i < r.n; i++ {
			*r.word(i) = *r.word(i + 1)
		}
	}
}

// resize moves the entries to a ring of the given size, if the budget allows.
func (r ring) resize(size int, budget *Budget) bool {
	granted := budget.Take(wordBytes*int64(size) - r.bytes())
	if !granted {
		return false
	}
	words := newWords(size)
	for i := range r.n {
		words[i] = *r.word(i)
	}
	recycleWords((*uint64)(r.Body.p), int(r.size))
	r.Body.p, r.first, r.size = unsafe.Pointer(&words[0]), 0, uint8(size)
	return true
}

func (r ring) shrink(budget *Budget) {
	if r.size > 2*minRing && r.n <= r.size/4 {
		r.resize(ringSize(2*int(r.n)), budget)
	}
}

func (r ring) free(budget *Budget) {
	budget.Give(r.bytes())
	recycleWords((*uint64)(r.Body.p), int(r.size))
	*r.Head, *r.Body = Head{}, Body{}
}
