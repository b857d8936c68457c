package rollcap

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcap/rollcap/store"
)

// A Request is the argument of [Limiter.Do].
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
}

// A Check asks one rule whether one key has room for a cost.
type Check struct {
	// Rule is the rule's name.
	Rule string
	Key  string
	// Cost is 1 or more. A view from [Limiter.WithCost] multiplies it.
	Cost int
	// Limit, if set, replaces the rule's limit for this call.
	Limit *int
	// Skip leaves the check unjudged and unrecorded. It needs no key or cost.
	Skip bool
	// Shadow has the check judged and reported in its Status without affecting
	// the Decision. It is recorded if it fits and the request is admitted.
	Shadow bool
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
	// Remaining is the room once the call is done, or Unlimited if skipped.
	Remaining int
	// RetryAfter is the time until the check fits: 0 if it does, or Never.
	RetryAfter time.Duration
	// NextFree is the time until Remaining grows: 0 if nothing counts against
	// the limit, and Never if the limit is 0.
	NextFree time.Duration
}

// Do is the general call: each check has its own key, cost and limit, and gets
// its own status. Do overwrites result and reuses its memory.
// After an error, result is a refusal without statuses.
func (l *Limiter) Do(ctx context.Context, request Request, result *Result) error {
	*result = Result{Checks: result.Checks[:0]}
	if l.hasShortWay() && l.isPlain(&request) && ctx.Err() == nil {
		check := &request.Checks[0]
		v, ok := l.local.SpendOne(check.Key, multiplyCosts(check.Cost, l.cost))
		if ok {
			result.Decision = newDecision(v.Room, v.Wait)
			result.Checks = append(result.Checks, newStatus(v))
			return nil
		}
	}
	return l.do(ctx, &request, result)
}

// isPlain reports whether a request asks only what Allow would of the first rule. It must
// look at every field of Request and Check, because the short way ignores the rest.
func (l *Limiter) isPlain(r *Request) bool {
	if len(r.Checks) != 1 || r.Peek || r.Reserve || !r.At.IsZero() {
		return false
	}
	c := &r.Checks[0]
	return c.Rule == l.rules[0].Name && c.Limit == nil && !c.Skip && !c.Shadow && !invalidKey(c.Key) && c.Cost >= 1
}

// newCall validates all of a request but its checks, and returns a call without any.
func (l *Limiter) newCall(request *Request) (store.Call, error) {
	call := store.Call{At: store.Clock, WantNextFree: true}
	switch {
	case len(request.Checks) < 1 || len(request.Checks) > MaxChecks:
		return call, fmt.Errorf("%w: %d checks, want 1 to %d", ErrInvalid, len(request.Checks), MaxChecks)
	case l.cost < 1:
		return call, costError(l.cost)
	case request.Peek && request.Reserve:
		return call, fmt.Errorf("%w: a request cannot both peek and reserve", ErrInvalid)
	case request.Peek:
		call.Op = store.Peek
	case request.Reserve:
		call.Op = store.Reserve
	}
	if !request.At.IsZero() {
		if err := validateTime(request.At); err != nil {
			return call, err
		}
		call.At = request.At.UnixMicro()
	}
	return call, nil
}

// do turns a request into a store's call, and its verdicts into the result.
func (l *Limiter) do(ctx context.Context, request *Request, result *Result) error {
	call, err := l.newCall(request)
	if err != nil {
		return err
	}
	var few [fewChecks]store.Check
	checks := few[:]
	if len(request.Checks) > manyChecks {
		checks = make([]store.Check, len(request.Checks))
	} else if len(request.Checks) > fewChecks {
		var many [manyChecks]store.Check
		checks = many[:]
	}
	n := 0
	for i := range request.Checks {
		c := &request.Checks[i]
		rule, limit, err := l.resolve(c)
		if err != nil {
			return err
		}
		if c.Skip {
			continue
		}
		for earlier := range n {
			if checks[earlier].Rule == rule && checks[earlier].Key == c.Key {
				return fmt.Errorf("%w: two checks put one key to %s, want one", ErrInvalid, l.rules[rule].label(rule))
			}
		}
		checks[n] = store.Check{Log: store.Log{Rule: rule, Key: c.Key}, Cost: multiplyCosts(c.Cost, l.cost), Limit: int64(limit), Shadow: c.Shadow}
		n++
	}
	call.Checks = checks[:n]

	d, err := l.decide(ctx, &call)
	if err != nil {
		return err
	}
	result.Decision = d
	result.Checks = appendStatuses(result.Checks, request.Checks, call.Checks)
	if request.Reserve && d.recorded() {
		result.Reservation = l.reservation(&call)
	}
	return nil
}

// multiplyCosts cannot overflow. It caps each cost at a value that is still above every limit.
func multiplyCosts(a, b int) int64 { return int64(min(a, MaxLimit+1)) * int64(min(b, MaxLimit+1)) }

// appendStatuses appends a status for each check asked. judged has those not skipped, in order.
func appendStatuses(statuses []Status, asked []Check, judged []store.Check) []Status {
	for i := range asked {
		if asked[i].Skip {
			statuses = append(statuses, Status{Remaining: Unlimited})
			continue
		}
		statuses = append(statuses, newStatus(judged[0].Verdict))
		judged = judged[1:]
	}
	return statuses
}

func newStatus(v store.Verdict) Status {
	return Status{Refused: v.Wait != 0, Remaining: int(v.Room), RetryAfter: duration(v.Wait), NextFree: duration(v.NextFree)}
}
