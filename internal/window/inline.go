package window

// An inline is the inline form, unpacked: up to three entries of one unit each, as
// the oldest time and the gaps to the second entry and from it to the third. The
// gap to a missing entry is 0.
//
// Its methods are small enough to be inlined, and do not branch on the number of
// entries, which a processor cannot predict.
type inline struct{ units, oldest, first, second int64 }

// In a Head, the top bits of the second gap go in the spare bits of stamp.
const (
	gapBits    = 36 // 19 hours
	maxGap     = 1<<gapBits - 1
	gapLowBits = 64 - gapBits
)

func (h *Head) inline() inline {
	stamp, rest := h.stamp, h.rest
	return inline{
		units:  int64(stamp & maxInline),
		oldest: int64(stamp >> oldestShift),
		first:  int64(rest & maxGap),
		second: int64(uint64(uint8(stamp>>formBits))<<gapLowBits | rest>>gapBits),
	}
}

func (h *Head) setInline(in inline) {
	h.setStamp(in.oldest, in.second>>gapLowBits<<formBits|in.units)
	h.rest = uint64(in.second)<<gapBits | uint64(in.first)
}

// add returns the log with cost units at now, which is good only if they fit.
func (in inline) add(now, cost int64) (_ inline, fits bool) {
	if in.units == 0 {
		in.oldest = now
	}
	gap := now - in.oldest - in.first
	if in.units == 1 {
		in.first = gap
	}
	if in.units == 2 {
		in.second = gap
	}
	in.units += cost
	return in, in.units <= maxInline && gap <= maxGap
}

// trim returns the log without the entries made at or before cutoff.
func (in inline) trim(cutoff int64) inline {
	// Each mask is all ones if that entry stays. A missing one follows the last.
	cutoff -= in.oldest
	keep1, keep2, keep3 := cutoff>>63, (cutoff-in.first)>>63, (cutoff-in.first-in.second)>>63
	return inline{
		(in.units - 2 - keep1 - keep2) & keep3,
		(in.oldest + in.first&^keep1 + in.second&^keep2) & keep3,
		in.first&keep1 | in.second&keep2&^keep1,
		in.second & keep1,
	}
}

func (in inline) timeOfUnit(nth int64) int64 {
	return [...]int64{0, in.first, in.first + in.second}[nth-1] + in.oldest
}

// oldestUnits returns the log with only its oldest n units.
func (in inline) oldestUnits(n int64) (kept inline) {
	for nth := range n {
		kept, _ = kept.add(in.timeOfUnit(nth+1), 1)
	}
	return kept
}

// reservedUnit returns the entry of a log in formReserved.
func (h *Head) reservedUnit() Entry {
	return Entry{At: h.noted().Oldest, Units: 1, ID: h.rest}
}

// eachInline yields the entries made after cutoff of a log that has no Body.
func (h *Head) eachInline(cutoff int64, yield func(Entry) bool) {
	if h.form() == formReserved {
		if e := h.reservedUnit(); e.At > cutoff {
			yield(e)
		}
		return
	}
	in := h.inline().trim(cutoff)
	for nth := range in.units {
		if !yield(Entry{At: in.timeOfUnit(nth + 1), Units: 1}) {
			return
		}
	}
}
