package window

import (
	"iter"

	"github.com/rollcap/rollcap/store"
)

// An Entry is units recorded at one time. ID is their reservation's, or 0.
type Entry struct {
	At, Units int64
	ID        uint64
}

// After yields the entries made after cutoff, oldest first. Appending them to an
// empty log, in that order, makes an equal one.
func (l Log) After(cutoff int64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		switch l.form() {
		case formRing:
			ring(l).each(cutoff, nil, yield)
		case formChain:
			c := l.chain()
			_ = c.front.each(cutoff, yield) && c.middle.each(cutoff, yield) && c.back.each(cutoff, yield)
		default:
			in := l.inline().trim(cutoff)
			for nth := range in.units {
				if !yield(Entry{At: in.timeOfUnit(nth + 1), Units: 1}) {
					return
				}
			}
		}
	}
}

// List returns the answer of [store.Ledger.Entries], given a log's entries in the
// window that ends now.
func List(entries iter.Seq[Entry], now, window int64) (list []store.Entry) {
	for e := range entries {
		switch left := e.At + window - now; {
		case len(list) > 0 && list[len(list)-1].Left == left:
			list[len(list)-1].Units += e.Units
		case len(list) == store.MaxEntries:
			return list
		default:
			list = append(list, store.Entry{Units: e.Units, Left: left})
		}
	}
	return list
}

// each yields a ring's entries, with the units of each reservation as an entry apart.
func (r ring) each(cutoff int64, reservations []reservation, yield func(Entry) bool) bool {
	for i := r.countThrough(cutoff); i < r.n; i++ {
		at, units := r.time(i), r.before(i+1)-r.before(i)
		for ; len(reservations) > 0 && reservations[0].at <= at; reservations = reservations[1:] {
			if reserved := reservations[0]; reserved.at == at {
				units -= reserved.cost
				if !yield(Entry{at, reserved.cost, reserved.id}) {
					return false
				}
			}
		}
		for ; units > 0; units -= store.MaxLimit { // true costs can add up to more than one Append takes
			if !yield(Entry{At: at, Units: min(units, store.MaxLimit)}) {
				return false
			}
		}
	}
	return true
}

func (r *run) each(cutoff int64, yield func(Entry) bool) bool {
	return r.ring().each(cutoff, r.reservations, yield)
}

func (n *node) each(cutoff int64, yield func(Entry) bool) bool {
	return n == nil || (n.Oldest() <= cutoff || n.older.each(cutoff, yield)) && n.run.each(cutoff, yield) && n.newer.each(cutoff, yield)
}
