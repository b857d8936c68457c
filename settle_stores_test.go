//go:build unix

package rollcap_test

import (
	"errors"
	"testing"

	"github.com/rollcap/rollcap"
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
