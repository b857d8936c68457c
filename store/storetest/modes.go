package storetest

import (
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

// These scenarios have their results worked out by hand, so they also check the model's
// reading of ids, true costs and bans.

// scenario plays one on a limiter with these rules, if the store has every mode.
func (s Subject) scenario(t *testing.T, name string, rules []rollcap.Rule, play func(f *fixture, l *rollcap.Limiter)) {
	t.Run(name, func(t *testing.T) {
		f := s.start(t)
		f.needModes()
		play(f, f.open("p", rules...))
	})
}

func (f *fixture) reserve(l *rollcap.Limiter, keys ...string) rollcap.Result {
	f.t.Helper()
	return f.do(l, rollcap.Request{Checks: checksFor(l, keys), Reserve: true}, f.now.Load())
}

// expectUnits compares the units of each entry of a key, oldest first.
func (f *fixture) expectUnits(l *rollcap.Limiter, rule, key string, want ...int) {
	f.t.Helper()
	entries, err := l.Entries(f.ctx, key, rule)
	f.noError(err)
	var got []int
	for _, e := range entries {
		got = append(got, e.Units)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("rule %s has entries of %v units, want %v", rule, got, want)
	}
}

func repeated(remaining int) rollcap.Decision {
	return rollcap.Decision{Allowed: true, Remaining: remaining, Marks: rollcap.Marks{Repeated: true}}
}

func banned(wait time.Duration) rollcap.Decision {
	return rollcap.Decision{RetryAfter: wait, Marks: rollcap.Marks{Banned: true}}
}

// together runs a function in several goroutines at once.
func together(n int, run func()) {
	var group sync.WaitGroup
	for range n {
		group.Go(run)
	}
	group.Wait()
}

func (s Subject) testIDs(t *testing.T) {
	rules := rulesOf(per(2, time.Hour), per(10, time.Hour))
	s.scenario(t, "a repeat is free until the repeat window ends", rules, func(f *fixture, l *rollcap.Limiter) {
		first := l.WithID("1")
		f.expect(first, allowed(1), "kai", "game")
		f.expect(l.WithID("2"), allowed(0), "kai", "game")
		f.setTime(rollcap.DefaultRepeatWindow - time.Microsecond)
		f.expect(first, repeated(0), "kai", "game")
		f.setTime(rollcap.DefaultRepeatWindow)
		f.expect(first, refused(55*time.Minute), "kai", "game")
	})
	s.scenario(t, "other keys or costs make another request", rules, func(f *fixture, l *rollcap.Limiter) {
		l, long := l.WithID(strings.Repeat("i", rollcap.MaxIDBytes)), strings.Repeat("k", rollcap.MaxKeyBytes-1)
		f.expect(l, allowed(1), long+"a", "game")
		f.expect(l, allowed(1), long+"b", "game")
		f.expect(l.WithCost(2), rollcap.Decision{Remaining: 1, RetryAfter: time.Hour}, long+"a", "game")
		f.expect(l, repeated(1), long+"a", "game")
	})
	s.scenario(t, "the order of the rules does not matter", rules, func(f *fixture, l *rollcap.Limiter) {
		f.expect(l.WithID("1"), allowed(1), "kai", "game")
		f.expect(f.open("p", rules[1], rules[0]).WithID("1"), repeated(1), "game", "kai")
	})
	s.scenario(t, "a repeat has the same ticket, and a refund forgets the id", rules, func(f *fixture, l *rollcap.Limiter) {
		l = l.WithID("1")
		first, _ := f.reserve(l, "kai", "game").Reservation.MarshalBinary()
		again, _ := f.reserve(l, "kai", "game").Reservation.MarshalBinary()
		if !slices.Equal(first, again) {
			f.t.Errorf("the repeat's reservation is %q, want %q", again, first)
		}
		f.noError(l.Refund(f.ctx, again))
		f.expectUnits(l, "r0", "kai")
		if d := f.reserve(l, "kai", "game").Decision; d != allowed(1) {
			f.t.Errorf("after the refund: %+v", d)
		}
	})
	s.scenario(t, "racing duplicates are charged once", rules, func(f *fixture, l *rollcap.Limiter) {
		var admitted, charged atomic.Int64
		together(8, func() {
			d := f.plain(l.WithID("1"), false, 0, "kai", "game")
			if d.Allowed {
				admitted.Add(1)
			}
			if !d.Repeated {
				charged.Add(1)
			}
		})
		if admitted.Load() != 8 || charged.Load() != 1 {
			f.t.Errorf("%d of 8 were admitted and %d were no repeat, want 8 and 1", admitted.Load(), charged.Load())
		}
		f.expectUnits(l, "r0", "kai", 1)
		f.expectUnits(l, "r1", "game", 1)
	})
}

func (s Subject) testTrueCosts(t *testing.T) {
	rules := rulesOf(per(1000, time.Minute), per(500, time.Minute))
	s.scenario(t, "a settle goes into debt once, and no refund takes it back", rules, func(f *fixture, l *rollcap.Limiter) {
		r := f.reserve(l.WithCost(100), "kai", "kai").Reservation
		f.setTime(10 * time.Second)
		together(4, func() { f.noError(r.Settle(f.ctx, 1300, "r0")) })
		f.expectUnits(l, "r1", "kai", 100)
		f.noError(r.Refund(f.ctx))
		f.expectUnits(l, "r0", "kai", 1300)
		f.expectUnits(l, "r1", "kai")
	})
	s.scenario(t, "a debt lasts until enough has left", rules, func(f *fixture, l *rollcap.Limiter) {
		first, second := f.reserve(l, "kai", "kai").Reservation, f.reserve(l, "kai", "kai").Reservation
		f.noError(first.Settle(f.ctx, 300, "r0"))
		f.setTime(10 * time.Second)
		f.expect(l, allowed(497), "kai", "kai")
		f.noError(second.Settle(f.ctx, 999, "r0"))
		f.expect(l, refused(time.Minute), "kai", "kai")
		f.expect(l.WithCost(math.MaxInt), refused(rollcap.Never), "kai", "kai")
	})
	afterwards := rulesOf(after(per(1000, time.Minute)), per(5, time.Minute))
	s.scenario(t, "a charge reaches only the rules that charge afterwards", afterwards, func(f *fixture, l *rollcap.Limiter) {
		l = l.WithID("1")
		f.expect(l, allowed(4), "kai", "kai")
		f.expectUnits(l, "r0", "kai")
		f.setTime(time.Second)
		together(4, func() { f.charge(l.WithCost(12_000), f.now.Load(), "kai", "") })
		f.expectUnits(l, "r0", "kai", 12_000)
		f.expectUnits(l, "r1", "kai", 1)
		f.expect(l.WithID("2"), refused(time.Minute), "kai", "kai")
	})
	s.scenario(t, "one microsecond takes many times the largest limit", afterwards, func(f *fixture, l *rollcap.Limiter) {
		for range 9 {
			f.charge(l.WithCost(rollcap.MaxLimit/9*2), 0, "kai", "")
			f.charge(l.WithCost(rollcap.MaxLimit), 0, "kai", "")
		}
		f.setTime(time.Second)
		f.charge(l.WithCost(7), f.now.Load(), "kai", "")
		f.expect(l, refused(59*time.Second), "kai", "kai")
		f.setTime(time.Minute)
		f.expect(l, allowed(4), "kai", "kai")
		f.expectUnits(l, "r0", "kai", 7)
	})
}

func (s Subject) testBans(t *testing.T) {
	rules := rulesOf(banning(per(1, time.Minute), 0, 15*time.Minute, time.Hour), per(3, 10*time.Second))
	s.scenario(t, "bans grow, and are forgotten a day after the longest", rules, func(f *fixture, l *rollcap.Limiter) {
		const remember = day + time.Hour
		var began time.Duration
		for _, step := range []struct{ later, length time.Duration }{
			{0, 15 * time.Minute},
			{15 * time.Minute, time.Hour},
			{remember - time.Microsecond, time.Hour},
			{remember, 15 * time.Minute},
		} {
			began += step.later
			f.setTime(began)
			f.expect(l, allowed(0), "kai", "all")
			f.expect(l, banned(step.length), "kai", "all")
			f.setTime(began + step.length - time.Microsecond)
			f.expect(l, banned(time.Microsecond), "kai", "all")
		}
	})
	s.scenario(t, "only the rule's own refusal starts one", rules, func(f *fixture, l *rollcap.Limiter) {
		for _, user := range []string{"a", "b", "c"} {
			f.expect(l, allowed(0), user, "all")
		}
		f.expect(l, refused(10*time.Second), "kai", "all")
		f.expect(l.WithCost(2), refused(rollcap.Never), "a", "all")
		if d := f.plain(l, true, 0, "a", "other"); d != refused(time.Minute) {
			f.t.Errorf("a peek gave %+v", d)
		}
		f.setTime(time.Minute)
		f.expect(l, allowed(0), "a", "all")
		f.expect(l, allowed(0), "kai", "all")
	})
	s.scenario(t, "racing refusals start one, and a reset lifts it with its history", rules, func(f *fixture, l *rollcap.Limiter) {
		for range 2 {
			f.expect(l, allowed(0), "kai", "all")
			together(8, func() { f.expect(l, banned(15*time.Minute), "kai", "all") })
			f.noError(l.Reset(f.ctx, "kai", "r0"))
		}
	})
	short := rulesOf(banning(per(1, time.Hour), 0, time.Minute))
	s.scenario(t, "the wait is the window's if that is longer", short, func(f *fixture, l *rollcap.Limiter) {
		f.expect(l, allowed(0), "kai")
		f.expect(l, banned(time.Hour), "kai")
	})
}
