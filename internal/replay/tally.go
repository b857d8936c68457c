package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/policy"
)

// A tally counts the refusals under one policy.
type tally struct {
	// The uncounted and the banned are among the refused.
	refused, refusedUncounted, banned int
	// wouldRefuse counts the allowed requests that a shadow rule would refuse.
	wouldRefuse int
	// rules is nil for a rule that is not watched.
	rules []*ruleTally
}

// A ruleTally counts what one rule refused, or as a shadow would have.
type ruleTally struct {
	// uncounted is nil if all requests are counted, and bans if the rule has no ban.
	refused, uncounted, bans keyCounts
	units                    uint64
	// duringBans counts the refusals of a key that was already banned, and atOtherLimits
	// those of a request whose limit was not the rule's.
	duringBans, atOtherLimits int
}

// keyCounts has a count for each key of a column, by id.
type keyCounts []uint32

// totals returns the sum of the counts, and how many keys have any.
func (c keyCounts) totals() (sum, keys int) {
	for _, count := range c {
		if count > 0 {
			sum += int(count)
			keys++
		}
	}
	return sum, keys
}

// of returns a key's count, or nil if these counts are not kept.
func (c keyCounts) of(id keyID) *int {
	if c == nil {
		return nil
	}
	return new(int(c[id]))
}

// tally judges the rows under a policy, and adds them to the timeline if there is one.
func (t *requestTable) tally(ctx context.Context, p *policy.Policy, watched func(rule int) bool, overTime *timeline) (tally, error) {
	counts := tally{rules: make([]*ruleTally, len(p.Rules))}
	for rule := range p.Rules {
		if watched(rule) {
			counts.rules[rule] = newRuleTally(t.columnFor(rule))
		}
	}
	err := t.judgeAll(ctx, p, func(r row, res *result) {
		if overTime != nil {
			overTime.add(r.micros(), res)
		}
		if len(res.refusals) > 0 {
			counts.add(res)
		}
	})
	return counts, err
}

// add counts a request that some rule refused, or would have.
func (t *tally) add(res *result) {
	for i := range res.refusals {
		r := &res.refusals[i]
		if ofRule := t.rules[r.rule]; ofRule != nil {
			ofRule.add(r, res.counted)
		}
	}
	if res.allowed {
		t.wouldRefuse++
		return
	}
	t.refused++
	if !res.counted {
		t.refusedUncounted++
	}
	if res.banned {
		t.banned++
	}
}

func newRuleTally(column *keyColumn) *ruleTally {
	t := &ruleTally{refused: make(keyCounts, column.keys.idLimit())}
	if column.rows.uncountedWord != 0 {
		t.uncounted = make(keyCounts, len(t.refused))
	}
	if column.rule.Ban != nil {
		t.bans = make(keyCounts, len(t.refused))
	}
	return t
}

func (t *ruleTally) add(r *refusal, counted bool) {
	t.refused[r.key]++
	t.units += uint64(r.cost)
	if !counted {
		t.uncounted[r.key]++
	}
	if r.limit != rulesLimit {
		t.atOtherLimits++
	}
	if r.startsBan {
		t.bans[r.key]++
	} else if r.banned {
		t.duringBans++
	}
}

// requestCounts describes the requests that a column's rules applied to.
type requestCounts struct {
	byKey keyCounts
	// atOtherLimits counts those whose limit was not the rule's.
	atOtherLimits int
}

func (c *keyColumn) countRequests() requestCounts {
	counts := requestCounts{byKey: make(keyCounts, c.keys.idLimit())}
	for r := range c.rows.all() {
		counts.byKey[c.key(r)]++
		if c.limit(r) != rulesLimit {
			counts.atOtherLimits++
		}
	}
	return counts
}

type rankedKey struct {
	id      keyID
	text    string // as shown
	refused uint32
}

// mostRefused returns up to n keys, by refusals and then by text.
func mostRefused(rule *policy.Rule, keys *keySet, refusals keyCounts, n int) []rankedKey {
	if n == 0 {
		return nil
	}
	compare := func(a, b rankedKey) int {
		return cmp.Or(cmp.Compare(b.refused, a.refused), strings.Compare(a.text, b.text))
	}
	var top []rankedKey
	// Trimming as it goes keeps the list short, however many keys were refused.
	fewest := uint32(1) // the refusals that a key needs to stand a chance
	trim := func() {
		slices.SortFunc(top, compare)
		if len(top) > n {
			top = top[:n]
			fewest = top[n-1].refused
		}
	}
	for id, key := range keys.all() {
		if refusals[id] < fewest {
			continue
		}
		top = append(top, rankedKey{id, rule.DisplayKey(string(key)), refusals[id]})
		if len(top)/2 > n {
			trim()
		}
	}
	trim()
	return top
}
