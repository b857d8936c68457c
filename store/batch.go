package store

import "context"

// A BatchDecider is a [Ledger] that takes several calls at once, for less than they would
// cost with a goroutine each. It is optional. Neither DecideAll nor Decide keeps a call once
// it has returned.
type BatchDecider interface {
	// DecideAll is Decide for each of the calls, in any order, and sets each call's error in
	// errs. Each call is an atomic step of its own.
	DecideAll(ctx context.Context, calls []Call, errs []error)
}
