package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// expectLimit looks at the first rule.
func (in *instance) expectLimit(fields string, want int) {
	in.t.Helper()
	testkit.Must(in.t, in.desk.Sync(in.t.Context()))
	claim, err := in.amended.Claim(0, values(fields), 1)
	testkit.Must(in.t, err)
	if got := in.amended.Rules[0].LimitOf(claim); got != want {
		in.t.Errorf("%s has the limit %d, want %d", fields, got, want)
	}
}

func TestAnOverrideOutranksTheFileUntilItEnds(t *testing.T) {
	eachSecret(t, func(t *testing.T, f *fleet) {
		const rules = "{key: email, limit: 3, window: 1h, overrides: {kai@mail.test: 7}}"
		a, b := f.start(rules), f.start(rules)
		for _, limit := range []int{0, rollcap.Unlimited, 20} {
			a.set("EMAIL=Kai@Mail.test", limit, time.Hour)
			b.expectLimit("email=kai@mail.test", limit)
			b.expectLimit("email=kim@mail.test", 3)
		}
		f.pass(59 * time.Minute)
		b.load(rules)
		b.expectLimit("email=kai@mail.test", 20)
		f.start(rules).expectLimit("email=kai@mail.test", 20)
		f.pass(time.Minute)
		b.expectLimit("email=kai@mail.test", 7)
		if b.CountOverrides() != 0 {
			t.Errorf("%d overrides are left, want none", b.CountOverrides())
		}
	})
}

func TestTheNarrowestRangeWins(t *testing.T) {
	eachSecret(t, func(t *testing.T, f *fleet) {
		const rules = "{key: [plan, ip], limit: 99, window: 1h}"
		a, b := f.start(rules), f.start(rules)
		for limit, ip := range []string{"10.1.2.3", "10.1.0.0/16", "10.0.0.0/8", "2001:db8:0:7::/64", "2001:db8::1", "2001:db8::/32", "0.0.0.0/0"} {
			a.set("plan=free ip="+ip, limit, time.Hour)
		}
		for ip, want := range map[string]int{
			"10.1.2.3": 0, "10.1.2.4": 1, "::ffff:10.1.2.4": 1, "10.2.0.1:443": 2, "192.0.2.1": 6,
			"2001:db8:0:7::9": 3, "2001:db8:0:8::9": 4, "2001:db8:1::9": 5, "2001:db9::1": 99,
		} {
			b.expectLimit("plan=free ip="+ip, want)
			b.expectLimit("plan=pro ip="+ip, 99)
		}
		// Each client in a range keeps its own log.
		b.expect("plan=free ip=10.1.0.1", true, false)
		b.expect("plan=free ip=10.1.0.2", true, false)
		// A range that is one key is that key.
		for _, ip := range []string{"10.1.2.3/32", "2001:db8::/56"} {
			_, err := b.LiftOverride(t.Context(), "ben", order("plan=free ip="+ip))
			testkit.Must(t, err)
		}
		a.expectLimit("plan=free ip=10.1.2.3", 1)
		a.expectLimit("plan=free ip=2001:db8::1", 5)
	})
}

func TestAnOverrideNeverPassesToAnotherKey(t *testing.T) {
	eachSecret(t, func(t *testing.T, f *fleet) {
		t.Parallel()
		in := f.start("{name: r, key: user, limit: 5, window: 1h}")
		in.set("user=7", 0, time.Hour)
		in.load("{name: r, key: game, limit: 5, window: 1h}")
		in.expectLimit("game=7", 5)
		in.load("{name: r, key: [user, game], limit: 5, window: 1h}")
		in.expectLimit("user=7 game=7", 5)

		// Two keys that have one tag are told apart by their digests.
		seen := map[uint32]string{}
		for i := 0; ; i++ {
			user := fmt.Sprint(i)
			tag := (&shape{Fields: 1}).tag([]string{user}, noRange)
			if twin, found := seen[tag]; found {
				const rules = "{key: user, limit: 5, window: 1h}"
				f.start(rules).set("user="+twin, 0, time.Hour)
				other := f.start(rules)
				for range 2 {
					other.expectLimit("user="+user, 5)
					other.expectLimit("user="+twin, 0)
				}
				return
			}
			seen[tag] = user
		}
	})
}

func TestWithoutASecretAKeyIsHiddenUntilItIsSeen(t *testing.T) {
	const rules = "{key: account, limit: 5, window: 1h}"
	f := newFleet(t, "")
	a, b := f.start(rules), f.start(rules)
	listed := func(in *instance) Override {
		overrides, err := in.Overrides(t.Context())
		if err != nil || len(overrides) != 1 {
			t.Fatalf("got %v and error %v, want one override", overrides, err)
		}
		return overrides[0]
	}
	_, err := a.SetOverride(t.Context(), "ana", Order{Values: values("account=kai"), Reason: "Kai phoned from kailua"}, 0, time.Hour)
	testkit.Must(t, err)
	if own, other := listed(a), listed(b); own.Key.Hidden() || !other.Key.Hidden() || other.By != "ana" || other.Reason != "[account] phoned from kailua" {
		t.Errorf("its own instance lists %+v, and another %+v", own, other)
	}
	b.expect("account=kai", false)
	if key := listed(b).Key; key[0] != (Part{"account", "kai"}) {
		t.Errorf("after a request the key is %v", key)
	}
	c := f.start(rules)
	_, err = c.LiftOverrideByID(t.Context(), "ben", listed(c).ID, "")
	testkit.Must(t, err)
	a.expect("account=kai", true)
}

func TestOverridesThatWouldDoNothingAreRefused(t *testing.T) {
	f := newFleet(t, "")
	in := f.start("{key: [account, ip], limit: 5, window: 1h}, {limit: 9, window: 1h}")
	kai := order("account=kai ip=192.0.2.1")
	for cause, c := range map[string]struct {
		Order
		limit  int
		length time.Duration
	}{
		"exactly those fields":  {order("account=kai"), 0, time.Hour},
		"no fields":             {order(""), 0, time.Hour},
		"no rule has one":       {order("account=kai", "gone"), 0, time.Hour},
		`"ip"`:                  {order("account=kai", "account+ip"), 0, time.Hour},
		"is not a range":        {order("account=kai ip=192.0.2.1/24"), 0, time.Hour},
		"limit is out of range": {kai, -1, time.Hour},
		"must end":              {kai, 0, MaxLength + 1},
		"control character":     {Order{Values: kai.Values, Reason: "a\nb"}, 0, time.Hour},
		"want at most 500":      {Order{Values: kai.Values, Reason: strings.Repeat("x", 501)}, 0, time.Hour},
	} {
		_, err := in.SetOverride(t.Context(), "ana", c.Order, c.limit, c.length)
		expectInvalid(t, err, cause)
		if strings.Contains(fmt.Sprint(err), "192.0.2.1") {
			t.Errorf("the error %v quotes the key", err)
		}
	}
	_, err := in.LiftOverride(t.Context(), "ana", kai)
	expectInvalid(t, err, "no override to lift")
	_, err = in.LiftOverrideByID(t.Context(), "ana", strings.Repeat("0", 32), "")
	expectInvalid(t, err, "no override with that id")
	if f.edits.Load() != 0 {
		t.Errorf("%d edits were made, want none", f.edits.Load())
	}
}

func TestTheNumberOfOverridesIsBounded(t *testing.T) {
	in := newFleet(t, "").start("{key: user, limit: 5, window: 1h}")
	in.desk.maxOverrides = 2
	in.set("user=a", 0, time.Minute)
	in.set("user=b", 0, time.Hour)
	in.set("user=b", 1, time.Hour)
	_, err := in.SetOverride(t.Context(), "ana", order("user=c"), 0, time.Hour)
	expectInvalid(t, err, "takes at most 2")
	in.fleet.pass(time.Minute)
	in.set("user=c", 0, time.Hour)
}

func TestManyOverridesCostAPollAndADecisionNothingMore(t *testing.T) {
	const rules = "{key: [user, ip], limit: 5, window: 1h}"
	f := newFleet(t, "")
	a, count := f.start(rules), testkit.Size(1000, 10_000)
	for i := range count {
		a.set(fmt.Sprint("ip=192.0.2.1 user=", i), i, time.Hour)
	}
	a.set("user=0 ip=10.0.0.0/8", 1, time.Hour)
	a.reset("user=0")
	b := f.start(rules)
	for i := range count {
		b.expectLimit(fmt.Sprint("ip=192.0.2.1 user=", i), i)
	}
	f.listedSets.Store(0)
	testkit.Must(t, b.desk.Sync(t.Context()))
	if f.listedSets.Load() != 1 {
		t.Errorf("a poll asked about %d sets, want 1", f.listedSets.Load())
	}
	for _, user := range []string{"0", "kai"} {
		request := values("ip=192.0.2.1 user=" + user)
		key, err := b.amended.Rules[0].KeyOf(request)
		testkit.Must(t, err)
		if n := testing.AllocsPerRun(10, func() { b.Amend(0, request, key) }); n != 0 {
			t.Errorf("amending the claim of user %s allocates %v times", user, n)
		}
	}
}

func TestAnOverrideThatWouldMissItsKeyIsRefused(t *testing.T) {
	in := newFleet(t, "").start("{key: user, limit: 5, window: 1h}, {limit: 9, window: 1h}, {key: team, limit: 5, window: 1h, shadow: true}")
	for cause, order := range map[string]Order{
		`rule "all" has no key`:        order("user=kai", "all"),
		`rule "user" has the key user`: order("user=kai ip=192.0.2.1", "user"),
		"is a shadow":                  order("team=red"),
	} {
		_, err := in.SetOverride(t.Context(), "ana", order, 0, time.Hour)
		expectInvalid(t, err, cause)
	}
	in.expect("user=kai", true)
	for _, order := range []Order{order("", "all"), order("team=red", "team"), order("user=kai team=red", "user", "team")} {
		_, err := in.SetOverride(t.Context(), "ana", order, 0, time.Hour)
		testkit.Must(t, err)
	}
}

func TestAnOverrideOfAnExemptKeyIsRefused(t *testing.T) {
	in := newFleet(t, "").start(`{key: ip, limit: 5, window: 1h, unless: {ip: 10.0.0.0/8}},
      {key: user, limit: 5, window: 1h, when: {user: [kai, kim]}, unless: {plan: partner}}`)
	for _, fields := range []string{"ip=10.1.2.3", "ip=10.1.0.0/16", "user=mia"} {
		_, err := in.SetOverride(t.Context(), "ana", order(fields), 0, time.Hour)
		expectInvalid(t, err, "skips that key")
	}
	_, err := in.SetOverride(t.Context(), "ana", order("ip=10.1.2.3", "ip"), 0, time.Hour) // the console names its rules
	expectInvalid(t, err, "skips that key")
	for _, fields := range []string{"ip=11.1.2.3", "ip=10.0.0.0/7", "user=kai"} {
		in.set(fields, 0, time.Hour)
	}
}

func TestManyOverridesComeAndGo(t *testing.T) {
	in := newFleet(t, "").start("{key: [user, game], limit: 999, window: 1h}")
	key := func(i int) string { return fmt.Sprintf("user=u%d game=g%d", i/2, i%2) }
	for i := range 300 {
		in.set(key(i), i, time.Hour)
	}
	for i := 0; i < 300; i += 3 {
		_, err := in.LiftOverride(t.Context(), "ben", order(key(i)))
		testkit.Must(t, err)
		in.set(key(i+1), i+500, time.Hour)
	}
	for i := 0; i < 300; i += 3 {
		in.expectLimit(key(i), 999)
		in.expectLimit(key(i+1), i+500)
		in.expectLimit(key(i+2), i+2)
	}
	// The text of u2 is also in that of u20 to u29.
	found, err := in.OverridesIncluding(t.Context(), map[string]Key{"user+game": {{"user", "u2"}}})
	if err != nil || len(found) != 2 || found[0].Limit != 503 || found[1].Limit != 5 {
		t.Errorf("the overrides of u2 are %v, %v; want those with the limits 503 and 5", found, err)
	}
}
