package window

import (
	"math"
	"unsafe"
)

// A run is a bounded series of entries, oldest first, and is short enough to be searched from
// its start. It has size bytes of space, in which its records lie from start to end.
type run struct {
	*runHeader
	space *byte
}

type runHeader struct {
	// base is the time that the first record's gap counts from.
	base, newest int64
	units        uint32
	// last is where the newest record begins, or end if that is not known.
	start, last, end, size uint8
}

const (
	runHeaderBytes = int(unsafe.Sizeof(runHeader{}))
	// These sizes include the header.
	minRunBytes, maxRunBytes = 64, 208
	maxRunUnits              = math.MaxUint32
)

// fullSpace is the space of a run of the largest size.
type fullSpace [maxRunBytes - runHeaderBytes]byte

// A place is a point between a run's records.
type place struct {
	offset int
	// at is the time of the entry before the place, and units the sum of all before it.
	at, units int64
}

// emptyHeader returns the header of an empty run of so many bytes. Its first entry sets its times.
func emptyHeader(bytes int) runHeader {
	return runHeader{newest: EndOfTime, size: uint8(bytes - runHeaderBytes)}
}

// slice returns the run's space.
func (r run) slice() []byte { return unsafe.Slice(r.space, r.size) }

// bytes returns the memory that the run takes, and used the part of it that has records.
func (r *runHeader) bytes() int { return runHeaderBytes + int(r.size) }
func (r *runHeader) used() int  { return int(r.end - r.start) }

func (r *runHeader) empty() bool { return r.units == 0 }

func (r *runHeader) total() int64 { return int64(r.units) }

// oldest returns the time of the first entry, or 0 if there is none.
func (r run) oldest() int64 {
	if r.empty() {
		return 0
	}
	gap, _ := r.readNumber(int(r.start))
	return r.base + gap>>1
}

// seek returns the furthest place that has no entry made after cutoff before it, and at most
// maxUnits.
func (r run) seek(cutoff, maxUnits int64) place {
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

func (r run) unitsThrough(cutoff int64) int64 {
	if r.newest <= cutoff {
		return r.total()
	}
	return r.seek(cutoff, maxRunUnits).units
}

func (r run) timeOfUnit(nth int64) int64 {
	if nth == r.total() {
		return r.newest
	}
	p := r.seek(EndOfTime, nth-1)
	gap, _ := r.readNumber(p.offset)
	return p.at + gap>>1
}

// each yields the entries made after cutoff.
func (r run) each(cutoff int64, yield func(Entry) bool) (more bool) {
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

// lastID returns the highest id in the run, or 0.
func (r run) lastID() (id uint64) {
	r.each(-1, func(e Entry) bool {
		id = max(id, e.ID)
		return true
	})
	return id
}
