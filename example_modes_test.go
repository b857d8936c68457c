package rollcap_test

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcap/rollcap"
)

// A caller that got no answer tries again under the same id, and is charged once.
func ExampleLimiter_WithID() {
	resets, err := rollcap.New(rollcap.Rule{Limit: 3, Window: time.Hour})
	if err != nil {
		panic(err)
	}
	defer resets.Close()

	for range 2 {
		d, err := resets.WithID("form-7f3a").Allow(context.Background(), "kai@mail.test")
		if err != nil {
			panic(err)
		}
		fmt.Println(d.Remaining, "left, repeated:", d.Repeated)
	}
	// Output:
	// 2 left, repeated: false
	// 2 left, repeated: true
}

// A gateway reserves an estimate, and settles once the model has answered.
func ExampleReservation_Settle() {
	ctx := context.Background()
	tokens, err := rollcap.New(rollcap.Rule{Limit: 10_000, Window: time.Minute})
	if err != nil {
		panic(err)
	}
	defer tokens.Close()

	_, reservation, err := tokens.WithCost(500).Reserve(ctx, "account-1")
	if err != nil {
		panic(err)
	}
	if err := reservation.Settle(ctx, 1300); err != nil {
		panic(err)
	}
	d, err := tokens.Peek(ctx, "account-1")
	fmt.Println(d.Remaining, err)
	// Output: 8700 <nil>
}

// Without an estimate, a request is admitted while there is any room, and charged afterwards.
func ExampleLimiter_Charge() {
	ctx := context.Background()
	tokens, err := rollcap.New(rollcap.Rule{Limit: 1000, Window: time.Minute, ChargeAfter: true})
	if err != nil {
		panic(err)
	}
	defer tokens.Close()

	for _, used := range []int{600, 600, 600} {
		d, err := tokens.Allow(ctx, "account-1")
		if err == nil && d.Allowed {
			_, err = tokens.WithCost(used).Charge(ctx, "account-1")
		}
		fmt.Println(d.Allowed, err)
	}
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
}

// A guesser who comes back after each ban gets a longer one.
func ExampleBan() {
	ban := &rollcap.Ban{Lengths: []time.Duration{15 * time.Minute, time.Hour, 24 * time.Hour}}
	logins, err := rollcap.New(rollcap.Rule{Limit: 5, Window: time.Minute, Ban: ban})
	if err != nil {
		panic(err)
	}
	defer logins.Close()

	now := time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	for range 3 * 6 {
		d, err := logins.AllowAt(context.Background(), now, "admin")
		if err != nil {
			panic(err)
		}
		if d.Banned {
			fmt.Println("banned for", d.RetryAfter)
			now = now.Add(d.RetryAfter)
		}
	}
	// Output:
	// banned for 15m0s
	// banned for 1h0m0s
	// banned for 24h0m0s
}
