package storetest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

// testBoundaries offers the cost that needs one more entry to leave, a microsecond
// before it leaves and as it does, in logs of several sizes.
func (s Subject) testBoundaries(t *testing.T) {
	sizes := []int{1, 2, 3, 4, 9, 400}
	if s.Quick {
		sizes = []int{1, 3, 9}
	}
	for _, entries := range sizes {
		for _, spare := range []int{0, 1} {
			for _, gone := range slices.Compact([]int{0, entries / 2, entries - 1}) {
				for _, early := range []time.Duration{time.Microsecond, 0} {
					t.Run(fmt.Sprintf("%d entries, %d spare, %d gone, %v early", entries, spare, gone, early), func(t *testing.T) {
						s.start(t).meetBoundary(entries, spare, gone, early)
					})
				}
			}
		}
	}
}

func (f *fixture) meetBoundary(entries, spare, gone int, early time.Duration) {
	const gap = 7 * time.Second
	limit := entries + spare
	l := f.open("p", per(limit, time.Hour))
	for i := range entries {
		f.setTime(time.Duration(i) * gap)
		f.expect(l, allowed(limit-1-i), "k")
	}
	f.setTime(time.Hour + time.Duration(gone)*gap - early)
	room := spare + gone
	if early == 0 {
		f.expect(l.WithCost(room+1), allowed(0), "k")
	} else {
		f.expect(l.WithCost(room+1), rollcap.Decision{Remaining: room, RetryAfter: early}, "k")
		f.expect(l.WithCost(math.MaxInt), rollcap.Decision{Remaining: room, RetryAfter: rollcap.Never}, "k")
	}
}

func (s Subject) testReservations(t *testing.T) {
	scenario := func(name string, play func(f *fixture, l *rollcap.Limiter, reserve func() func())) {
		t.Run(name, func(t *testing.T) {
			f := s.start(t)
			l := f.open("login", rollcap.Rule{Limit: 2, Window: time.Minute})
			play(f, l, func() (refund func()) {
				request := rollcap.Request{Checks: []rollcap.Check{{Key: "kai", Cost: 1}}, Reserve: true}
				r := f.do(l, request, f.now.Load()).Reservation
				return func() { f.noError(r.Refund(f.ctx)) }
			})
		})
	}
	scenario("a second refund leaves another reservation of the same microsecond", func(f *fixture, l *rollcap.Limiter, reserve func() func()) {
		refund := reserve()
		reserve()
		refund()
		refund()
		f.expect(l, allowed(0), "kai")
	})
	scenario("a refund takes its own entry", func(f *fixture, l *rollcap.Limiter, reserve func() func()) {
		refund := reserve()
		f.setTime(10 * time.Second)
		f.expect(l, allowed(0), "kai")
		refund()
		f.expect(l, allowed(0), "kai")
		f.expect(l, refused(time.Minute), "kai")
	})
	scenario("a refund after a reset does nothing", func(f *fixture, l *rollcap.Limiter, reserve func() func()) {
		refund := reserve()
		f.noError(l.Reset(f.ctx, "kai"))
		reserve()
		refund()
		f.expect(l, allowed(0), "kai")
	})
	scenario("a refund after expiry does nothing", func(f *fixture, l *rollcap.Limiter, reserve func() func()) {
		refund := reserve()
		f.setTime(time.Minute)
		reserve()
		refund()
		f.expect(l, allowed(0), "kai")
	})
}

func (s Subject) testMarshalledReservation(t *testing.T) {
	f := s.start(t)
	rule := func(name string) rollcap.Rule { return rollcap.Rule{Name: name, Limit: 1, Window: time.Hour} }
	first := f.open("play", rule("user"), rule("dropped"), rule("game"))
	checks := []rollcap.Check{{Rule: "user", Key: "u", Cost: 1}, {Rule: "dropped", Key: "d", Cost: 1}, {Rule: "game", Key: "g", Cost: 1}}
	data, err := f.do(first, rollcap.Request{Checks: checks, Reserve: true}, 0).Reservation.MarshalBinary()
	f.noError(err)
	f.noError(first.Close())

	second := f.open("play", rule("game"), rule("user"))
	f.expect(second, refused(time.Hour), "g", "u")
	for _, want := range []rollcap.Decision{allowed(0), refused(time.Hour)} {
		f.noError(second.Refund(f.ctx, data))
		f.expect(second, want, "g", "u")
	}
}

func (s Subject) testRefundReport(t *testing.T) {
	f := s.start(t)
	ledger, err := f.store.Open(f.ctx, "other", []store.Rule{{Limit: 1, Window: time.Second.Microseconds()}})
	if err != nil {
		t.Fatal(err)
	}
	_, reports := ledger.(store.RefundReporter)
	f.noError(ledger.Close())
	if !reports {
		t.Skip("the store is no RefundReporter")
	}
	rule := func(name string, window time.Duration) rollcap.Rule {
		return rollcap.Rule{Name: name, Limit: 1, Window: window}
	}
	l := f.open("p", rule("expired", time.Minute), rule("live", time.Hour), rule("reset", time.Hour), rule("also", time.Hour))
	var checks []rollcap.Check
	for _, r := range l.Rules() {
		checks = append(checks, rollcap.Check{Rule: r.Name, Key: "k", Cost: 1})
	}
	data, err := f.do(l, rollcap.Request{Checks: checks, Reserve: true}, 0).Reservation.MarshalBinary()
	f.noError(err)
	f.noError(l.Reset(f.ctx, "k", "reset"))
	f.setTime(time.Minute)
	f.expect(l, allowed(0), "x", "x", "x", "x") // which moves an explicit time on
	for _, want := range [][]string{{"live", "also"}, nil} {
		got, err := l.RefundAndList(f.ctx, data)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("refunded %q, error %v, want %q", got, err, want)
		}
	}
}

func (s Subject) testLongList(t *testing.T) {
	f := s.start(t)
	l := f.open("p", per(2*rollcap.MaxEntries, time.Hour))
	const entries, expired = rollcap.MaxEntries + 400, 300
	for i := range entries {
		f.setTime(time.Duration(i) * time.Second)
		f.expect(l, allowed(2*rollcap.MaxEntries-1-i), "k")
	}
	f.setTime(time.Hour + (expired-1)*time.Second)
	f.expect(l, allowed(2*rollcap.MaxEntries-1), "other")
	list, err := l.Entries(f.ctx, "k", "")
	if err != nil || len(list) != rollcap.MaxEntries {
		t.Fatalf("%d entries, error %v, want %d", len(list), err, rollcap.MaxEntries)
	}
	for i, got := range list {
		if want := (rollcap.Entry{Units: 1, ExpiresIn: time.Duration(i+1) * time.Second}); got != want {
			t.Fatalf("entry %d is %+v, want %+v", i, got, want)
		}
	}
}

func (s Subject) testIdentity(t *testing.T) {
	f := s.start(t)
	rule := func(name string) rollcap.Rule { return rollcap.Rule{Name: name, Limit: 1, Window: time.Hour} }
	long := strings.Repeat("k", rollcap.MaxKeyBytes-1)
	logs := []struct{ policy, rule, key string }{
		{"a", "b", "c"}, {"x", "b", "c"}, {"a", "x", "c"}, {"a", "b", "x"},
		{"ab", "", "c"}, {"a", "", "bc"}, {"a:b", "c", "d"}, {"a", "b:c", "d"}, {"a", "b", "c:d"},
		{"a", "b", "c\x00"}, {"a", "b", "\xff{c}"}, {"a", "b", "C"}, {"a", "b", long + "1"}, {"a", "b", long + "2"},
	}
	for _, want := range []rollcap.Decision{allowed(0), refused(time.Hour)} {
		for _, log := range logs {
			f.expect(f.open(log.policy, rule(log.rule)), want, log.key)
		}
	}

	// Rules are known by name, not by place.
	f.expect(f.open("pair", rule("user"), rule("game")), allowed(0), "u", "g")
	swapped := f.open("pair", rule("game"), rule("user"))
	f.expect(swapped, refused(time.Hour), "g", "other")
	f.expect(swapped, allowed(0), "u", "g")
}

func (s Subject) testChangedRules(t *testing.T) {
	f := s.start(t)
	open := func(limit int, window time.Duration) *rollcap.Limiter {
		return f.open("p", rollcap.Rule{Limit: limit, Window: window})
	}
	first := open(3, time.Minute)
	for i := range 3 {
		f.setTime(time.Duration(i) * 10 * time.Second)
		f.expect(first, allowed(2-i), "k")
	}
	f.noError(first.Close())
	f.expect(open(1, time.Minute), refused(time.Minute), "k")
	f.expect(open(2, time.Minute), refused(50*time.Second), "k")
	f.expect(open(4, time.Minute), allowed(0), "k")

	// While two instances disagree, the shorter window trims nothing that the
	// longer one counts.
	long, short := open(3, time.Hour), open(3, time.Second)
	f.setTime(time.Minute)
	f.expect(long, allowed(2), "both")
	f.setTime(2 * time.Minute)
	f.expect(short, allowed(2), "both")
	f.setTime(10 * time.Minute)
	f.expect(short, allowed(2), "both")
	f.expect(long, refused(51*time.Minute), "both")
}
