package window

import (
	"math"
	"unsafe"

	"github.com/rollcap/rollcap/store"
)

// A run is a bounded series of entries, oldest first. This is its header: size bytes follow
// it in memory, and its records lie in those from start to end. A run is short enough to be
// searched from its start.
type run struct {
	// base is the time that the first record's gap counts from.
	base, newest int64
	units        uint32
	// last is where the newest record begins, or end if that is not known.
	start, last, end, size uint8
}

const (
	runHeaderBytes = int(unsafe.Sizeof(run{}))
	// These sizes include the header.
	minRunBytes, maxRunBytes = 64, 240
	maxRunUnits              = math.MaxUint32
)

// A fullRun is a run of the largest size.
type fullRun struct {
	run
	_ [maxRunBytes - runHeaderBytes]byte
}

// A place is a point between a run's records.
type place struct {
	offset int
	// at is the time of the entry before the place, and units the sum of all before it.
	at, units int64
}

// emptyRun returns the header of a run of so many bytes. Its first entry sets its times.
func emptyRun(bytes int) run { return run{newest: EndOfTime, size: uint8(bytes - runHeaderBytes)} }

func (r *run) space() []byte { return unsafe.Slice(&r.word(0)[0], r.size) }

// bytes returns the memory that the run takes, and used the part of it that has records.
func (r *run) bytes() int { return runHeaderBytes + int(r.size) }
func (r *run) used() int  { return int(r.end - r.start) }

func (r *run) empty() bool { return r.units == 0 }

func (r *run) total() int64 { return int64(r.units) }

// oldest returns the time of the first entry, or 0 if there is none.
func (r *run) oldest() int64 {
	if r.empty() {
		return 0
	}
	gap, _ := r.readNumber(int(r.start))
	return r.base + gap>>1
}

// seek returns the furthest place that has no entry made after cutoff before it, and at most
// maxUnits.
func (r *run) seek(cutoff, maxUnits int64) place {
	p := place{offset: int(r.start), at: r.base}
	for p.offset < int(r.end) {
		gap, next := r.readNumber(p.offset)
		at, units := p.at+gap>>1, int64(1)
		if gap&1 != 0 {
			units, next = r.readUnits(next)
		}
		if at > cutoff || p.units+units > maxUnits {
			break
		}
		p = place{next, at, p.units + units}
	}
	return p
}

func (r *run) unitsThrough(cutoff int64) int64 {
	if r.newest <= cutoff {
		return r.total()
	}
	return r.seek(cutoff, maxRunUnits).units
}

func (r *run) timeOfUnit(nth int64) int64 {
	if nth == r.total() {
		return r.newest
	}
	p := r.seek(EndOfTime, nth-1)
	gap, _ := r.readNumber(p.offset)
	return p.at + gap>>1
}

// each yields the entries made after cutoff.
func (r *run) each(cutoff int64, yield func(Entry) bool) (more bool) {
	p := r.seek(cutoff, maxRunUnits)
	for p.offset < int(r.end) {
		rec, next := r.read(p.offset)
		p.offset, p.at = next, p.at+rec.gap
		if !yield(Entry{p.at, rec.units, rec.id}) {
			return false
		}
	}
	return true
}

// dropBefore removes the entries before a place.
func (r *run) dropBefore(p place) {
	r.start, r.base = uint8(p.offset), p.at
	r.units -= uint32(p.units)
}

// trim removes the entries made at or before cutoff. It returns the time of the oldest that
// is left, which means nothing if there is none. Most calls come here, and with seek in
// place of this loop they take 5% longer.
func (r *run) trim(cutoff int64) (oldest int64) {
	for r.start < r.end {
		gap, next := r.readNumber(int(r.start))
		oldest = r.base + gap>>1
		if oldest > cutoff {
			break
		}
		units := int64(1)
		if gap&1 != 0 {
			units, next = r.readUnits(next)
		}
		r.dropBefore(place{next, oldest, units})
	}
	return oldest
}

// add records an entry if it fits. Entries without an id share a record with the one before,
// if that is of the same microsecond.
func (r *run) add(e Entry) bool {
	gap := e.At - r.newest
	isPlain := gap > 0 && e.Units == 1 && e.ID == 0
	if !isPlain || int(r.end)+wordBytes > int(r.size) || r.units == maxRunUnits {
		return r.addAny(e)
	}
	r.last, r.end = r.end, uint8(r.writeNumber(int(r.end), gap<<1))
	r.newest = e.At
	r.units++
	return true
}

func (r *run) addAny(e Entry) bool {
	if r.total()+e.Units > maxRunUnits {
		return false
	}
	if r.empty() {
		*r = run{base: e.At, newest: e.At, size: r.size}
	}
	if e.At == r.newest && e.ID == 0 && r.last < r.end && int(r.end)+wordBytes <= int(r.size) {
		gap, next := r.readNumber(int(r.last))
		units := int64(2)
		if gap&1 != 0 {
			units, _ = r.readNumber(next)
		}
		if units&1 == 0 && units>>1+e.Units <= store.MaxLimit {
			r.word(int(r.last))[0] |= 1 << lengthBits
			r.end = uint8(r.writeNumber(next, units+e.Units<<1))
			r.units += uint32(e.Units)
			return true
		}
	}
	written := r.write(int(r.end), record{e.At - r.newest, e.Units, e.ID})
	if written {
		r.newest = e.At
		r.units += uint32(e.Units)
		return true
	}
	if r.start < r.size/4 { // a run so full would be compacted too often
		return false
	}
	r.compact()
	return r.add(e)
}

// compact moves the records to the start of the run's space.
func (r *run) compact() {
	space := r.space()
	copy(space, space[r.start:r.end])
	r.start, r.last, r.end = 0, max(r.last, r.start)-r.start, r.end-r.start
}

// copyTo makes an empty run, which has the space, a copy of this one.
func (r *run) copyTo(to *run) {
	r.compact()
	size := to.size
	*to = *r
	to.size = size
	copy(to.space(), r.space()[:r.end])
}

// undo reverses the latest add, which had so many units.
func (r *run) undo(units int64) {
	last, _ := r.read(int(r.last))
	r.units -= uint32(units)
	if last.units > units {
		r.write(int(r.last), record{gap: last.gap, units: last.units - units})
		return
	}
	r.end, r.newest = r.last, r.newest-last.gap
}

// refund removes the entry with an id, and returns it. It has no units if it is not here.
func (r *run) refund(id uint64) Entry {
	p := place{offset: int(r.start), at: r.base}
	for p.offset < int(r.end) {
		rec, next := r.read(p.offset)
		after := place{next, p.at + rec.gap, p.units + rec.units}
		if rec.id == id {
			r.cut(p, after)
			return Entry{after.at, rec.units, id}
		}
		if rec.id > id {
			break
		}
		p = after
	}
	return Entry{}
}

// cut removes the record between two places.
func (r *run) cut(before, after place) {
	var later fullRun
	if after.offset < int(r.end) {
		later.run = *r
		copy(later.space(), r.space())
		later.dropBefore(after)
	}
	r.last, r.end, r.newest, r.units = uint8(before.offset), uint8(before.offset), before.at, uint32(before.units)
	later.each(-1, r.add) // they fit, since only the first one's gap grows, and by less than was removed
}

// lastID returns the highest id in the run, or 0.
func (r *run) lastID() (id uint64) {
	r.each(-1, func(e Entry) bool {
		id = max(id, e.ID)
		return true
	})
	return id
}
