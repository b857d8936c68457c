package diskstore_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

var loginRule = rollcap.Rule{Name: "user", Limit: 2, Window: time.Minute, Ban: &rollcap.Ban{Lengths: []time.Duration{time.Hour, 2 * time.Hour}}}

func expectForKai(t *testing.T, l *rollcap.Limiter, want rollcap.Decision) {
	t.Helper()
	d, err := l.Allow(t.Context(), "kai")
	if err != nil || d != want {
		t.Fatalf("got %+v, error %v; want %+v", d, err, want)
	}
}

func TestIDsSettlesAndBansOutliveTheProcess(t *testing.T) {
	for _, compacted := range []bool{false, true} {
		s, ctx := newFixture(t), t.Context()
		l := open(t, s, "login", loginRule)
		_, r, err := l.WithID("1").Reserve(ctx, "kai")
		testkit.Must(t, err)
		ticket, _ := r.MarshalBinary()
		testkit.Must(t, r.Settle(ctx, 5))
		expectForKai(t, l, rollcap.Decision{RetryAfter: time.Hour, Marks: rollcap.Marks{Banned: true}})
		if compacted {
			s.compact()
		} else {
			s.pass(time.Microsecond) // as compact does
		}
		s.crash()
		s.start()

		l = open(t, s, "login", loginRule)
		d, r, err := l.WithID("1").Reserve(ctx, "kai")
		again, _ := r.MarshalBinary()
		if err != nil || !d.Repeated || !slices.Equal(again, ticket) {
			t.Fatalf("got %+v and %q, error %v; want a repeat with %q", d, again, err, ticket)
		}
		testkit.Must(t, r.Settle(ctx, 7))
		entries, err := l.Entries(ctx, "kai", "user")
		if err != nil || len(entries) != 1 || entries[0].Units != 5 {
			t.Fatalf("got %+v, error %v; want only the first true cost", entries, err)
		}
		s.pass(time.Hour - time.Second - time.Microsecond)
		expectForKai(t, l, rollcap.Decision{RetryAfter: time.Second, Marks: rollcap.Marks{Banned: true}})
		s.pass(time.Second)
		admit(t, l.WithCost(2), "kai")
		expectForKai(t, l, rollcap.Decision{RetryAfter: 2 * time.Hour, Marks: rollcap.Marks{Banned: true}})
	}
}

func TestASnapshotKeepsADebtOfManyLimitsInOneMicrosecond(t *testing.T) {
	s, rule := newFixture(t), rollcap.Rule{Limit: 1, Window: time.Hour, ChargeAfter: true}
	l := open(t, s, "tokens", rule)
	for range 6 {
		_, err := l.WithCost(rollcap.MaxLimit).Charge(t.Context(), "kai")
		testkit.Must(t, err)
	}
	s.compact()
	s.stop()
	s.start()
	entries, err := open(t, s, "tokens", rule).Entries(t.Context(), "kai", "")
	if err != nil || len(entries) != 1 || int64(entries[0].Units) != 6*rollcap.MaxLimit {
		t.Fatalf("got %+v, error %v", entries, err)
	}
}

func TestARefusalDuringABanWritesNothing(t *testing.T) {
	s := newFixture(t)
	l, ban := open(t, s, "login", loginRule), rollcap.Decision{RetryAfter: time.Hour, Marks: rollcap.Marks{Banned: true}}
	admit(t, l.WithCost(2), "kai")
	expectForKai(t, l, ban)
	defer s.Stall()() // a call that needed the journal would never return
	expectForKai(t, l, ban)
}
