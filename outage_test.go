package rollcap_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

// A freezingStore is a memory store whose calls time out while it is frozen.
type freezingStore struct {
	*rollcap.MemoryStore
	frozen atomic.Bool
}

type freezingLedger struct {
	store.Ledger
	frozen *atomic.Bool
}

func (s *freezingStore) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	ledger, err := s.MemoryStore.Open(ctx, policy, rules)
	return freezingLedger{ledger, &s.frozen}, err
}

func (l freezingLedger) reach(ctx context.Context, call func() error) error {
	if !l.frozen.Load() && ctx.Err() == nil {
		return call()
	}
	select {
	case <-time.After(store.DefaultTimeout):
	case <-ctx.Done():
	}
	return errors.Join(rollcap.ErrUnavailable, ctx.Err())
}

func (l freezingLedger) Decide(ctx context.Context, call *store.Call) error {
	return l.reach(ctx, func() error { return l.Ledger.Decide(ctx, call) })
}

func (l freezingLedger) Refund(ctx context.Context, ticket store.Ticket, logs []store.Log) error {
	return l.reach(ctx, func() error { return l.Ledger.Refund(ctx, ticket, logs) })
}

// inOutage runs a test on fake time, with a limiter whose store is frozen.
func inOutage(t *testing.T, rule rollcap.Rule, test func(t *testing.T, l *rollcap.Limiter, s *freezingStore)) {
	synctest.Test(t, func(t *testing.T) {
		s := &freezingStore{MemoryStore: newMemoryStore(t, 1<<20)}
		s.frozen.Store(true)
		l := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{rule}, Store: s, Fallback: newMemoryStore(t, 128<<10)})
		test(t, l, s)
		l.Close()
		time.Sleep(time.Minute) // the bubble fails if the probe outlives this
	})
}

func locally(remaining int) rollcap.Decision {
	return rollcap.Decision{Allowed: true, Remaining: remaining, Marks: rollcap.Marks{Degraded: true}}
}

// thaw ends the outage, and gives the limiter time to notice.
func (s *freezingStore) thaw() {
	s.frozen.Store(false)
	time.Sleep(2 * time.Second)
}

func TestAFallbackLimitsUntilTheStoreIsBack(t *testing.T) {
	inOutage(t, threeAnHour, func(t *testing.T, l *rollcap.Limiter, s *freezingStore) {
		ctx := t.Context()
		for remaining := 2; remaining >= 0; remaining-- {
			got(l.Allow(ctx, "kai")).is(t, locally(remaining))
		}
		// No time has passed since the first admission, so no call has waited.
		got(l.Allow(ctx, "kai")).is(t, rollcap.Decision{RetryAfter: time.Hour, Marks: rollcap.Marks{Degraded: true}})
		s.thaw()
		got(l.Allow(ctx, "kai")).allows(t, 2)

		s.frozen.Store(true)
		got(l.Allow(ctx, "kai")).is(t, rollcap.Decision{RetryAfter: time.Hour - 3*time.Second, Marks: rollcap.Marks{Degraded: true}})
	})
}

func TestCallersWithShortDeadlinesStillReachTheFallback(t *testing.T) {
	inOutage(t, threeAnHour, func(t *testing.T, l *rollcap.Limiter, _ *freezingStore) {
		hurried := func() answer {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			return got(l.Allow(ctx, "kai"))
		}
		hurried().fails(t, context.DeadlineExceeded, "")
		hurried().fails(t, context.DeadlineExceeded, "")
		time.Sleep(store.DefaultTimeout)
		hurried().is(t, locally(2))
	})
}

func TestAReservationStaysWhereItWasMade(t *testing.T) {
	inOutage(t, threeAnHour, func(t *testing.T, l *rollcap.Limiter, s *freezingStore) {
		ctx := t.Context()
		_, refunded, _ := l.Reserve(ctx, "kai")
		_, settled, _ := l.WithID("1").Reserve(ctx, "kai")
		data, _ := refunded.MarshalBinary()
		err := errors.Join(l.Refund(ctx, data), settled.Settle(ctx, 2))
		got(l.Peek(ctx, "kai")).is(t, locally(1))

		s.thaw()
		d, inStore, reserveErr := l.Reserve(ctx, "kai")
		got(d, errors.Join(err, reserveErr, l.Refund(ctx, data))).allows(t, 2)
		s.frozen.Store(true)
		answer{err: inStore.Settle(ctx, 3)}.fails(t, rollcap.ErrUnavailable, "")
		s.thaw()
		got(l.Peek(ctx, "kai")).allows(t, 2)
	})
}

func TestAFullFallbackAdmitsNobodyAndStillRefuses(t *testing.T) {
	inOutage(t, banning(userRule, 0, time.Hour), func(t *testing.T, l *rollcap.Limiter, _ *freezingStore) {
		users := 0
		for ; got(l.WithCost(2).Allow(t.Context(), fmt.Sprint(users))).err == nil; users++ {
			if users > 100_000 {
				t.Fatal("the fallback has no bound")
			}
		}
		got(l.Allow(t.Context(), fmt.Sprint(users))).fails(t, rollcap.ErrMemoryCap, "")
		for user := range users {
			d, err := l.Allow(t.Context(), fmt.Sprint(user))
			if !d.Banned {
				got(d, err).is(t, rollcap.Decision{RetryAfter: time.Minute, Marks: rollcap.Marks{Degraded: true}})
				return
			}
		}
		t.Error("every ban found space, so the fallback was not full")
	})
}

func TestFailOpenDoesNotPretendToCharge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &freezingStore{MemoryStore: newMemoryStore(t, 1<<20)}
		s.frozen.Store(true)
		l := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{tokensRule}, Store: s, FailOpen: true})
		got(l.WithCost(5000).Allow(t.Context(), "kai")).is(t, locally(rollcap.Unlimited))
		got(l.WithID("1").Charge(t.Context(), "kai")).fails(t, rollcap.ErrUnavailable, "")
	})
}

func TestAStoresReservationDoesNotWaitForAStoreThatIsKnownToBeDown(t *testing.T) {
	inOutage(t, threeAnHour, func(t *testing.T, l *rollcap.Limiter, s *freezingStore) {
		ctx := t.Context()
		s.thaw()
		_, r, _ := l.Reserve(ctx, "kai")
		s.frozen.Store(true)
		got(l.Allow(ctx, "kai")).is(t, locally(2))
		began := time.Now()
		answer{err: r.Refund(ctx)}.fails(t, rollcap.ErrUnavailable, "")
		answer{err: r.Settle(ctx, 2)}.fails(t, rollcap.ErrUnavailable, "")
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the calls waited for %v", waited)
		}
		s.thaw()
		err := r.Settle(ctx, 2)
		got(l.Peek(ctx, "kai")).allows(t, 1)
		answer{err: err}.is(t, rollcap.Decision{})
	})
}
