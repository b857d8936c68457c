package rollcap_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/rollcap/rollcap"
)

// At most three reset emails for an address in any rolling hour. A server calls
// Allow; this example brings its own times, so that it need not wait.
func Example_resetEmails() {
	resets, err := rollcap.New(rollcap.Rule{Limit: 3, Window: time.Hour})
	if err != nil {
		panic(err)
	}
	defer resets.Close()

	nine := time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	for _, minutes := range []time.Duration{0, 10, 20, 30, 60, 61} {
		at := nine.Add(minutes * time.Minute)
		d, err := resets.AllowAt(context.Background(), at, "kai@mail.test")
		switch {
		case err != nil:
			panic(err)
		case d.Allowed:
			fmt.Println(at.Format("15:04"), "sent,", d.Remaining, "left")
		default:
			fmt.Println(at.Format("15:04"), "try again in", d.RetryAfter)
		}
	}
	// Output:
	// 09:00 sent, 2 left
	// 09:10 sent, 1 left
	// 09:20 sent, 0 left
	// 09:30 try again in 30m0s
	// 10:00 sent, 0 left
	// 10:01 try again in 9m0s
}

// A request that either rule refuses counts against neither.
func Example_userAndGame() {
	play, err := rollcap.New(
		rollcap.Rule{Name: "user", Limit: 2, Window: time.Minute},
		rollcap.Rule{Name: "game", Limit: 3, Window: time.Minute},
	)
	if err != nil {
		panic(err)
	}
	defer play.Close()

	for _, move := range []struct{ user, game string }{
		{"u1", "chess"}, {"u1", "chess"},
		{"u1", "chess"}, // the user is out of room, and the game is not charged
		{"u2", "chess"},
		{"u2", "chess"}, // the game is out of room, and the user is not charged
		{"u2", "go"},
	} {
		d, err := play.Allow(context.Background(), move.user, move.game)
		if err != nil {
			panic(err)
		}
		fmt.Println(move.user, move.game, d.Allowed)
	}
	// Output:
	// u1 chess true
	// u1 chess true
	// u1 chess false
	// u2 chess true
	// u2 chess false
	// u2 go true
}

func ExampleLimiter_WithCost() {
	tokens, err := rollcap.New(rollcap.Rule{Limit: 10_000, Window: time.Minute})
	if err != nil {
		panic(err)
	}
	defer tokens.Close()

	for _, cost := range []int{6000, 6000, 4000, 20_000} {
		d, err := tokens.WithCost(cost).Allow(context.Background(), "team-a")
		if err != nil {
			panic(err)
		}
		fmt.Println(cost, d.Allowed, d.Remaining, d.RetryAfter == rollcap.Never)
	}
	// Output:
	// 6000 true 4000 false
	// 6000 false 4000 false
	// 4000 true 0 false
	// 20000 false 0 true
}

// Only failed logins count: each attempt is reserved, and refunded if it succeeds.
func ExampleLimiter_Reserve() {
	ctx := context.Background()
	logins, err := rollcap.New(rollcap.Rule{Limit: 2, Window: 15 * time.Minute})
	if err != nil {
		panic(err)
	}
	defer logins.Close()

	for _, password := range []string{"right", "wrong", "right", "wrong", "right"} {
		d, attempt, err := logins.Reserve(ctx, "kai")
		switch {
		case err != nil:
			panic(err)
		case !d.Allowed:
			fmt.Println("too many failures")
		case password != "right":
			fmt.Println("wrong password")
		default:
			if err := attempt.Refund(ctx); err != nil {
				log.Print(err) // the attempt stays counted
			}
			fmt.Println("welcome")
		}
	}
	// Output:
	// welcome
	// wrong password
	// welcome
	// wrong password
	// too many failures
}

func ExampleLimiter_Wait() {
	outbound, err := rollcap.New(
		rollcap.Rule{Name: "burst", Limit: 1, Window: 5 * time.Millisecond},
		rollcap.Rule{Name: "hourly", Limit: 2, Window: time.Hour},
	)
	if err != nil {
		panic(err)
	}
	defer outbound.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for range 3 {
		d, err := outbound.Wait(ctx, "partner", "partner")
		fmt.Println(d.Allowed, errors.Is(err, rollcap.ErrWaitTooLong))
	}
	// Output:
	// true false
	// true false
	// false true
}

// One request with its own cost in each rule, a customer's own limit, and a rule
// on trial.
func ExampleLimiter_Do() {
	api, err := rollcap.New(
		rollcap.Rule{Name: "requests", Limit: 60, Window: time.Minute},
		rollcap.Rule{Name: "tokens", Limit: 10_000, Window: time.Minute},
		rollcap.Rule{Name: "trial", Limit: 500, Window: time.Hour},
	)
	if err != nil {
		panic(err)
	}
	defer api.Close()

	var result rollcap.Result
	err = api.Do(context.Background(), rollcap.Request{Checks: []rollcap.Check{
		{Rule: "requests", Key: "team-a", Cost: 1, Limit: new(600)},
		{Rule: "tokens", Key: "team-a", Cost: 1200},
		{Rule: "trial", Key: "team-a", Cost: 1200, Shadow: true},
	}}, &result)
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Allowed, result.Remaining)
	for _, status := range result.Checks {
		fmt.Println(status.Refused, status.Remaining, status.NextFree)
	}
	// Output:
	// true 599
	// false 599 1m0s
	// false 8800 1m0s
	// true 500 0s
}

// A store of its own sets the memory cap, and keeps the entries when a limit changes.
func ExampleOpen() {
	ctx := context.Background()
	store := rollcap.NewMemoryStore(64 << 20)
	defer store.Close()

	for _, limit := range []int{3, 10} {
		resets, err := rollcap.Open(ctx, rollcap.Config{
			Name:  "password-reset",
			Rules: []rollcap.Rule{{Limit: limit, Window: time.Hour}},
			Store: store,
		})
		if err != nil {
			panic(err)
		}
		d, err := resets.Allow(ctx, "kai@mail.test")
		fmt.Println(d.Remaining, err)
		resets.Close()
	}
	// Output:
	// 2 <nil>
	// 8 <nil>
}
