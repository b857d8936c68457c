package policy_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/policy"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/redisstore"
)

// openBody returns a limiter for a policy with these settings.
func openBody(t *testing.T, body string, logs store.Store) *policy.Limiter {
	t.Helper()
	file, err := policy.Parse("p.yaml", []byte(named(body)))
	testkit.Must(t, err)
	limiter, err := file.Open(t.Context(), "", logs)
	testkit.Must(t, err)
	t.Cleanup(func() { limiter.Close() })
	return limiter
}

func named(body string) string { return "policies: {api: {" + body + "}}" }

func wantInvalid(t *testing.T, err error, mention string) {
	t.Helper()
	if !errors.Is(err, rollcap.ErrInvalid) || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want ErrInvalid mentioning %q", err, mention)
	}
}

var kai = policy.Fields{"user": "kai"}

func TestARetryUnderOneIDIsChargedOnce(t *testing.T) {
	l := openBody(t, "rules: [{key: user, limit: 5, window: 1h}]", nil)
	for _, repeated := range []bool{false, true} {
		d, err := l.WithID("a").WithCost(2).Allow(t.Context(), kai)
		if err != nil || !d.Allowed || d.Repeated != repeated {
			t.Errorf("got %+v, %v; want repeated %t", d, err, repeated)
		}
	}
	expect(t, l.Allow, kai, "true 2 [] []")
	_, err := l.WithID(strings.Repeat("a", 129)).Allow(t.Context(), kai)
	wantInvalid(t, err, "129 bytes")
}

// remaining returns the room that kai has in each rule.
func remaining(t *testing.T, l *policy.Limiter) (room []int) {
	t.Helper()
	d, err := l.WithExplain().Peek(t.Context(), policy.Fields{"user": "kai", "tokens": "1"})
	testkit.Must(t, err)
	for _, rule := range d.Rules {
		room = append(room, rule.Remaining)
	}
	return room
}

func wantRemaining(t *testing.T, l *policy.Limiter, want ...int) {
	t.Helper()
	if got := remaining(t, l); !reflect.DeepEqual(got, want) {
		t.Errorf("the rules have room for %v, want %v", got, want)
	}
}

const metered = "rules: [{key: user, limit: 10, window: 1h}, {name: tokens, key: user, limit: 1000, window: 1h, cost: tokens}]"

func TestSettle(t *testing.T) {
	l := openBody(t, metered, nil)
	reserve := func() rollcap.Reservation {
		_, reservation, err := l.Reserve(t.Context(), policy.Fields{"user": "kai", "tokens": "100"})
		testkit.Must(t, err)
		return reservation
	}
	r := reserve()
	_, err := l.Settle(t.Context(), r, policy.Fields{"token": "5"})
	wantInvalid(t, err, `"tokens"`)
	_, err = l.Settle(t.Context(), r, policy.Fields{"tokens": "-5"})
	wantInvalid(t, err, `"tokens"`)
	_, err = l.WithCost(4).Settle(t.Context(), r, policy.Fields{"token": "5"})
	wantInvalid(t, err, "no field has a true cost")
	_, err = l.WithCost(-1).Settle(t.Context(), r, nil)
	wantInvalid(t, err, "negative")
	wantRemaining(t, l, 9, 900)

	for _, repeated := range []bool{false, true} {
		s, err := l.Settle(t.Context(), r, policy.Fields{"Tokens": "700"})
		if err != nil || s.Repeated != repeated || !reflect.DeepEqual(s.Rules, []string{"tokens"}) {
			t.Errorf("got %+v, %v; want repeated %t", s, err, repeated)
		}
	}
	testkit.Must(t, l.Refund(t.Context(), r))
	wantRemaining(t, l, 10, 300)

	_, err = l.WithCost(4).Settle(t.Context(), reserve(), nil)
	testkit.Must(t, err)
	wantRemaining(t, l, 6, 200)
}

func TestCharge(t *testing.T) {
	l := openBody(t, strings.Replace(metered, "cost: tokens", "cost: tokens, charge: after", 1), nil)
	expect(t, l.Allow, kai, "true 9 [] []")
	for range 2 {
		_, err := l.WithID("a").Charge(t.Context(), policy.Fields{"user": "kai", "tokens": "600"})
		testkit.Must(t, err)
	}
	wantRemaining(t, l, 9, 400)
	expect(t, l.Charge, policy.Fields{"user": "kai", "tokens": "600"}, "true 0 [] []")
	expect(t, l.Allow, kai, "false 0 [tokens] []")

	_, err := openBody(t, metered, nil).Charge(t.Context(), kai)
	wantInvalid(t, err, "charge: after")
}

func TestBan(t *testing.T) {
	l := openBody(t, "rules: [{key: user, limit: 1, window: 1h, ban: 24h}]", nil)
	expect(t, l.Allow, kai, "true 0 [] []")
	d, err := l.Allow(t.Context(), kai)
	if err != nil || !d.Banned || d.RetryAfter != 24*time.Hour {
		t.Errorf("got %+v, %v; want a ban of a day", d, err)
	}
}

func TestALocalPolicyLimitsWhileItsStoreIsDown(t *testing.T) {
	redis := redistest.Start(t)
	logs, err := redisstore.Open(t.Context(), redis.URL, redisstore.Options{})
	testkit.Must(t, err)
	defer logs.Close()
	l := openBody(t, "on_store_failure: local, rules: [{key: user, limit: 1, window: 1h}]", logs)
	redis.Kill()
	for _, allowed := range []bool{true, false} {
		d, err := l.Allow(t.Context(), kai)
		if err != nil || d.Allowed != allowed || !d.Degraded {
			t.Errorf("got %+v, %v; want degraded, and allowed %t", d, err, allowed)
		}
	}
}

func TestExplain(t *testing.T) {
	l := openBody(t, `rules: [
		{key: user, limit: 1, window: 1h, tiers: [{when: {plan: pro}, limit: 50}]},
		{name: anonymous, limit: 1, window: 1h, when: {user: null}},
		{name: trial, limit: 1, window: 1h, shadow: true},
		{name: burst, key: user, limit: 5, window: 1m, overrides: {kai: unlimited}}]`, nil)
	fields := policy.Fields{"user": "kai", "plan": "pro"}
	d, err := l.WithExplain().Allow(t.Context(), fields)
	want := []policy.Usage{
		{Name: "user", Limit: 50, Window: time.Hour, Status: rollcap.Status{Remaining: 49, NextFree: time.Hour}},
		{Name: "burst", Limit: rollcap.Unlimited, Window: time.Minute, Status: rollcap.Status{Remaining: rollcap.Unlimited}},
	}
	if err != nil || !reflect.DeepEqual(d.Rules, want) {
		t.Errorf("got %+v, %v; want %+v", d.Rules, err, want)
	}
	if d, _ := l.Allow(t.Context(), fields); d.Rules != nil {
		t.Errorf("got %+v without asking", d.Rules)
	}
}
