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
	totalBits := bits.Len64(d.timeOffset(times.last))
	passes := (totalBits + maxDigitBits - 1) / maxDigitBits
	d.bits = (totalBits + passes - 1) / passes
	team := newDealers(rows, d)
	for ; d.shift < totalBits; d.shift += d.bits {
		rows = slices.Concat(team.deal(rows, width, d)...)
	}
	return rows
}

// A digit is the bits of a row's time that one pass deals by.
type digit struct {
	origin      int64
	inSeconds   bool
	shift, bits int
}

func (d *digit) timeOffset(micros int64) uint64 {
	if d.inSeconds {
		return uint64(micros-d.origin) / 1e6
	}
	return uint64(micros - d.origin)
}

func (d *digit) bucket(r row) int { return int(d.timeOffset(r.micros()) >> d.shift & (1<<d.bits - 1)) }

// dealers share a pass, each taking a stretch of the rows.
type dealers []dealer

// newDealers adds a dealer only if there are rows enough to fill its pages.
func newDealers(rows pageList, by digit) dealers {
	return make(dealers, min(workers(), 1+len(rows)>>by.bits))
}

// deal moves the rows into a bucket for each value of the digit, keeping their
// order.
func (team dealers) deal(rows pageList, width int, by digit) []pageList {
	var wg sync.WaitGroup
	for i := range team {
		stretch := rows[i*len(rows)/len(team) : (i+1)*len(rows)/len(team)]
		wg.Go(func() { team[i].deal(stretch, width, by) })
	}
	wg.Wait()
	buckets := make([]pageList, 1<<by.bits)
	for bucket := range buckets {
		for i := range team {
			team[i].retire(bucket)
			buckets[bucket], team[i].full[bucket] = append(buckets[bucket], team[i].full[bucket]...), nil
		}
	}
	return buckets
}

// A dealer deals rows into buckets, reusing the pages that it has emptied.
type dealer struct {
	open  [1 << maxDigitBits]page
	full  [1 << maxDigitBits]pageList
	spare pageList
}

func (d *dealer) deal(rows pageList, width int, by digit) {
	for _, source := range rows {
		for p := source; len(p) > 0; p = p[width:] {
			bucket := by.bucket(row(p))
			if open := d.open[bucket]; cap(open)-len(open) < width {
				d.open[bucket] = d.turnPage(bucket, width)
			}
			d.open[bucket] = append(d.open[bucket], p[:width]...)
		}
		d.spare = append(d.spare, source[:0])
	}
}

// turnPage retires a bucket's open page and returns an empty one.
func (d *dealer) turnPage(bucket, width int) page {
	d.retire(bucket)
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
