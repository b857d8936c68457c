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
	// key is noKey for all keys together.
	key keyID
}

// outranks compares a key's peak with one that ends no later. Of equal peaks that end
// together, the key that the files name first wins.
func (p peak) outranks(other peak) bool {
	return p.demand > other.demand || p.demand == other.demand && p.last == other.last && p.key < other.key
}

// peaks are what the requests asked of one rule, whatever its limit.
type peaks struct {
	overall peak
	// ofKey is the highest that one key reached, with a request that had the rule's limit.
	ofKey peak
	// asked is the sum of all the costs.
	asked uint64
	// capped says that a cost was cut down to fit its row, so the sums may be higher.
	capped bool
}

// measurePeaks slides a window over the column's rows. A request that is not counted adds
// to the demand only at its own moment, as it does to a log.
func (c *keyColumn) measurePeaks(window int64) (p peaks) {
	// total and byKey sum the costs in the window, whose oldest row is at tail.
	var total uint64
	byKey := make([]uint64, c.keys.idLimit())
	tail := c.rows.cursor()
	largestCost := uint64(math.MaxUint32)
	if c.rule.CostField != "" {
		largestCost = policy.MaxCost
	}
	var tailAtPeak, tailAtKeyPeak cursor
	for r := range c.rows.all() {
		id, now := c.key(r), r.micros()
		if id == noKey {
			continue
		}
		for oldest := tail.row(); oldest.micros() <= now-window; oldest = tail.row() {
			if leaving := c.key(oldest); leaving != noKey {
				inTotal, inKey := c.lastingCost(oldest)
				total -= inTotal
				byKey[leaving] -= inKey
			}
			tail.advance()
		}
		cost := uint64(c.cost(r))
		p.capped = p.capped || cost == largestCost
		p.asked += cost
		if total+cost > p.overall.demand {
			p.overall, tailAtPeak = peak{demand: total + cost, last: now}, tail
		}
		keyPeak := peak{demand: byKey[id] + cost, last: now, key: id}
		if keyPeak.outranks(p.ofKey) && c.limit(r) == rulesLimit {
			p.ofKey, tailAtKeyPeak = keyPeak, tail
		}
		inTotal, inKey := c.lastingCost(r)
		total += inTotal
		byKey[id] += inKey
	}
	c.findStart(&p.overall, tailAtPeak)
	c.findStart(&p.ofKey, tailAtKeyPeak)
	return p
}

// lastingCost returns what a row adds for a whole window to the demand of all keys, and to
// that of its key, whose log does not record an unlimited request.
func (c *keyColumn) lastingCost(r row) (inTotal, inKey uint64) {
	if !c.rows.isCounted(r) {
		return 0, 0
	}
	cost := uint64(c.cost(r))
	if c.limit(r) == unlimited {
		return cost, 0
	}
	return cost, cost
}

// findStart sets the time of a peak's first request, given the oldest row of its window.
func (c *keyColumn) findStart(p *peak, oldest cursor) {
	if p.demand == 0 {
		return
	}
	isPart := func(r row) bool {
		if p.key == noKey {
			return c.key(r) != noKey && c.rows.isCounted(r)
		}
		return c.key(r) == p.key && c.rows.isCounted(r) && c.limit(r) != unlimited
	}
	for oldest.row().micros() < p.last && !isPart(oldest.row()) {
		oldest.advance()
	}
	p.first = oldest.row().micros()
}
