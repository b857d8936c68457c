package rollcap_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap"
)

// These tests run on synctest's clock, where time passes only while all sleep.

func waitInBackground(ctx context.Context, l *rollcap.Limiter, keys ...string) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- got(l.Wait(ctx, keys...)) }()
	synctest.Wait()
	return done
}

func expectElapsed(t *testing.T, start time.Time, want time.Duration) {
	t.Helper()
	if elapsed := time.Since(start); elapsed != want {
		t.Errorf("%v passed, want %v", elapsed, want)
	}
}

func TestWaitReturnsTheMomentEveryRuleFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, ctx, start := newLimiter(t, userRule, gameRule), t.Context(), time.Now()
		got(l.WithCost(2).Wait(ctx, "u", "g")).allows(t, 0)
		expectElapsed(t, start, 0)
		got(l.Wait(ctx, "u", "g")).allows(t, 0)
		expectElapsed(t, start, time.Minute)
		got(l.WithCost(2).Allow(ctx, "w", "i")).allows(t, 0)
		costly := waitInBackground(ctx, l.WithCost(2), "w", "j")

		// Held up by the user's rule, and then by the game's, which another fills.
		got(l.Allow(ctx, "u", "h")).allows(t, 0)
		done := waitInBackground(ctx, l, "u", "h")
		got(l.WithCost(2).Allow(ctx, "v", "h")).allows(t, 0)
		(<-costly).allows(t, 0)
		(<-done).allows(t, 1)
		expectElapsed(t, start, time.Minute+time.Hour)
	})
}

func TestWaitFailsAtOnceWhenHopeless(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := newLimiter(t, threeAnHour), time.Now()
		got(l.WithCost(4).Wait(t.Context(), "k")).fails(t, rollcap.ErrWaitTooLong, "never")
		got(l.WithCost(3).Allow(t.Context(), "k")).allows(t, 0)

		ctx, cancel := context.WithTimeout(t.Context(), 59*time.Minute)
		defer cancel()
		a := got(l.Wait(ctx, "k"))
		a.fails(t, rollcap.ErrWaitTooLong, "deadline")
		got(a.decision, nil).refuses(t, time.Hour)
		expectElapsed(t, start, 0)
	})
}

func TestWaitEndsEarly(t *testing.T) {
	type scene struct {
		l           *rollcap.Limiter
		reservation rollcap.Reservation
		cancel      func()
	}
	for name, c := range map[string]struct {
		interrupt func(context.Context, scene) error
		want      error
	}{
		"cancel": {func(_ context.Context, s scene) error { s.cancel(); return nil }, context.Canceled},
		"close":  {func(_ context.Context, s scene) error { return s.l.Close() }, rollcap.ErrClosed},
		"reset":  {func(ctx context.Context, s scene) error { return s.l.Reset(ctx, "k") }, nil},
		"refund": {func(ctx context.Context, s scene) error { return s.reservation.Refund(ctx) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, start := newLimiter(t, threeAnHour), time.Now()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				_, reservation, _ := l.WithCost(3).Reserve(ctx, "k")
				waiters := []<-chan answer{waitInBackground(ctx, l, "k"), waitInBackground(ctx, l, "k")}
				if err := c.interrupt(ctx, scene{l, reservation, cancel}); err != nil {
					t.Fatal(err)
				}
				for i, done := range waiters {
					if c.want == nil {
						(<-done).allows(t, 2-i)
					} else {
						(<-done).fails(t, c.want, "")
					}
				}
				expectElapsed(t, start, 0)
			})
		})
	}
}

func TestWaitersTakeTurnsWithoutSpinning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 200
		store := newFarStore(t)
		game := rollcap.Rule{Name: "game", Limit: 1, Window: time.Second}
		l := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{userRule, game}, Store: store})
		start := time.Now()
		var waiters []<-chan answer
		for user := range callers {
			waiters = append(waiters, waitInBackground(t.Context(), l, fmt.Sprint(user), "g"))
		}
		for i, done := range waiters {
			(<-done).allows(t, 0)
			expectElapsed(t, start, time.Duration(i)*time.Second)
		}
		if calls := store.calls.Load(); calls > 4*callers {
			t.Errorf("%d callers asked the store %d times", callers, calls)
		}
	})
}
