package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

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

func (r modelRequest) key(rule policy.Rule) (string, bool) {
	parts := []string{}
	for _, field := range rule.Key {
		parts = append(parts, r.fields[field.Name])
	}
	return cmp.Or(strings.Join(parts, " + "), "all"), !slices.Contains(parts, "")
}

type modelDecision struct {
	Line      int      `json:"line"`
	Allowed   bool     `json:"allowed"`
	Remaining *int     `json:"remaining"`
	Wait      *int64   `json:"retry_after_ms"`
	RefusedBy []string `json:"refused_by"`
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
		var used [][2]string
		room, fitsAt, never := rollcap.Unlimited, r.micros, false
		for _, rule := range rules {
			key, applies := r.key(rule)
			if !applies {
				continue
			}
			log := [2]string{rule.Name, key}
			spent, first := spentAt(logs[log], r.micros, rule.Rule)
			used, room, never = append(used, log), min(room, rule.Limit-spent), never || r.cost > rule.Limit
			if spent+r.cost > rule.Limit {
				d.RefusedBy = append(d.RefusedBy, rule.Name)
			}
			for spent > 0 && spent+r.cost > rule.Limit {
				freed := first + rule.Window.Microseconds()
				fitsAt = max(fitsAt, freed)
				spent, first = spentAt(logs[log], freed, rule.Rule)
			}
		}
		if d.Allowed = len(d.RefusedBy) == 0; d.Allowed {
			room -= r.cost
			for _, log := range used {
				logs[log] = append(logs[log], r)
			}
		}
		if len(used) > 0 {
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
	firstLine := map[string]int{} // settles peaks that are equal and end together
	for _, r := range requests {
		if key, _ := r.key(rule); firstLine[key] == 0 || r.line < firstLine[key] {
			firstLine[key] = r.line
		}
	}
	raise := func(peak **Peak, key string, asked []modelRequest) {
		now := asked[len(asked)-1].micros
		demand, first := spentAt(asked, now, rule.Rule)
		p, best := &Peak{key, uint64(demand), spanOf(first, now)}, *peak
		if best == nil || p.Demand > best.Demand || p.Demand == best.Demand && p.Last.Equal(best.Last) && firstLine[key] < firstLine[best.Key] {
			*peak = p
		}
	}
	var all []modelRequest
	byKey, refusals := map[string][]modelRequest{}, map[string]int{}
	for i, r := range requests {
		if key, applies := r.key(rule); applies {
			all, byKey[key] = append(all, r), append(byKey[key], r)
			raise(&s.BusiestWindow, "", all)
			raise(&s.BusiestKey, key, byKey[key])
			if slices.Contains(decisions[i].RefusedBy, rule.Name) {
				refusals[key]++
				s.Refused++
			}
		}
	}
	s.Keys, s.KeysRefused = len(byKey), len(refusals)
	ranked := slices.SortedFunc(maps.Keys(refusals), func(a, b string) int { return cmp.Or(refusals[b]-refusals[a], strings.Compare(a, b)) })
	for _, key := range ranked[:min(top, len(ranked))] {
		s.MostRefused = append(s.MostRefused, KeyRefusals{key, len(byKey[key]), refusals[key]})
	}
	return s
}

func countRefused(decisions []modelDecision) int {
	return len(slices.DeleteFunc(slices.Clone(decisions), func(d modelDecision) bool { return d.Allowed }))
}

// randomLog returns a CSV log and its requests in the order to be judged.
func randomLog(random *rand.Rand, size int) (string, []modelRequest) {
	text := []byte("ts_us,user,game,team,n\n")
	tick := []int64{1, 1000, 1e6}[random.IntN(3)]
	users, disorder := 1+random.IntN(size/4), []int{1, 50, size}[random.IntN(3)]
	var requests []modelRequest
	for i := range size {
		r := modelRequest{i + 2, 1.7e15 + int64(i+random.IntN(disorder))*100_003/tick*tick, 1 + random.IntN(4), map[string]string{
			"user": fmt.Sprint("u", random.IntN(1+random.IntN(users))),
			"game": fmt.Sprint("g", random.IntN(3)),
			"team": []string{"", "red", "blue"}[random.IntN(3)],
		}}
		text = fmt.Appendf(text, "%d,%s,%s,%s,%d\n", r.micros, r.fields["user"], r.fields["game"], r.fields["team"], r.cost)
		requests = append(requests, r)
	}
	slices.SortStableFunc(requests, func(a, b modelRequest) int { return cmp.Compare(a.micros, b.micros) })
	return string(text), requests
}

func TestAgainstModel(t *testing.T) {
	policies := [][]string{
		{"user=3/20s"}, {"9/1s"}, {"team=6/2s"}, {"burst:user=4/2s", "user=9/1m"},
		{"user=5/10s", "game=20/3s", "team=9/1s"}, {"user+game=4/30s", "30/2s"},
	}
	for seed := range uint64(4 * len(policies)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			size := 500
			if int(seed) < len(policies) {
				size = 20_000 // several blocks
			}
			text, requests := randomLog(rand.New(rand.NewPCG(seed, 0)), size)
			options := optionsFor(t, policies[int(seed)%len(policies)]...)
			options.CostField = "n"
			for i, rule := range options.Policy.Rules {
				options.Policy.Rules[i].Optional = rule.Name == "team"
			}
			paths := writeLogs(t, text)
			checkDecisions(t, paths, options, requests)
			checkSummary(t, paths, options, requests)
		})
	}
}

func checkDecisions(t *testing.T, paths []string, options Options, requests []modelRequest) {
	var want strings.Builder
	for _, d := range modelDecisions(requests, options.Policy.Rules) {
		if err := json.NewEncoder(&want).Encode(d); err != nil {
			t.Fatal(err)
		}
	}
	got := strings.Split(decisionsOf(t, paths, options), "\n")
	for i, line := range strings.Split(want.String(), "\n") {
		if got[i] != line {
			t.Fatalf("decision %d: got %s, want %s", i+1, got[i], line)
		}
	}
}

func checkSummary(t *testing.T, paths []string, options Options, requests []modelRequest) {
	const top = 3
	rules := options.Policy.Rules
	alternatives, err := ParseAlternatives(options.Policy, []string{rules[0].Name + "=7/5m"})
	if err != nil {
		t.Fatal(err)
	}
	s, err := Summarize(t.Context(), paths, options, top, alternatives)
	if err != nil {
		t.Fatal(err)
	}
	decisions := modelDecisions(requests, rules)
	refused, span := countRefused(decisions), spanOf(requests[0].micros, requests[len(requests)-1].micros)
	if s.Refused != refused || s.Allowed != len(requests)-refused || *s.Span != span {
		t.Errorf("allowed %d and refused %d in %v, want %d of %d refused in %v", s.Allowed, s.Refused, s.Span, refused, len(requests), span)
	}
	for i, got := range s.Rules {
		want := modelRule(requests, decisions, rules[i], top)
		got.Name, got.Key, got.Compare, got.Outcome = "", nil, nil, Outcome{Refused: got.Refused, KeysRefused: got.KeysRefused}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("rule %d:\n got %+v\nwant %+v", i, got, want)
		}
	}

	other := slices.Clone(rules)
	other[0].Rule = alternatives[0].rule
	decisions = modelDecisions(requests, other)
	refusals, keys := 0, map[string]bool{}
	for i, d := range decisions {
		if key, _ := requests[i].key(other[0]); slices.Contains(d.RefusedBy, other[0].Name) {
			refusals, keys[key] = refusals+1, true
		}
	}
	if got := s.Rules[0].Compare[1]; got.Refused != refusals || got.KeysRefused != len(keys) || got.PolicyRefused != countRefused(decisions) {
		t.Errorf("compared %+v, want %d refusals of %d keys, and %d in all", got, refusals, len(keys), countRefused(decisions))
	}
}
