package replay

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
)

// A tally counts the refusals under one policy.
type tally struct {
	refused int
	// wouldRefuse counts the allowed requests that a shadow rule would refuse.
	wouldRefuse int
	rules       []ruleTally
}

// A ruleTally counts what one rule refused, or as a shadow would have.
type ruleTally struct {
	// byKey has the refusals of each key, by id. It is nil if the rule is not watched.
	byKey []uint32
	units uint64
}

// tally judges the rows under a policy, and adds them to the timeline if there is one.
func (t *requestTable) tally(ctx context.Context, p *policy.Policy, watched func(rule int) bool, overTime *timeline) (tally, error) {
	counts := tally{rules: make([]ruleTally, len(p.Rules))}
	for rule := range p.Rules {
		if watched(rule) {
			counts.rules[rule].byKey = make([]uint32, t.keysOf(rule).idLimit())
		}
	}
	err := t.judgeAll(ctx, p, func(r row, res result) {
		if overTime != nil {
			overTime.add(r.micros(), res)
		}
		if !res.refusedBy.Empty() {
			counts.refused++
		} else if !res.wouldRefuse.Empty() {
			counts.wouldRefuse++
		}
		for _, blamed := range []*reply.RuleSet{&res.refusedBy, &res.wouldRefuse} {
			for rule := range blamed.All() {
				if ofRule := &counts.rules[rule]; ofRule.byKey != nil {
					ofRule.byKey[r.key(t.columnOf[rule])]++
					ofRule.units += uint64(r.cost(t.columns[t.columnOf[rule]].costWord))
				}
			}
		}
	})
	return counts, err
}

// totals returns how many requests and how many keys the rule refused.
func (t *ruleTally) totals() (requests, keys int) {
	for _, count := range t.byKey {
		if count > 0 {
			requests += int(count)
			keys++
		}
	}
	return requests, keys
}

// countRequests returns how many requests each key of a column made, by id.
func (t *requestTable) countRequests(column int) []uint32 {
	requests := make([]uint32, t.columns[column].keys.idLimit())
	for r := range t.pages.rows(t.width()) {
		requests[r.key(column)]++
	}
	return requests
}

type rankedKey struct {
	id      keyID
	text    string // as shown
	refused uint32
}

// mostRefused returns up to n keys, by refusals and then by text.
func mostRefused(rule *policy.Rule, keys *keySet, refusals []uint32, n int) []rankedKey {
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
