package store

import "context"

// A BatchDecider is a [Ledger] that takes several calls at once, for less than they would
// cost with a goroutine each. It is optional.
type BatchDecider interface {
	// DecideAll is Decide for each of the calls, in any order, and sets each call's error in
	// errs. Each call is an atomic step of its own. It keeps none of its arguments.
	DecideAll(ctx context.Context, calls []Call, errs []error)
}
