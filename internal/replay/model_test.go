package replay

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// The model judges by the definition, with none of replay's or the limiter's code.

type modelRequest struct {
	line   int
	micros int64
	cost   int
	fields map[string]string
}

// modelOverrides restates, by rule name, the overrides in modelPolicies.
var modelOverrides = map[string]map[string]int{
	"tiers":  {"u0": rollcap.Unlimited, "u1": 0, "u2": 40, "u3": 2},
	"pairs":  {"u0 + g1": 0, "u1 + g2": rollcap.Unlimited, "u0 + g0": 25},
	"tokens": {"g0": 0, "g1": 90},
}

// claim returns what a request asks of a rule, and the key's limit.
func (r modelRequest) claim(rule policy.Rule) (key string, asked modelRequest, limit int, applies bool) {
	key, applies = r.key(rule)
	for _, c := range rule.When {
		applies = applies && slices.Contains(c.Values, r.fields[c.Field.Name])
	}
	if text := r.fields[rule.CostField]; rule.CostField != "" {
		r.cost, _ = strconv.Atoi(text)
		applies = applies && (text != "" || rule.Optional)
	}
	limit, overridden := modelOverrides[rule.Name][key]
	if !overridden {
		limit = rule.Limit
	}
	return key, r, limit, applies
}

func (r modelRequest) key(rule policy.Rule) (string, bool) {
	parts := []string{}
	for _, field := range rule.Key {
		parts = append(parts, r.fields[field.Name])
	}
	return cmp.Or(strings.Join(parts, " + "), "all"), !slices.Contains(parts, "")
}

type modelDecision struct {
	Line        int      `json:"line"`
	Allowed     bool     `json:"allowed"`
	Remaining   *int     `json:"remaining"`
	Wait        *int64   `json:"retry_after_ms"`
	RefusedBy   []string `json:"refused_by"`
	WouldRefuse []string `json:"would_refuse,omitempty"`
}

func (d modelDecision) blames(rule policy.Rule) bool {
	return slices.Contains(d.RefusedBy, rule.Name) || slices.Contains(d.WouldRefuse, rule.Name)
}

func spentAt(entries []modelRequest, now int64, rule rollcap.Rule) (cost int, first int64) {
	for _, e := range slices.Backward(entries) {
		if e.micros <= now-rule.Window.Microseconds() {
			break
		}
		cost, first = cost+e.cost, e.micros
	}
	return cost, first
}

func modelDecisions(requests []modelRequest, rules []policy.Rule) []modelDecision {
	logs := map[[2]string][]modelRequest{}
	var decisions []modelDecision
	for _, r := range requests {
		d := modelDecision{Line: r.line, RefusedBy: []string{}}
		fitting := map[[2]string]modelRequest{}
		before, after, fitsAt, never := rollcap.Unlimited, rollcap.Unlimited, r.micros, false
		for _, rule := range rules {
			key, asked, limit, applies := r.claim(rule)
			if !applies || limit == rollcap.Unlimited || asked.cost == 0 && limit != 0 {
				continue
			}
			log := [2]string{rule.Name, key}
			spent, first := spentAt(logs[log], r.micros, rule.Rule)
			switch {
			case limit > 0 && spent+asked.cost <= limit:
				fitting[log] = asked
			case rule.Shadow:
				d.WouldRefuse = append(d.WouldRefuse, rule.Name)
			default:
				d.RefusedBy = append(d.RefusedBy, rule.Name)
			}
			if rule.Shadow {
				continue
			}
			before, after = min(before, limit-spent), min(after, limit-spent-asked.cost)
			never = never || limit == 0 || asked.cost > limit
			for spent > 0 && spent+asked.cost > limit {
				freed := first + rule.Window.Microseconds()
				fitsAt = max(fitsAt, freed)
				spent, first = spentAt(logs[log], freed, rule.Rule)
			}
		}
		room := before
		d.Allowed = len(d.RefusedBy) == 0
		if d.Allowed {
			room = after
			for log, asked := range fitting {
				logs[log] = append(logs[log], asked)
			}
		}
		if room != rollcap.Unlimited {
			d.Remaining = &room
		}
		if !never {
			d.Wait = new((fitsAt - r.micros + 999) / 1000)
		}
		decisions = append(decisions, d)
	}
	return decisions
}

func modelRule(requests []modelRequest, decisions []modelDecision, rule policy.Rule, top int) RuleSummary {
	s := RuleSummary{MostRefused: []KeyRefusals{}}
	firstLine := map[string]int{} // chooses among peaks that are equal and end together
	for _, r := range requests {
		if key, _, _, applies := r.claim(rule); applies && (firstLine[key] == 0 || r.line < firstLine[key]) {
			firstLine[key] = r.line
		}
	}
	raise := func(peak **Peak, key string, asked []modelRequest) {
		now := asked[len(asked)-1].micros
		demand, first := spentAt(asked, now, rule.Rule)
		p, best := &Peak{Key: key, Demand: uint64(demand), Span: spanOf(first, now)}, *peak
		if demand == 0 {
			return
		}
		if best == nil || p.Demand > best.Demand || p.Demand == best.Demand && p.Last.Equal(best.Last) && firstLine[key] < firstLine[best.Key] {
			*peak = p
		}
	}
	var all []modelRequest
	byKey, refusals := map[string][]modelRequest{}, map[string]int{}
	for i, r := range requests {
		if key, asked, _, applies := r.claim(rule); applies {
			all, byKey[key] = append(all, asked), append(byKey[key], asked)
			raise(&s.BusiestWindow, "", all)
			if _, overridden := modelOverrides[rule.Name][key]; !overridden {
				raise(&s.BusiestKey, key, byKey[key])
			}
			if decisions[i].blames(rule) {
				refusals[key]++
				s.Refused++
			}
		}
	}
	s.Keys, s.KeysRefused = len(byKey), len(refusals)
	if rule.Shadow {
		s.Refused, s.WouldRefuse = 0, new(s.Refused)
	}
	ranked := slices.SortedFunc(maps.Keys(refusals), func(a, b string) int { return cmp.Or(refusals[b]-refusals[a], strings.Compare(a, b)) })
	for _, key := range ranked[:min(top, len(ranked))] {
		s.MostRefused = append(s.MostRefused, KeyRefusals{Key: key, Requests: len(byKey[key]), Refused: refusals[key]})
	}
	return s
}

func count(decisions []modelDecision, match func(modelDecision) bool) int {
	return len(decisions) - len(slices.DeleteFunc(slices.Clone(decisions), match))
}

func countRefused(decisions []modelDecision) int {
	return count(decisions, func(d modelDecision) bool { return !d.Allowed })
}
