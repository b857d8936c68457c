package rollcap_test

import (
	"context"
	"errors"
	"fmt"
	"go/build"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap"
)

var (
	threeAnHour = rollcap.Rule{Limit: 3, Window: time.Hour}
	userRule    = rollcap.Rule{Name: "user", Limit: 2, Window: time.Minute}
	gameRule    = rollcap.Rule{Name: "game", Limit: 3, Window: time.Hour}
	noon        = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
)

func newLimiter(t *testing.T, rules ...rollcap.Rule) *rollcap.Limiter {
	t.Helper()
	return open(t, rollcap.Config{Rules: rules})
}

func open(t *testing.T, config rollcap.Config) *rollcap.Limiter {
	t.Helper()
	l, err := rollcap.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

// An answer is the two results of a call, to be checked in the same line.
type answer struct {
	decision rollcap.Decision
	err      error
}

func got(d rollcap.Decision, err error) answer { return answer{d, err} }

func (a answer) is(t *testing.T, want rollcap.Decision) {
	t.Helper()
	if a.err != nil || a.decision != want {
		t.Fatalf("got %+v, error %v; want %+v", a.decision, a.err, want)
	}
}

func (a answer) allows(t *testing.T, remaining int) {
	t.Helper()
	a.is(t, rollcap.Decision{Allowed: true, Remaining: remaining})
}

func (a answer) refuses(t *testing.T, wait time.Duration) {
	t.Helper()
	a.is(t, rollcap.Decision{RetryAfter: wait})
}

func (a answer) fails(t *testing.T, want error, mention string) {
	t.Helper()
	if !errors.Is(a.err, want) || !strings.Contains(a.err.Error(), mention) || a.decision.Allowed {
		t.Fatalf("got %+v, error %v; want %v mentioning %q", a.decision, a.err, want, mention)
	}
}

func do(ctx context.Context, l *rollcap.Limiter, request rollcap.Request) answer {
	result := rollcap.Result{Decision: rollcap.Decision{Allowed: true}}
	err := l.Do(ctx, request, &result)
	return answer{result.Decision, err}
}

func namedRules(n int) (rules []rollcap.Rule) {
	for i := range n {
		rules = append(rules, rollcap.Rule{Name: fmt.Sprint("r", i), Limit: 1, Window: time.Second})
	}
	return rules
}

func TestBadConfigurations(t *testing.T) {
	store, tooSmall := rollcap.NewMemoryStore(1<<20), rollcap.NewMemoryStore(0)
	defer store.Close()
	defer tooSmall.Close()
	one := func(limit int, window time.Duration) []rollcap.Rule {
		return []rollcap.Rule{{Limit: limit, Window: window}}
	}
	for mention, config := range map[string]rollcap.Config{
		"0 rules":            {},
		"257 rules":          {Rules: namedRules(257)},
		"limit -1":           {Rules: one(-1, time.Second)},
		"limit 1000000001":   {Rules: one(rollcap.MaxLimit+1, time.Second)},
		"window 0s":          {Rules: one(1, 0)},
		"window 999.999µs":   {Rules: one(1, time.Millisecond-1)},
		"want 1ms to 366":    {Rules: one(1, rollcap.MaxWindow+1)},
		"rule 2 has no name": {Rules: []rollcap.Rule{userRule, threeAnHour}},
		`named "user"`:       {Rules: []rollcap.Rule{userRule, userRule}},
		"policy name":        {Rules: one(1, time.Second), Store: store},
		"cap of 0 bytes":     {Rules: one(1, time.Second), Store: tooSmall, Name: "p"},
	} {
		_, err := rollcap.Open(t.Context(), config)
		answer{err: err}.fails(t, rollcap.ErrInvalid, mention)
	}
}

func TestBadRequestsChargeNothing(t *testing.T) {
	ctx, long := t.Context(), strings.Repeat("secret", 700)
	l, lone := newLimiter(t, userRule, gameRule), newLimiter(t, threeAnHour)
	got(l.Allow(ctx, "u", "g")).allows(t, 1)
	got(lone.Allow(ctx, "u")).allows(t, 2)
	user := rollcap.Check{Rule: "user", Key: "u", Cost: 1}
	with := func(c rollcap.Check) answer { return do(ctx, l, rollcap.Request{Checks: []rollcap.Check{user, c}}) }
	reserved, _, reserveErr := l.Reserve(ctx, "u")

	for _, bad := range []struct {
		answer
		mention string
	}{
		{got(l.Allow(ctx, "u")), "1 keys for 2 rules"},
		{got(l.Allow(ctx, "u", "g", "x")), "3 keys for 2 rules"},
		{got(lone.Allow(ctx)), "0 keys for 1 rules"},
		{got(reserved, reserveErr), "1 keys for 2 rules"},
		{got(l.Allow(ctx, "u", "")), `rule "game" has 0 bytes`},
		{got(l.Wait(ctx, "", "g")), `rule "user" has 0 bytes`},
		{got(lone.Allow(ctx, "")), "has 0 bytes"},
		{got(lone.Allow(ctx, long)), "has 4200 bytes"},
		{got(l.Peek(ctx, "u", long[:4097])), "has 4097 bytes"},
		{got(l.WithCost(0).Allow(ctx, "u", "g")), "cost 0"},
		{got(lone.WithCost(-1).Allow(ctx, "u")), "cost -1"},
		{got(l.PeekAt(ctx, time.Time{}, "u", "g")), "time 0001"},
		{got(l.AllowAt(ctx, time.Unix(0, -1), "u", "g")), "time 1969"},
		{got(l.AllowAt(ctx, time.Date(2201, 1, 1, 0, 0, 0, 0, time.UTC), "u", "g")), "time 2201"},
		{got(l.AllowAt(ctx, time.Unix(math.MaxInt64/2, 0), "u", "g")), "year 2200"},
		{do(ctx, l, rollcap.Request{}), "0 checks"},
		{do(ctx, l, rollcap.Request{Checks: make([]rollcap.Check, 257)}), "257 checks"},
		{do(ctx, l, rollcap.Request{Checks: []rollcap.Check{user}, Peek: true, Reserve: true}), "peek and reserve"},
		{do(ctx, l, rollcap.Request{Checks: []rollcap.Check{user}, At: time.Unix(-5, 0)}), "time 1969"},
		{with(user), "two checks"},
		{with(rollcap.Check{Rule: "secret", Key: "g", Cost: 1}), `["user" "game"]`},
		{with(rollcap.Check{Rule: "game", Key: "g"}), "cost 0"},
		{with(rollcap.Check{Rule: "game", Cost: 1}), "0 bytes"},
		{with(rollcap.Check{Rule: "game", Key: "g", Cost: 1, Limit: new(-1)}), "limit -1"},
		{answer{err: l.Reset(ctx, "u")}, "needs the names"},
		{answer{err: l.Reset(ctx, "u", "user", "secret")}, "no rule"},
		{answer{err: l.Reset(ctx, "", "user")}, "0 bytes"},
	} {
		bad.fails(t, rollcap.ErrInvalid, bad.mention)
		if strings.Contains(bad.err.Error(), "secret") {
			t.Errorf("the error quotes a key: %.80v", bad.err)
		}
	}
	got(l.Peek(ctx, "u", "g")).allows(t, 1)
	got(lone.Peek(ctx, "u")).allows(t, 2)
}

func TestValuesAtTheBounds(t *testing.T) {
	ctx := t.Context()
	l := newLimiter(t, rollcap.Rule{Limit: rollcap.MaxLimit, Window: rollcap.MaxWindow})
	key, epoch, end := strings.Repeat("k", rollcap.MaxKeyBytes), time.Unix(0, 0), time.Date(2200, 12, 31, 23, 59, 59, 0, time.UTC)
	got(l.WithCost(math.MaxInt).AllowAt(ctx, epoch, key)).is(t, rollcap.Decision{Remaining: rollcap.MaxLimit, RetryAfter: rollcap.Never})
	got(l.WithCost(rollcap.MaxLimit).AllowAt(ctx, epoch, key)).allows(t, 0)
	got(l.WithCost(rollcap.MaxLimit).AllowAt(ctx, end, key)).allows(t, 0)
	got(l.AllowAt(ctx, epoch, key)).refuses(t, end.Sub(epoch)+rollcap.MaxWindow)
}

func TestTheLargestCostNeverFitsAKeyInDebt(t *testing.T) {
	for _, entries := range []int{1, 500} { // a short log and a long one
		synctest.Test(t, func(t *testing.T) {
			ctx, l := t.Context(), newLimiter(t, rollcap.Rule{Limit: entries, Window: time.Hour})
			for range entries - 1 {
				got(l.Allow(ctx, "k"))
				time.Sleep(time.Millisecond)
			}
			_, reservation, err := l.Reserve(ctx, "k")
			if err := errors.Join(err, reservation.Settle(ctx, 10)); err != nil {
				t.Fatal(err)
			}
			got(l.WithCost(math.MaxInt).Allow(ctx, "k")).refuses(t, rollcap.Never)
		})
	}
}

func TestAViewMultipliesTheCostOfACheck(t *testing.T) {
	l := newLimiter(t, rollcap.Rule{Limit: 10, Window: time.Hour})
	costing := func(cost int) rollcap.Request {
		return rollcap.Request{Checks: []rollcap.Check{{Key: "k", Cost: cost}}}
	}
	do(t.Context(), l.WithCost(3), costing(2)).allows(t, 4)
	do(t.Context(), l.WithCost(math.MaxInt), costing(math.MaxInt)).is(t, rollcap.Decision{Remaining: 4, RetryAfter: rollcap.Never})
	do(t.Context(), l.WithCost(0), costing(1)).fails(t, rollcap.ErrInvalid, "cost 0")
}

func TestTheMostChecks(t *testing.T) {
	l := newLimiter(t, threeAnHour)
	request := rollcap.Request{At: noon}
	for i := range rollcap.MaxChecks {
		request.Checks = append(request.Checks, rollcap.Check{Key: fmt.Sprint(i), Cost: 3})
	}
	do(t.Context(), l, request).allows(t, 0)
	for _, c := range request.Checks {
		got(l.PeekAt(t.Context(), noon, c.Key)).refuses(t, time.Hour)
	}
}

func TestCancelledAndClosedNeverAdmit(t *testing.T) {
	store := rollcap.NewMemoryStore(1 << 20)
	config := rollcap.Config{Name: "p", Rules: []rollcap.Rule{threeAnHour}, Store: store, FailOpen: true}
	l, other, ctx := open(t, config), open(t, config), t.Context()
	_, reservation, _ := l.Reserve(ctx, "k")
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	got(l.Allow(cancelled, "k")).fails(t, context.Canceled, "")

	l.Close()
	got(l.WithCost(2).Allow(ctx, "k")).fails(t, rollcap.ErrClosed, "")
	answer{err: l.Reset(ctx, "k")}.fails(t, rollcap.ErrClosed, "")
	answer{err: reservation.Refund(ctx)}.fails(t, rollcap.ErrClosed, "")
	got(other.Peek(ctx, "k")).allows(t, 2)

	store.Close()
	got(other.Allow(ctx, "k")).fails(t, rollcap.ErrClosed, "")
	answer{err: other.Reset(ctx, "k")}.fails(t, rollcap.ErrClosed, "")
	_, err := rollcap.Open(ctx, config)
	answer{err: err}.fails(t, rollcap.ErrClosed, "")
}

func TestTheClockDrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, ctx := newLimiter(t, rollcap.Rule{Limit: 1, Window: time.Minute}), t.Context()
		start := time.Now()
		got(l.PeekAt(ctx, noon, "k")).allows(t, 1) // a peek does not fix what drives the time
		got(l.Allow(ctx, "k")).allows(t, 0)
		got(l.AllowAt(ctx, noon, "k")).fails(t, rollcap.ErrTimeSource, "clock")
		got(l.PeekAt(ctx, start.Add(time.Hour), "k")).allows(t, 1)

		time.Sleep(time.Minute - time.Microsecond)
		got(l.Allow(ctx, "k")).refuses(t, time.Microsecond)
		got(l.PeekAt(ctx, start, "k")).refuses(t, time.Minute)
		time.Sleep(time.Microsecond)
		got(l.Allow(ctx, "k")).allows(t, 0)
	})
}

func TestTheCallerDrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, ctx := newLimiter(t, rollcap.Rule{Limit: 1, Window: time.Second + 999}), t.Context()
		past := time.Unix(1000, 0)
		got(l.Peek(ctx, "k")).allows(t, 1)
		got(l.AllowAt(ctx, past.Add(999), "k")).allows(t, 0) // nanoseconds are dropped
		got(l.Allow(ctx, "k")).fails(t, rollcap.ErrTimeSource, "explicit")
		got(l.Peek(ctx, "k")).fails(t, rollcap.ErrTimeSource, "explicit")

		time.Sleep(time.Hour) // the wall clock sweeps nothing
		got(l.PeekAt(ctx, past.Add(time.Hour), "k")).allows(t, 1)
		got(l.AllowAt(ctx, past, "k")).refuses(t, time.Second)

		// An earlier time is judged at the latest one, whatever key brought that.
		got(l.AllowAt(ctx, past.Add(5*time.Second), "other")).allows(t, 0)
		got(l.AllowAt(ctx, past, "k")).allows(t, 0)
		got(l.AllowAt(ctx, past, "k")).refuses(t, 6*time.Second)
	})
}

func TestReserveAndRefund(t *testing.T) {
	l, ctx := newLimiter(t, userRule, gameRule), t.Context()
	d, reservation, err := l.WithCost(2).Reserve(ctx, "u", "g")
	got(d, err).allows(t, 0)
	d, none, err := l.Reserve(ctx, "u", "g")
	if err != nil || d.Allowed || none.Refund(ctx) != nil {
		t.Fatalf("a refused reservation gave %+v, error %v", d, err)
	}
	got(l.Peek(ctx, "other", "g")).allows(t, 1)
	hungUp, cancel := context.WithCancel(ctx)
	cancel()
	if err := reservation.Refund(hungUp); err != nil {
		t.Fatal(err)
	}
	got(l.WithCost(2).Allow(ctx, "u", "g")).allows(t, 0)
}

func TestRootImportsOnlyTheStandardLibrary(t *testing.T) {
	const module = "github.com/rollcap/rollcap/"
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		pkg, err := build.ImportDir(dirs[0], 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			if dir, ours := strings.CutPrefix(path, module); ours {
				dirs = append(dirs, dir)
			} else if strings.Contains(path, ".") {
				t.Errorf("%s imports %s", dirs[0], path)
			}
		}
	}
}
