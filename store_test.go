package rollcap_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/storetest"
)

// A farStore is a memory store that the limiter knows only by its interface, as
// it would a third party's. It counts decisions, and fails them with err.
type farStore struct {
	store.Store
	calls atomic.Int64
	err   error
}

type farLedger struct {
	store.Ledger
	far *farStore
}

func newFarStore(t *testing.T) *farStore { return &farStore{Store: newMemoryStore(t, 16<<20)} }

func (s *farStore) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	ledger, err := s.Store.Open(ctx, policy, rules)
	return farLedger{ledger, s}, err
}

func (l farLedger) Decide(ctx context.Context, call *store.Call) error {
	l.far.calls.Add(1)
	if l.far.err != nil {
		return l.far.err
	}
	return l.Ledger.Decide(ctx, call)
}

func TestConformanceThroughTheInterface(t *testing.T) {
	storetest.Run(t, storetest.Subject{
		ExplicitTimes: true,
		Quick:         testkit.Quick(),
		New:           func(t *testing.T, _ func() time.Time) store.Store { return newFarStore(t) },
	})
}

func TestStoreFailure(t *testing.T) {
	far, ctx := newFarStore(t), t.Context()
	config := rollcap.Config{Name: "p", Rules: []rollcap.Rule{threeAnHour}, Store: far}
	strict := open(t, config)
	config.FailOpen = true
	lenient := open(t, config)
	degraded := rollcap.Decision{Allowed: true, Remaining: rollcap.Unlimited, Marks: rollcap.Marks{Degraded: true}}

	far.err = fmt.Errorf("%w: no route", rollcap.ErrUnavailable)
	got(strict.Allow(ctx, "k")).fails(t, rollcap.ErrUnavailable, "no route")
	got(lenient.Allow(ctx, "k")).is(t, degraded)
	got(lenient.WithCost(4).Allow(ctx, "k")).refuses(t, rollcap.Never)
	got(lenient.Allow(ctx, "")).fails(t, rollcap.ErrInvalid, "")
	d, reservation, err := lenient.Reserve(ctx, "k")
	got(d, errors.Join(err, reservation.Refund(ctx))).is(t, degraded)

	far.err = rollcap.ErrMemoryCap
	got(lenient.Allow(ctx, "k")).fails(t, rollcap.ErrMemoryCap, "")
	far.err = nil
	got(lenient.Allow(ctx, "k")).allows(t, 2)
}

func TestAStoresTimeoutIsNotTheWaitersOwn(t *testing.T) {
	far := newFarStore(t)
	far.err = fmt.Errorf("%w: %w", rollcap.ErrUnavailable, context.DeadlineExceeded)
	l := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{threeAnHour}, Store: far})
	_, err := l.Wait(t.Context(), "k")
	if !errors.Is(err, rollcap.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got error %v, want an outage that is no context's error", err)
	}
}
