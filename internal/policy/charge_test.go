package policy

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

func TestOnlyAChargeNeedsTheCostOfARuleThatChargesAfter(t *testing.T) {
	p := mustPolicy(t, withRules("{key: ip, limit: 5, window: 1s}",
		"{key: user, limit: 5, window: 1s, cost: tokens, charge: after, overrides: {bad: blocked}}", "{limit: 5, window: 1s, charge: After}"))
	if got := judged(p.AppendChecks(nil, request("ip=10.0.0.1 user=a tokens=x"), 3)); got != "ip: 10.0.0.1 costs 3; user: a; all: all;" {
		t.Errorf("an admission has the checks %s", got)
	}
	for text, want := range map[string]string{
		"user=a tokens=40": "user: a costs 40; all: all costs 3;", "user=a tokens=0": "all: all costs 3;", "user=bad tokens=0": "all: all costs 3;",
		"user=a": "missing", "user=a tokens=-1": "invalid",
	} {
		if got := judged(p.AppendCharges(nil, request(text), 3)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	_, err := mustPolicy(t, ruleWith("user")).AppendCharges(nil, request("user=a"), 1)
	wantError(t, "no such rule", err, "nothing to charge")
}

func TestAnEstimateOfZeroCanBeSettled(t *testing.T) {
	checks, err := mustPolicy(t, ruleWith("user", "cost: n")).AppendChecks(nil, request("user=a n=0"), 1)
	if err != nil || checks[0].Skip || !checks[0].NoCost {
		t.Errorf("got %+v, %v", checks, err)
	}
}

func TestTrueCosts(t *testing.T) {
	const calls, tokens = "{name: calls, limit: 5, window: 1s}", "{name: tokens, limit: 5, window: 1s, cost: n}"
	both := mustPolicy(t, withRules(calls, tokens, "{name: trial, limit: 5, window: 1s, cost: m, shadow: true}", "{name: skipped, limit: 5, window: 1s}"))
	for _, c := range []struct {
		p      *Policy
		fields string
		cost   *int
		want   string
	}{
		{both, "", new(7), "[{calls 7 false}]"},
		{both, "", new(0), "[{calls 0 false}]"},
		{both, "N=1300 m=2 user=a", nil, "[{tokens 1300 false} {trial 2 true}]"},
		{both, "n=0 m=x", new(2), "[{calls 2 false} {tokens 0 false}]"},
		{both, "", new(-1), "negative"},
		{both, "n=-1", nil, "0 or more"},
		{both, "tokens=5", nil, `one of the fields "n", "m"`},
		{both, "", nil, "no field has a true cost"},
		{mustPolicy(t, withRules(tokens)), "", new(7), "every rule reads its cost from a field"},
		{mustPolicy(t, withRules(calls)), "n=7", nil, `give the true cost as "cost"`},
	} {
		costs, err := c.p.TrueCosts([]string{"calls", "tokens", "trial", "removed"}, request(c.fields), c.cost)
		got := fmt.Sprint(costs)
		if errors.Is(err, rollcap.ErrInvalid) {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, %v; want %s", c.fields, got, err, c.want)
		}
	}
}

// An elsewhere stands for a store that is not in this process's memory.
type elsewhere struct{ store.Store }

func TestSettingsReachTheLimiter(t *testing.T) {
	p := mustPolicy(t, ruleWith("user", "ban: [15 min, 1h]", "remember: 2d", "charge: after")+"    repeat_window: 1h\n    on_store_failure: local")
	fallback := new(rollcap.MemoryStore)
	ban := &rollcap.Ban{Lengths: []time.Duration{15 * time.Minute, time.Hour}, Remember: 2 * day}
	want := rollcap.Config{
		Name: "p", Rules: []rollcap.Rule{{Name: "user", Limit: 5, Window: time.Second, ChargeAfter: true, Ban: ban}},
		Store: elsewhere{}, Fallback: fallback, RepeatWindow: time.Hour,
	}
	if got := p.Config(elsewhere{}, fallback); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if p.Config(nil, fallback).Fallback != nil || mustPolicy(t, ruleWith("user")).Config(elsewhere{}, fallback).Fallback != nil {
		t.Error("a limiter that needs no fallback has one")
	}
	_, err := p.Open(t.Context(), elsewhere{}, nil)
	wantError(t, "no fallback", err, "needs a fallback")
}
