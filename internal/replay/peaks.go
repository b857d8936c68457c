package replay

import (
	"math"

	"github.com/rollcap/rollcap/internal/policy"
)

// A peak is the rolling window with the most demand. Of equal ones, it is the
// first to end.
type peak struct {
	// demand is the total cost asked for, whether allowed or not.
	demand      uint64
	first, last int64
	key         keyID
}

// outranks compares a key's peak with one that ends no later. Of equal peaks that end
// together, the key that the files name first wins.
func (p peak) outranks(other peak) bool {
	return p.demand > other.demand || p.demand == other.demand && p.last == other.last && p.key < other.key
}

// peaks are what the requests asked of one rule, whatever its limit.
type peaks struct {
	overall peak
	// ofKey is the highest that a key without an override reached by itself.
	ofKey peak
	// asked is the sum of all the costs.
	asked uint64
	// capped says that a cost was cut down to fit its row, so the sums may be higher.
	capped bool
}

// measurePeaks slides a rule's window over the rows.
func (t *requestTable) measurePeaks(rule int) (p peaks) {
	column, window := t.columnOf[rule], t.policy.Rules[rule].Window.Microseconds()
	costWord, overridden := t.columns[column].costWord, t.columns[column].overridden
	// total and byKey sum the costs in the window, whose oldest row is at tail.
	var total uint64
	byKey := make([]uint64, t.keysOf(rule).idLimit())
	tail := cursor{rest: t.pages, width: t.width()}
	largestCost := uint64(math.MaxUint32)
	if t.policy.Rules[rule].CostField != "" {
		largestCost = policy.MaxCost
	}
	var tailAtKeyPeak cursor
	for r := range t.pages.rows(tail.width) {
		id, now := r.key(column), r.micros()
		if id == noKey {
			continue
		}
		oldest := tail.row()
		for ; oldest.micros() <= now-window || oldest.key(column) == noKey; oldest = tail.row() {
			if leaving := oldest.key(column); leaving != noKey {
				cost := uint64(oldest.cost(costWord))
				total -= cost
				byKey[leaving] -= cost
			}
			tail.advance()
		}
		cost := uint64(r.cost(costWord))
		p.capped = p.capped || cost == largestCost
		p.asked += cost
		total += cost
		byKey[id] += cost
		if total > p.overall.demand {
			p.overall = peak{demand: total, first: oldest.micros(), last: now}
		}
		keyPeak := peak{demand: byKey[id], last: now, key: id}
		if keyPeak.outranks(p.ofKey) && overridden[id] == "" {
			p.ofKey = keyPeak
			tailAtKeyPeak = tail
		}
	}
	if p.ofKey.demand > 0 {
		for tailAtKeyPeak.row().key(column) != p.ofKey.key {
			tailAtKeyPeak.advance()
		}
		p.ofKey.first = tailAtKeyPeak.row().micros()
	}
	return p
}
