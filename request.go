package rollcap

import "time"

// A Request is the argument of [Limiter.Do]. At most one of Peek, Reserve and Charge is set.
type Request struct {
	// Checks, 1 to MaxChecks of them, are judged together, all or nothing. A
	// rule may have several, with different keys; a rule with none is skipped.
	Checks []Check
	// At is the time of the request, as for [Limiter.AllowAt]. Zero means now.
	At time.Time
	// Peek makes the call change nothing.
	Peek bool
	// Reserve makes an admission refundable through Result.Reservation.
	Reserve bool
	// Charge records the checks of the rules that have ChargeAfter, as [Limiter.Charge]
	// does, and skips the others.
	Charge bool
}

// A Check asks one rule whether one key has room for a cost.
type Check struct {
	// Rule is the rule's name.
	Rule string
	Key  string
	// Cost is 1 or more. A view from [Limiter.WithCost] multiplies it. A rule with
	// ChargeAfter reads it only in a charge.
	Cost int
	// Limit, if set, replaces the rule's limit for this call.
	Limit *int
	// Since, if set, has the entries and bans made at or before it ignored. It is a past
	// time on the store's clock.
	Since *time.Time
	// Skip leaves the check unjudged and unrecorded. It needs no key or cost.
	Skip bool
	// Shadow has the check judged and reported in its Status without affecting
	// the Decision. It is recorded if it fits and the request is admitted, and it
	// neither starts a ban nor meets one.
	Shadow bool
	// NoCost says that the cost is 0, so the check is skipped. In a reservation it is an
	// estimate of 0, which needs room for one unit, records nothing and can be settled.
	NoCost bool
}

// A Result is the answer of [Limiter.Do].
type Result struct {
	Decision
	// Checks has a Status for each of the request's checks, in their order.
	Checks []Status
	// Reservation is set if the request asked for one and was admitted.
	Reservation Reservation
}

// A Status is one rule's view of a request.
type Status struct {
	// Refused reports that the request does not fit; for a shadow, that the
	// rule would have refused it.
	Refused bool
	// Banned reports that the rule refuses the key because of a ban.
	Banned bool
	// Remaining is the room once the call is done, or Unlimited if skipped or unjudged.
	Remaining int
	// RetryAfter is the time until the check fits: 0 if it does, or Never.
	RetryAfter time.Duration
	// NextFree is the time until Remaining grows: 0 if nothing counts against
	// the limit, and Never if the limit is 0.
	NextFree time.Duration
}
