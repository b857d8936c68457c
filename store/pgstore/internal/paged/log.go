// Package paged keeps a log in rows of bounded size, so that a call reads and
// writes only a few of them. It does no I/O: a search that lacks a page notes it
// in [Log.Wanted], and is repeated once the page has been supplied.
//
// The root is a list of items in order of time. The newest are entries. When
// there are too many of one height, the oldest move to a page, and an item one
// higher, with their sum, takes their place. A short log is only its root.
//
// Start at [Log]. This file searches it, change.go changes it and save.go turns it
// into rows.
package paged

import (
	"iter"
	"slices"

	"github.com/rollcap/rollcap/internal/window"
)

// An item is an entry or, if it has a height, stands for a page.
type item struct {
	// at is the entry's time, or that of the newest entry that the page was given.
	at    int64
	units int64
	// id is the entry's ticket or 0, or the page's Key.ID.
	id     int64
	height int
}

func (it item) key() Key { return Key{it.height, it.id} }

// A Key names a page of a log. A page of height 1, a leaf, has entries.
type Key struct {
	Height int
	// ID rises from leaf to leaf, and is the time of the newest entry unless an earlier
	// leaf has that ID. A higher page has the ID of its last leaf.
	ID int64
}

// A Log is a root and the pages that have been supplied. The zero Log is empty.
type Log struct {
	// Latest is the time of the latest admission, even if it was refunded.
	Latest int64
	// Wanted lists the pages that searches have lacked. While it has any, or Err
	// is set, their answers mean nothing.
	Wanted []Key
	// Err says that the root or a page is damaged.
	Err error

	root []item
	// floor is below the ID of every page in use.
	floor int64
	pages map[Key]*page
}

type page struct {
	// data is what was supplied, until a search needs items.
	data    []byte
	items   []item
	changed bool
}

// HasPages reports whether the log is more than its root.
func (l *Log) HasPages() bool { return len(l.root) > 0 && l.root[0].height > 0 }

// Supply gives the log a page, which it need not have asked for. Data is empty
// if there is no such page.
func (l *Log) Supply(key Key, data []byte) {
	if l.pages[key] == nil {
		l.putPage(key, &page{data: data})
	}
	l.Wanted = slices.DeleteFunc(l.Wanted, func(wanted Key) bool { return wanted == key })
}

func (l *Log) putPage(key Key, p *page) {
	if l.pages == nil {
		l.pages = map[Key]*page{}
	}
	l.pages[key] = p
}

// open returns the items of the page that parent stands for, or none if it is
// wanted or damaged.
func (l *Log) open(parent item) []item {
	p := l.pages[parent.key()]
	if p == nil {
		if !slices.Contains(l.Wanted, parent.key()) {
			l.Wanted = append(l.Wanted, parent.key())
		}
		return nil
	}
	if p.items == nil && l.Err == nil {
		p.items, l.Err = decodePage(p.data, parent)
	}
	return p.items
}

func sum(items []item) (units int64) {
	for i := range items {
		units += items[i].units
	}
	return units
}

// Units implements [window.Series].
func (l *Log) Units(cutoff int64) (through, total int64) {
	items := l.root
	for {
		old := countThrough(items, cutoff)
		through += sum(items[:old])
		if old == len(items) || items[old].height == 0 || items[old].units == 0 {
			return through, sum(l.root)
		}
		items = l.open(items[old])
	}
}

// countThrough counts the items that end at or before cutoff.
func countThrough(items []item, cutoff int64) (n int) {
	for n < len(items) && items[n].at <= cutoff {
		n++
	}
	return n
}

// TimeOfUnit implements [window.Series].
func (l *Log) TimeOfUnit(nth int64) int64 {
	items := l.root
	for len(items) > 0 {
		first := items[0]
		switch {
		case nth > first.units:
			nth -= first.units
			items = items[1:]
		case first.height > 0:
			items = l.open(first)
		default:
			return first.at
		}
	}
	return 0
}

// After yields the entries made after cutoff, oldest first.
func (l *Log) After(cutoff int64) iter.Seq[window.Entry] {
	return func(yield func(window.Entry) bool) { l.each(l.root, cutoff, yield) }
}

// readAhead is how many pages a listing asks for at once.
const readAhead = 8

func (l *Log) each(items []item, cutoff int64, yield func(window.Entry) bool) (more bool) {
	for _, it := range items[countThrough(items, cutoff):] {
		switch {
		case it.units == 0:
		case it.height > 0:
			more := l.each(l.open(it), cutoff, yield)
			if !more || len(l.Wanted) >= readAhead {
				return false
			}
		default:
			more := yield(window.Entry{At: it.at, Units: it.units, ID: uint64(it.id)})
			if !more {
				return false
			}
		}
	}
	return true
}
