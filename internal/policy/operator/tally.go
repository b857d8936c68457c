package operator

import (
	"container/list"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/store"
)

const (
	// Refusals are counted in periods, of which the last few make up the hour that is shown.
	period  = int64(10 * time.Minute / time.Microsecond)
	periods = 6

	// The policies' tallies share allTallyBytes, within these bounds for each. The least has
	// room for the longest key in each of its two parts.
	allTallyBytes                   = 32 << 20
	leastTallyBytes, mostTallyBytes = 2 * (rollcap.MaxKeyBytes + rowBytes), 128 << 10
	// rowBytes is about what a row takes beside its key.
	rowBytes = 256
)

// A tally counts one policy's refusals on this instance, for as many keys as its bytes allow.
//
// Half of those are for the keys refused most lately. A key that drops out of them is kept in the
// other half if it was refused more often than one there, so a flood of new keys cannot push out
// the most refused. A count is never too high, but leaves out refusals from before a key's row.
type tally struct {
	// id names the record in which the tally is shared. No other instance, nor a restart, has it.
	id store.RecordID

	mu     sync.Mutex
	budget int // for each half
	rows   map[logName]*row
	// recent has the first half's rows, newest first.
	recent      list.List
	recentBytes int
	most        []*row
	mostBytes   int
	// floor is at most the least count in most, as long as the period is floorPeriod.
	floor, floorPeriod int64
	// unshared is when the tally first changed since it was shared, or 0.
	unshared int64
}

// A logName has the name of the rule's key too, since a reload may change that.
type logName struct{ rule, keyName, key string }

type row struct {
	logName
	history
	// place is nil unless the row is among the recent.
	place *list.Element
}

// A history is the refusals of one key.
type history struct {
	// Last is the time of the latest, and Cost and Limit are those of its check. Limit is 0 if
	// it was the rule's own.
	Last  int64 `json:"last"`
	Cost  int   `json:"cost"`
	Limit int   `json:"limit,omitempty"`
	// Counts has one for the period of Last, and for each before it.
	Counts [periods]int64 `json:"counts"`
}

// count returns the refusals in the last hour, to the period.
func (h *history) count(now int64) (sum int64) {
	for _, n := range h.Counts[:periods-h.periodsOld(now)] {
		sum += n
	}
	return sum
}

func (h *history) periodsOld(now int64) int64 { return min(max(now/period-h.Last/period, 0), periods) }

func (h *history) add(now int64, check *rollcap.Check) {
	old := h.periodsOld(now)
	if old > 0 {
		copy(h.Counts[old:], h.Counts[:])
		clear(h.Counts[:old])
	}
	h.Counts[0]++
	h.Last, h.Cost, h.Limit = max(h.Last, now), check.Cost, 0
	if check.Limit != nil {
		h.Limit = *check.Limit
	}
}

func (n logName) bytes() int { return rowBytes + len(n.key) }

// keepTallies returns a tally for each policy, which goes on from any that its name had.
func (d *Desk) keepTallies(policies []*policy.Policy) map[string]*tally {
	budget := min(max(allTallyBytes/max(len(policies), 1), leastTallyBytes), mostTallyBytes) / 2
	d.mu.Lock()
	defer d.mu.Unlock()
	tallies := make(map[string]*tally, len(policies))
	for _, p := range policies {
		t := d.tallies[p.Name]
		if t == nil {
			t = &tally{id: randomID()}
		}
		t.mu.Lock()
		t.budget = budget
		t.mu.Unlock()
		tallies[p.Name] = t
	}
	d.tallies = tallies
	return tallies
}

// CountRefusal counts a check that the rule of that index has refused.
func (p *Policy) CountRefusal(rule int, check *rollcap.Check) {
	now, t := p.desk.clock.now(), p.tally
	name := logName{p.described.Rules[rule].Name, p.keyNames[rule], check.Key}
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.rows[name]
	if r == nil {
		r = t.insertLocked(name, now)
	}
	if r.place != nil {
		t.recent.MoveToFront(r.place)
	}
	r.add(now, check)
	if t.unshared == 0 {
		t.unshared = now
	}
}

// insertLocked adds a row to the recent ones. In a flood, it reuses the memory of the oldest.
func (t *tally) insertLocked(name logName, now int64) (r *row) {
	if t.rows == nil {
		t.rows = map[logName]*row{}
	}
	for t.recentBytes+name.bytes() > t.budget {
		if r != nil {
			t.recent.Remove(r.place)
		}
		r = t.recent.Back().Value.(*row)
		t.recent.MoveToFront(r.place)
		t.recentBytes -= r.bytes()
		delete(t.rows, r.logName)
		t.offerLocked(r, now)
	}
	if r == nil {
		r = new(row)
		r.place = t.recent.PushFront(r)
	}
	name.key = strings.Clone(name.key)
	r.logName, r.history = name, history{}
	t.rows[name] = r
	t.recentBytes += name.bytes()
	return r
}

// offerLocked copies a row to the most refused, if there is room or it beats enough of them.
func (t *tally) offerLocked(r *row, now int64) {
	count := r.count(now)
	for t.mostBytes+r.bytes() > t.budget {
		if t.floorPeriod == now/period && count <= t.floor {
			return
		}
		least := 0
		for i := range t.most {
			if t.most[i].count(now) < t.most[least].count(now) {
				least = i
			}
		}
		t.floor, t.floorPeriod = t.most[least].count(now), now/period
		if count > t.floor {
			t.mostBytes -= t.most[least].bytes()
			delete(t.rows, t.most[least].logName)
			t.most = slices.Delete(t.most, least, least+1)
		}
	}
	kept := &row{logName: r.logName, history: r.history}
	t.most = append(t.most, kept)
	t.mostBytes += kept.bytes()
	t.rows[kept.logName] = kept
	t.floor = min(t.floor, count)
}

// snapshot returns a copy of the rows.
func (t *tally) snapshot() []storedRow {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := make([]storedRow, 0, len(t.rows))
	for _, r := range t.rows {
		rows = append(rows, storedRow{r.rule, r.keyName, []byte(r.key), r.history})
	}
	return rows
}
