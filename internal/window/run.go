package window

import (
	"cmp"
	"slices"
	"unsafe"
)

// A run is a ring and the reservations among its entries.
type run struct {
	Head
	body  Body
	holds []hold // in order of time and id; at most maxRing
	// lastID is at least every id here and in older runs, and less than every
	// id in newer ones.
	lastID uint64
}

// A hold says which units a reservation recorded. Units of one microsecond are
// alike, so the entries themselves need no identity.
type hold struct {
	id       uint64
	at, cost int64
}

const holdBytes = int64(unsafe.Sizeof(hold{}))

func (r *run) ring() ring { return ring{&r.Head, &r.body} }

func (r *run) total() int64 { return int64(r.units) }

func (r *run) bytes() int64 { return r.ring().bytes() + holdBytes*int64(cap(r.holds)) }

// resizeHolds gives the holds the given capacity, if the budget allows.
func (r *run) resizeHolds(capacity int, budget *Budget) bool {
	if !budget.Take(holdBytes * int64(capacity-cap(r.holds))) {
		return false
	}
	r.holds = append(make([]hold, 0, capacity), r.holds...)
	return true
}

func (r *run) trim(cutoff int64) {
	r.ring().trim(cutoff)
	expired := 0
	for expired < len(r.holds) && r.holds[expired].at <= cutoff {
		expired++
	}
	if expired > 0 {
		r.holds = slices.Delete(r.holds, 0, expired)
	}
}

// refund takes back the units of the reservation id, if it is here.
func (r *run) refund(id uint64, budget *Budget) {
	i, found := slices.BinarySearchFunc(r.holds, id, func(h hold, id uint64) int { return cmp.Compare(h.id, id) })
	if found {
		r.ring().take(r.holds[i].at, r.holds[i].cost)
		r.holds = slices.Delete(r.holds, i, i+1)
		r.shrink(budget)
	}
}

func (r *run) shrink(budget *Budget) {
	r.ring().shrink(budget)
	if cap(r.holds) > 2 && len(r.holds) <= cap(r.holds)/4 {
		r.resizeHolds(2*len(r.holds), budget)
	}
}

func (r *run) free(budget *Budget) {
	budget.Give(holdBytes * int64(cap(r.holds)))
	r.holds = nil
	r.ring().free(budget)
}
