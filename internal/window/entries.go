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
		case formRun:
			l.run().each(cutoff, yield)
		case formChain:
			l.chain().each(cutoff, yield)
		default:
			l.eachInline(cutoff, yield)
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
