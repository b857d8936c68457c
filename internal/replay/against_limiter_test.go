package replay

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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
	// reserves has each request reserved, and refunded unless it is counted.
	reserves bool
}

func newLibraryJudge(t *testing.T, options Options) libraryJudge {
	p := options.Policy
	open := func() *rollcap.Limiter {
		limiter, err := rollcap.New(p.LimiterRules()...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { limiter.Close() })
		return limiter
	}
	j := libraryJudge{policy: p, general: open(), reserves: options.Count != nil}
	if !j.reserves && !slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return r.Optional || !hasOnlyKey(r) }) {
		j.plain = open()
	}
	return j
}

func (j libraryJudge) decide(t *testing.T, r modelRequest) (d rollcap.Decision, refusedBy, wouldRefuse reply.RuleSet) {
	var values policy.Values
	for name, text := range r.fields {
		values = append(values, policy.Value{Name: name, Text: text})
	}
	at := time.UnixMicro(r.micros)
	checks, err := j.policy.AppendChecks(nil, values, r.cost)
	testkit.Must(t, err)
	var result rollcap.Result
	testkit.Must(t, j.general.Do(t.Context(), rollcap.Request{At: at, Checks: checks, Reserve: j.reserves}, &result))
	switch {
	case result.Allowed && r.uncounted:
		testkit.Must(t, result.Reservation.Refund(t.Context()))
	case result.Allowed:
		j.charge(t, at, values, r.cost)
	}
	if j.plain != nil {
		var keys []string
		for _, check := range checks {
			keys = append(keys, check.Key)
		}
		d, err := j.plain.WithCost(r.cost).AllowAt(t.Context(), at, keys...)
		if d != result.Decision || err != nil {
			t.Fatalf("AllowAt gives %+v and %v, but Do %+v", d, err, result.Decision)
		}
	}
	refusedBy, wouldRefuse = j.policy.Refusals(checks, result.Checks)
	return result.Decision, refusedBy, wouldRefuse
}

// charge follows an admission, as a caller does once it knows the cost.
func (j libraryJudge) charge(t *testing.T, at time.Time, values policy.Values, cost int) {
	if !j.policy.ChargesAfter() {
		return
	}
	checks, err := j.policy.AppendCharges(nil, values, cost)
	if errors.Is(err, policy.ErrMissingField) {
		return
	}
	testkit.Must(t, err)
	testkit.Must(t, j.general.Do(t.Context(), rollcap.Request{At: at, Checks: checks, Charge: true}, &rollcap.Result{}))
}

func TestAgainstLimiter(t *testing.T) {
	policies := limiterPolicies()
	for seed := range runVariants * len(policies) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			options, paths, requests := randomRun(t, random, policies[seed/runVariants], seed%runVariants, testkit.Size(1500, 3000))
			table, err := load(t.Context(), paths, options, false)
			testkit.Must(t, err)
			library := newLibraryJudge(t, options)
			err = table.judgeAll(t.Context(), options.Policy, func(_ row, res *result) {
				r := requests[0]
				requests = requests[1:]
				d, refusedBy, wouldRefuse := library.decide(t, r)
				got, gotRefusedBy, gotWouldRefuse := res.decision()
				if got != d || gotRefusedBy != refusedBy || gotWouldRefuse != wouldRefuse {
					t.Fatalf("line %d: got %+v with %+v, want %+v, refused by %b and %b", r.line, got, res.refusals, d, refusedBy, wouldRefuse)
				}
			})
			if err != nil || len(requests) > 0 {
				t.Errorf("%d requests not judged, error %v", len(requests), err)
			}
		})
	}
}
