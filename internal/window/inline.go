package window

import "unsafe"

// The inline form holds up to three entries of one unit each: the oldest time,
// and the gaps from the first entry to the second and from the second to the
// third. The second gap's top bits are the stamp's spare ones.
const (
	gapBits    = 36 // 19 hours
	maxGap     = 1<<gapBits - 1
	gapLowBits = 64 - gapBits
)

func (h *Head) rest() *uint64 { return &(*[2]uint64)(unsafe.Pointer(h))[1] }

func (h *Head) gaps() (first, second int64) {
	high := uint64(uint8(h.stamp >> formBits))
	return int64(*h.rest() & maxGap), int64(high<<gapLowBits | *h.rest()>>gapBits)
}

// setInline needs the gaps to entries that do not exist to be 0.
func (h *Head) setInline(units, oldest, firstGap, secondGap int64) {
	h.setStamp(oldest, secondGap>>gapLowBits<<formBits|units)
	*h.rest() = uint64(secondGap)<<gapBits | uint64(firstGap)
}

// appendInline records cost units at now if the Head alone can hold them.
func (h *Head) appendInline(now, cost int64) bool {
	units := h.form()
	if units+cost > maxInline {
		return false
	}
	if units == 0 {
		h.setInline(cost, now, 0, 0)
		return true
	}
	first, second := h.gaps()
	gap := now - h.Oldest() - first
	if gap > maxGap {
		return false
	}
	if units == 1 {
		first = gap
	} else {
		second = gap
	}
	h.setInline(units+cost, h.Oldest(), first, second)
	return true
}

func (h *Head) inlineTime(nth int64) int64 {
	first, second := h.gaps()
	switch nth {
	case 1:
		return h.Oldest()
	case 2:
		return h.Oldest() + first
	default:
		return h.Oldest() + first + second
	}
}

func (h *Head) inlineUnitsThrough(cutoff int64) int64 {
	var n int64
	for n < h.form() && h.inlineTime(n+1) <= cutoff {
		n++
	}
	return n
}

func (h *Head) trimInline(cutoff int64) {
	units, oldest := h.form(), h.Oldest()
	first, second := h.gaps()
	for units > 0 && oldest <= cutoff {
		units, oldest, first, second = units-1, oldest+first, second, 0
	}
	if units == 0 {
		oldest = 0
	}
	h.setInline(units, oldest, first, second)
}

// dropNewestInline removes the newest cost units.
func (h *Head) dropNewestInline(cost int64) {
	kept := *h
	*h = Head{}
	for nth := range kept.form() - cost {
		h.appendInline(kept.inlineTime(nth+1), 1)
	}
}
