//go:build linux

package integration_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// clockSlack allows for a store's clock that runs a little faster than the callers'.
	clockSlack = 5 * time.Millisecond
	forever    = time.Duration(math.MaxInt64)
)

// A span is when a call was first sent and when it was answered, from the start of the run.
// It took effect in between.
type span struct{ sent, answered time.Duration }

func (s span) String() string {
	return fmt.Sprintf("%.3f to %.3f s", s.sent.Seconds(), s.answered.Seconds())
}

// A soakRule is a rule as the checker knows it.
type soakRule struct {
	policy, name string
	window       time.Duration
	// limits are all that it has in a run, and it begins with the first.
	limits []int
	// chargeAfter is set if an admission needs room for one unit and records none.
	chargeAfter bool
}

func (r *soakRule) String() string { return r.policy + "/" + r.name }

// An entry is an admission or a true cost that a server has acknowledged.
type entry struct {
	span
	units    int
	trueCost bool
	// released is when its refund or settle was first sent.
	released time.Duration
}

// A limitChange's span lasts until every instance is known to have the limit.
type limitChange struct {
	span
	limit int
}

// A soakRecord is what the callers have seen. It holds nothing that a server says of itself.
type soakRecord struct {
	began time.Time
	rules []*soakRule

	mu sync.Mutex
	// logs has each rule's entries by key.
	logs    map[*soakRule]map[string][]*entry
	changes map[*soakRule][]*limitChange
	// losses are the times at which the store may forget everything.
	losses []span
	counts map[string]int
	faults []string
}

func newSoakRecord(rules []*soakRule) *soakRecord {
	r := &soakRecord{
		began: time.Now(), rules: rules, counts: map[string]int{},
		logs: map[*soakRule]map[string][]*entry{}, changes: map[*soakRule][]*limitChange{},
	}
	for _, rule := range rules {
		r.logs[rule], r.changes[rule] = map[string][]*entry{}, []*limitChange{{limit: rule.limits[0]}}
	}
	return r
}

func (r *soakRecord) now() time.Duration { return time.Since(r.began) }

func (r *soakRecord) locked(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *soakRecord) count(what string) { r.locked(func() { r.counts[what]++ }) }

func (r *soakRecord) countOf(what string) (n int) {
	r.locked(func() { n = r.counts[what] })
	return n
}

func (r *soakRecord) addFault(format string, args ...any) {
	r.locked(func() { r.faults = append(r.faults, fmt.Sprintf(format, args...)) })
}

func (r *soakRecord) addLoss(when span) { r.locked(func() { r.losses = append(r.losses, when) }) }

func (r *soakRecord) add(rule *soakRule, key string, e entry) *entry {
	e.released = forever
	r.locked(func() { r.logs[rule][key] = append(r.logs[rule][key], &e) })
	return &e
}

// release is called before a refund or a settle is sent.
func (r *soakRecord) release(entries ...*entry) {
	r.locked(func() {
		for _, e := range entries {
			e.released = r.now()
		}
	})
}

// changeLimit is called before a limit is changed, and inForce once every instance has it.
func (r *soakRecord) changeLimit(rule *soakRule, limit int) (inForce func()) {
	change := &limitChange{span{r.now(), forever}, limit}
	r.locked(func() { r.changes[rule] = append(r.changes[rule], change) })
	return func() { r.locked(func() { change.answered = r.now() }) }
}

// mayHaveForgotten reports whether the store may have lost what it recorded since a time.
func (r *soakRecord) mayHaveForgotten(since time.Duration) (may bool) {
	r.locked(func() { may = r.lastLoss(forever) >= since })
	return may
}

// lastLoss returns the end of the last loss that began before a time, or -1.
func (r *soakRecord) lastLoss(before time.Duration) time.Duration {
	for _, loss := range slices.Backward(r.losses) {
		if loss.sent < before {
			return loss.answered
		}
	}
	return -1
}

// highestLimit returns the highest limit that any instance may have had during a span.
func (r *soakRecord) highestLimit(rule *soakRule, during span) (limit int) {
	for _, change := range slices.Backward(r.changes[rule]) {
		if change.sent > during.answered {
			continue
		}
		limit = max(limit, change.limit)
		if change.answered <= during.sent {
			break
		}
	}
	return limit
}

// fill returns the units that surely counted together in the window that ends with an
// admission's answer, and the limit that they must fit.
//
// The order of concurrent admissions is unknown, but whichever was judged last saw all the
// others. It was judged after this one was sent, so it saw the true costs up to then too.
func (r *soakRecord) fill(rule *soakRule, log []*entry, last *entry) (units, limit int) {
	start := max(last.answered-rule.window+clockSlack, r.lastLoss(last.answered))
	if last.sent <= start {
		return 0, math.MaxInt // it took too long to place
	}
	judged := last.span
	for _, e := range log {
		if e.sent <= start || e.answered > last.answered || e.released < last.answered {
			continue
		}
		concurrent := e.answered >= last.sent
		if concurrent && e.trueCost {
			continue
		}
		if concurrent {
			judged.sent = min(judged.sent, e.sent)
		}
		units += e.units
	}
	if rule.chargeAfter {
		units++
	}
	return units, r.highestLimit(rule, judged)
}

type soakVerdict struct{ faults, unproved, figures []string }

// judge checks that every admission fitted its window, and that each limit was reached.
func (r *soakRecord) judge() (v soakVerdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v.faults = slices.Clone(r.faults)
	for _, rule := range r.rules {
		r.judgeRule(rule, &v)
	}
	for _, proof := range []string{bansHeld, totalsExact, refunds, settles, charges, retries} {
		if r.counts[proof] == 0 {
			v.unproved = append(v.unproved, "there were no "+proof)
		}
	}
	return v
}

func (r *soakRecord) judgeRule(rule *soakRule, v *soakVerdict) {
	var admissions, over int
	reached := map[int]int{}
	for key, log := range r.logs[rule] {
		for _, e := range log {
			if e.trueCost {
				continue
			}
			admissions++
			units, limit := r.fill(rule, log, e)
			if units == limit {
				reached[limit]++
			} else if units > limit {
				over++
				v.faults = append(v.faults, fmt.Sprintf("%v: %s had %d units under a limit of %d, with the admission of %v", rule, key, units, limit, e.span))
			}
		}
	}
	figure := fmt.Sprintf("%-14v %6d admissions, %d over the limit", rule, admissions, over)
	for _, limit := range rule.limits {
		if limit == 0 {
			continue // no admission reaches it
		}
		figure += fmt.Sprintf(", %d filled the limit of %d", reached[limit], limit)
		// A short run ends before it has had every limit for long enough.
		if reached[limit] == 0 && (len(reached) == 0 || *soakTime >= timeToLevelOff) {
			v.unproved = append(v.unproved, fmt.Sprintf("%v never reached its limit of %d", rule, limit))
		}
	}
	v.figures = append(v.figures, figure)
}

func TestSoakFindsAWindowOverItsLimit(t *testing.T) {
	at := func(sent, answered time.Duration) span {
		return span{sent * time.Millisecond, answered * time.Millisecond}
	}
	rule := &soakRule{policy: "p", name: "r", window: time.Second, limits: []int{2}}
	// Each case comes between an admission at 10 ms and one at 900 ms, of one unit each.
	for name, c := range map[string]struct {
		between func(*soakRecord)
		fault   bool
	}{
		"nothing":            {func(*soakRecord) {}, false},
		"a third admission":  {func(r *soakRecord) { r.add(rule, "k", entry{span: at(500, 510), units: 1}) }, true},
		"a racing admission": {func(r *soakRecord) { r.add(rule, "k", entry{span: at(895, 920), units: 1}) }, true},
		"a slow admission":   {func(r *soakRecord) { r.add(rule, "k", entry{span: at(895, 1100), units: 1}) }, false},
		"a true cost":        {func(r *soakRecord) { r.add(rule, "k", entry{span: at(500, 510), units: 9, trueCost: true}) }, true},
		"a racing true cost": {func(r *soakRecord) { r.add(rule, "k", entry{span: at(895, 905), units: 9, trueCost: true}) }, false},
		"a refunded admission": {func(r *soakRecord) {
			r.add(rule, "k", entry{span: at(500, 510), units: 1}).released = 600 * time.Millisecond
		}, false},
		"a lower limit":         {func(r *soakRecord) { r.changes[rule] = append(r.changes[rule], &limitChange{at(500, 510), 1}) }, true},
		"a lower limit arrives": {func(r *soakRecord) { r.changes[rule] = append(r.changes[rule], &limitChange{at(500, 905), 1}) }, false},
	} {
		r := newSoakRecord([]*soakRule{rule})
		r.add(rule, "k", entry{span: at(10, 20), units: 1})
		c.between(r)
		r.add(rule, "k", entry{span: at(900, 910), units: 1})
		faults := r.judge().faults
		if (len(faults) > 0) != c.fault {
			t.Errorf("after %s, the faults are %q", name, strings.Join(faults, "; "))
		}
	}
}
