package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// A modelRun is the model's decision on each request.
type modelRun struct {
	options   Options
	requests  []modelRequest
	decisions []modelDecision
}

func runModel(options Options, requests []modelRequest) modelRun {
	return modelRun{options, requests, modelDecisions(requests, options.Policy.Rules, len(options.Count) > 0)}
}

func (m modelRun) count(match func(modelDecision) bool) int {
	return len(m.decisions) - len(slices.DeleteFunc(slices.Clone(m.decisions), match))
}

// ifCounting returns a figure that a summary has only with Options.Count.
func (m modelRun) ifCounting(n int) *int {
	if len(m.options.Count) == 0 {
		return nil
	}
	return &n
}

func (m modelRun) comparison(rule *policy.Rule) Comparison {
	return Comparison{
		Outcome:                m.summary(rule, 0).Outcome,
		PolicyRefused:          m.count(func(d modelDecision) bool { return !d.Allowed }),
		PolicyRefusedUncounted: m.ifCounting(m.count(func(d modelDecision) bool { return !d.Allowed && d.Uncounted })),
	}
}

// summary returns a rule's figures, without its settings and comparison.
func (m modelRun) summary(rule *policy.Rule, top int) RuleSummary {
	s := RuleSummary{Name: rule.Name, Outcome: Outcome{Limit: rule.Limit, Window: policy.FormatWindow(rule.Window), window: rule.Window}}
	requests, refused, uncounted, started := map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	var claims []modelClaim
	var units Units
	var bans Bans
	var others OtherLimits
	refusedUncounted := 0
	for i, r := range m.requests {
		c, applies := r.claim(rule)
		if !applies {
			continue
		}
		claims = append(claims, c)
		requests[c.key]++
		units.Asked += uint64(c.cost)
		if c.otherLimit {
			others.Requests++
		}
		d := m.decisions[i]
		if !d.blames(rule) {
			continue
		}
		refused[c.key]++
		s.Refused++
		units.Refused += uint64(c.cost)
		if c.otherLimit {
			others.Refused++
		}
		if r.uncounted {
			uncounted[c.key]++
			refusedUncounted++
		}
		if slices.Contains(d.bansStarted, rule.Name) {
			started[c.key]++
			bans.Started++
		}
		if slices.Contains(d.bansMet, rule.Name) {
			bans.Refused++
		}
	}
	s.Keys, s.KeysRefused, bans.Keys, s.RefusedUncounted = len(requests), len(refused), len(started), m.ifCounting(refusedUncounted)
	if rule.Shadow {
		s.Refused, s.WouldRefuse = 0, new(s.Refused)
		s.RefusedUncounted, s.WouldRefuseUncounted = m.ifCounting(0), s.RefusedUncounted
	}
	if rule.CostField != "" || m.options.CostField != "" {
		s.Units = &units
	}
	if rule.Ban != nil {
		s.Bans = &bans
	}
	if others.Requests > 0 {
		s.OtherLimits = &others
	}
	topKeys := func(by map[string]int) []KeyRefusals {
		ranked := slices.SortedFunc(maps.Keys(by), func(a, b string) int { return cmp.Or(by[b]-by[a], strings.Compare(a, b)) })
		keys := []KeyRefusals{}
		for i, key := range ranked[:min(top, len(ranked))] {
			keys = append(keys, KeyRefusals{Key: key, Requests: requests[key], Refused: refused[key], RefusedUncounted: m.ifCounting(uncounted[key])})
			if rule.Ban != nil {
				keys[i].Bans = new(started[key])
			}
		}
		return keys
	}
	s.MostRefused = topKeys(refused)
	if len(m.options.Count) > 0 {
		s.MostRefusedUncounted = topKeys(uncounted)
	}
	s.BusiestWindow, s.BusiestKey = modelPeaks(claims, rule)
	return s
}

func modelPeaks(claims []modelClaim, rule *policy.Rule) (overall, ofKey *Peak) {
	firstLine := map[string]int{} // chooses among peaks that are equal and end together
	for _, c := range claims {
		firstLine[c.key] = min(cmp.Or(firstLine[c.key], c.line), c.line)
	}
	raise := func(best *Peak, key string, earlier []modelClaim, c modelClaim) *Peak {
		demand, first := spentAt(append(earlier, c), c.micros, rule)
		p := &Peak{Key: key, Demand: uint64(demand), Span: spanOf(first, c.micros)}
		if demand == 0 {
			return best
		}
		if best == nil || p.Demand > best.Demand || p.Demand == best.Demand && p.Last.Equal(best.Last) && firstLine[key] < firstLine[best.Key] {
			return p
		}
		return best
	}
	var all []modelClaim
	byKey := map[string][]modelClaim{}
	for _, c := range claims {
		overall = raise(overall, "", all, c)
		if !c.otherLimit {
			ofKey = raise(ofKey, c.key, byKey[c.key], c)
		}
		if !c.uncounted {
			all = append(all, c)
		}
		if !c.uncounted && c.limit != rollcap.Unlimited {
			byKey[c.key] = append(byKey[c.key], c)
		}
	}
	return overall, ofKey
}
