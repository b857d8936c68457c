//go:build unix

package rollcap_test

import (
	"errors"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestASettleDropsItsEstimateFromARuleThatNowChargesAfterwards(t *testing.T) {
	eachStore(t, func(t *testing.T, s closingStore) {
		ctx, estimating := t.Context(), tokensRule
		estimating.ChargeAfter = false
		_, r, _ := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{estimating}, Store: s}).WithCost(300).Reserve(ctx, "kai")
		data, _ := r.MarshalBinary()
		edited := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{tokensRule}, Store: s})
		r, err := edited.UnmarshalReservation(data)
		testkit.Must(t, errors.Join(err, r.Settle(ctx, 400)))
		got(edited.Peek(ctx, "kai")).allows(t, 600)
	})
}

func TestAProbeFindsEachStoreAgainAndChargesNothing(t *testing.T) {
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		ctx := t.Context()
		rules := []rollcap.Rule{banning(rollcap.Rule{Name: "user", Limit: 5, Window: time.Hour}, 0, time.Hour), tokensRule}
		l := open(t, rollcap.Config{Name: "p", Rules: rules, Store: server.Open(t), Fallback: newMemoryStore(t, 1<<20)})
		got(l.Allow(ctx, "kai", "kai")).allows(t, 4)
		for range 2 { // the second outage's probe repeats the first's
			server.Stop()
			if d, err := l.WithID("1").Allow(ctx, "kai", "kai"); !d.Allowed || !d.Degraded {
				t.Fatalf("got %+v and error %v, want a local admission", d, err)
			}
			server.Resume()
			testkit.Eventually(t, "the store's answer", func() error {
				d, err := l.Peek(ctx, "kai", "kai")
				if d.Degraded {
					return errors.New("it is judged locally")
				}
				return err
			})
			got(l.Peek(ctx, "kai", "kai")).allows(t, 4)
		}
	})
}
