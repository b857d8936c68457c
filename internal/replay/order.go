package replay

import (
	"math/bits"
	"slices"
	"sync"
)

// A timeRange follows the times of the rows as they are loaded.
type timeRange struct {
	first, last int64
	unordered   bool
	// fraction says that some time is not a whole second.
	fraction bool
}

func (t *timeRange) add(micros int64) {
	t.unordered = t.unordered || micros < t.last
	t.fraction = t.fraction || micros%1e6 != 0
	t.first, t.last = min(t.first, micros), max(t.last, micros)
}

// maxDigitBits keeps the open pages of one pass within the processor's cache.
const maxDigitBits = 10

// sortByTime puts rows in time order, keeping the order of ties. It is a radix
// sort from the lowest digit: linear, with at most six passes.
func sortByTime(rows pageList, width int, times timeRange) pageList {
	if !times.unordered {
		return rows
	}
	d := digit{origin: times.first, inSeconds: !times.fraction}
	totalBits := bits.Len64(d.offset(times.last))
	passes := (totalBits + maxDigitBits - 1) / maxDigitBits
	d.bits = (totalBits + passes - 1) / passes

	// A dealer's open pages are worth having only for many rows.
	dealers := make([]dealer, min(workers(), 1+len(rows)>>d.bits))
	for ; d.shift < totalBits; d.shift += d.bits {
		var wg sync.WaitGroup
		for i := range dealers {
			share := rows[i*len(rows)/len(dealers) : (i+1)*len(rows)/len(dealers)]
			wg.Go(func() { dealers[i].deal(share, width, d) })
		}
		wg.Wait()
		rows = rows[:0]
		for bucket := range 1 << d.bits {
			for i := range dealers {
				rows = dealers[i].collect(rows, bucket)
			}
		}
	}
	return rows
}

// A digit is the part of the time that one pass sorts by.
type digit struct {
	origin      int64
	inSeconds   bool
	shift, bits int
}

func (d digit) offset(micros int64) uint64 {
	if d.inSeconds {
		return uint64(micros-d.origin) / 1e6
	}
	return uint64(micros - d.origin)
}

// A dealer deals rows into buckets, reusing the pages that it has emptied.
type dealer struct {
	open  [1 << maxDigitBits]page
	full  [1 << maxDigitBits]pageList
	spare pageList
}

func (d *dealer) deal(rows pageList, width int, by digit) {
	mask := uint64(1)<<by.bits - 1
	for _, source := range rows {
		for p := source; len(p) > 0; p = p[width:] {
			bucket := by.offset(row(p).micros()) >> by.shift & mask
			target := d.open[bucket]
			if cap(target)-len(target) < width {
				target = d.turnPage(bucket, width)
			}
			// For a few words this beats a call to copy.
			for _, word := range p[:width] {
				target = append(target, word)
			}
			d.open[bucket] = target
		}
		d.spare = append(d.spare, source[:0])
	}
}

// turnPage retires a bucket's open page and returns an empty one.
func (d *dealer) turnPage(bucket uint64, width int) page {
	d.retire(int(bucket))
	last := len(d.spare) - 1
	if last < 0 {
		return make(page, 0, pageRows*width)
	}
	empty := d.spare[last]
	d.spare = d.spare[:last]
	return empty
}

func (d *dealer) retire(bucket int) {
	if len(d.open[bucket]) > 0 {
		d.full[bucket] = append(d.full[bucket], d.open[bucket])
	}
	d.open[bucket] = nil
}

// collect moves a bucket's pages to the end of rows.
func (d *dealer) collect(rows pageList, bucket int) pageList {
	d.retire(bucket)
	rows = append(rows, d.full[bucket]...)
	d.full[bucket] = slices.Delete(d.full[bucket], 0, len(d.full[bucket]))
	return rows
}
