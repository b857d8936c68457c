package window

// dropBefore removes the entries before a place.
func (r run) dropBefore(p place) {
	r.start, r.base = uint8(p.offset), p.at
	r.units -= uint32(p.units)
}

// trim removes the entries made at or before cutoff. It returns the time of the oldest that
// is left, which means nothing if there is none.
//
// Calling seek in place of this loop makes an admission on one key take about 5% longer.
func (r run) trim(cutoff int64) (oldest int64) {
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

// add records an entry if it fits.
func (r run) add(e Entry) (added bool) {
	if r.total()+e.Units > maxRunUnits {
		return false
	}
	if r.empty() {
		*r.runHeader = runHeader{base: e.At, newest: e.At, size: r.size}
	}
	e.At = max(e.At, r.newest) // a negative gap would be written past the run's space
	if e.At == r.newest && e.ID == 0 {
		added = r.addToLast(e.Units)
	}
	if !added {
		added = r.write(int(r.end), record{e.At - r.newest, e.Units, e.ID})
	}
	if added {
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
func (r run) compact() { r.setRecords(r.slice()[r.start:r.end]) }

// setRecords copies the run's records, wherever they are, to the start of its space.
func (r run) setRecords(records []byte) {
	copy(r.slice(), records)
	r.start, r.last, r.end = 0, max(r.last, r.start)-r.start, r.end-r.start
}

// copyTo makes another run, which has the space, a copy of this one.
func (r run) copyTo(to run) {
	size := to.size
	*to.runHeader = *r.runHeader
	to.size = size
	to.setRecords(r.slice()[r.start:r.end])
}

// undo reverses the latest add, which had so many units.
func (r run) undo(units int64) {
	last, _ := r.read(int(r.last))
	r.units -= uint32(units)
	if last.units > units {
		r.write(int(r.last), record{gap: last.gap, units: last.units - units})
		return
	}
	r.end, r.newest = r.last, r.newest-last.gap
}

// refund removes the entry with an id, and returns it. It has no units if it is not here.
func (r run) refund(id uint64) Entry {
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
func (r run) cut(before, after place) {
	var space fullSpace
	header := *r.runHeader
	later := run{&header, &space[0]}
	later.dropBefore(after)
	later.setRecords(r.slice()[after.offset:r.end])
	r.last, r.end, r.newest, r.units = uint8(before.offset), uint8(before.offset), before.at, uint32(before.units)
	later.each(-1, r.add) // they fit, since only the first one's gap grows, and by less than was removed
}
