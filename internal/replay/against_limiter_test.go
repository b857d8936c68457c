package replay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// limiterPolicies adds to modelPolicies those whose logs are too long for the model.
func limiterPolicies() [][]string {
	var most []string
	for i := range 16 {
		most = append(most, fmt.Sprintf("name: r%d, key: %s, limit: %d, window: %ds", i, []string{"user", "game"}[i%2], 6+i*i*3, 1+i*i))
	}
	return slices.Concat(modelPolicies, [][]string{
		most,
		{"name: long, limit: 900, window: 2m", "name: short, limit: 22, window: 1s"},
		{
			"name: short, key: game, limit: 8, window: 1s, overrides: {g1: unlimited, g2: unlimited}",
			"name: long, key: game, limit: 700, window: 2m, overrides: {g0: unlimited, g2: unlimited}",
		},
	})
}

// A libraryJudge decides requests as a program that uses the library would.
type libraryJudge struct {
	policy *policy.Policy
	// general takes every request through Do. plain takes it through AllowAt, and is
	// nil unless that can express the policy.
	general, plain *rollcap.Limiter
}

func newLibraryJudge(t *testing.T, p *policy.Policy) libraryJudge {
	open := func() *rollcap.Limiter {
		limiter, err := rollcap.New(p.LimiterRules()...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { limiter.Close() })
		return limiter
	}
	j := libraryJudge{policy: p, general: open()}
	if !slices.ContainsFunc(p.Rules, func(r policy.Rule) bool {
		return r.Optional || r.Shadow || r.CostField != "" || len(r.When) > 0 || r.Overrides() > 0
	}) {
		j.plain = open()
	}
	return j
}

func (j libraryJudge) decide(t *testing.T, at time.Time, fields map[string]string, cost int) (d rollcap.Decision, refusedBy, wouldRefuse reply.RuleSet) {
	var values policy.Values
	for name, text := range fields {
		values = append(values, policy.Value{Name: name, Text: text})
	}
	checks, err := j.policy.AppendChecks(nil, values, cost)
	if err != nil {
		t.Fatal(err)
	}
	var result rollcap.Result
	if err := j.general.Do(t.Context(), rollcap.Request{At: at, Checks: checks}, &result); err != nil {
		t.Fatal(err)
	}
	if j.plain != nil {
		var keys []string
		for _, check := range checks {
			keys = append(keys, check.Key)
		}
		d, err := j.plain.WithCost(cost).AllowAt(t.Context(), at, keys...)
		if d != result.Decision || err != nil {
			t.Fatalf("AllowAt gives %+v and %v, but Do %+v", d, err, result.Decision)
		}
	}
	refusedBy, wouldRefuse = j.policy.Refusals(checks, result.Checks)
	return result.Decision, refusedBy, wouldRefuse
}

func TestAgainstLimiter(t *testing.T) {
	policies := limiterPolicies()
	for seed := range 2 * len(policies) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			text, requests := randomLog(rand.New(rand.NewPCG(uint64(seed), 1)), testkit.Size(1500, 3000))
			options := optionsInFile(t, policies[seed/2]...)
			if seed%2 == 1 {
				options.CostField = "n"
			}
			table, err := load(t.Context(), writeLogs(t, text), options, false)
			if err != nil {
				t.Fatal(err)
			}
			library := newLibraryJudge(t, options.Policy)
			err = table.judgeAll(t.Context(), options.Policy, func(_ row, res *result) {
				r := requests[0]
				requests = requests[1:]
				r.fields["n"] = strconv.Itoa(r.cost)
				if options.CostField == "" {
					r.cost = 1
				}
				d, refusedBy, wouldRefuse := library.decide(t, time.UnixMicro(r.micros), r.fields, r.cost)
				got, gotRefusedBy, gotWouldRefuse := res.decision()
				if got != d || gotRefusedBy != refusedBy || gotWouldRefuse != wouldRefuse {
					t.Fatalf("line %d: got %+v, want %+v, refused by %b and %b", r.line, res, d, refusedBy, wouldRefuse)
				}
			})
			if err != nil || len(requests) > 0 {
				t.Errorf("%d requests not judged, error %v", len(requests), err)
			}
		})
	}
}
