package rollcap

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
)

const (
	// Never is the wait of a request that cannot fit, because a limit is 0 or
	// below its cost. It is the largest duration: adding to it overflows.
	Never time.Duration = math.MaxInt64
	// Unlimited is the room of a request that no rule limits.
	Unlimited = math.MaxInt
)

// A Decision is the answer to a request. The zero Decision, which comes with
// every error, refuses.
type Decision struct {
	Allowed bool
	Marks
	// Remaining is the least room among the rules once the call is done. It is
	// Unlimited if no rule judged the request.
	Remaining int
	// RetryAfter is 0 if the request is allowed. Otherwise it is the shortest
	// time after which the same request fits every rule, if nobody else spends,
	// or Never.
	RetryAfter time.Duration
}

// Marks are what is unusual about a [Decision], which has them as fields of its own. They
// are grouped because the compiler keeps a struct of up to four fields in registers, and
// with more a refusal takes a quarter longer.
type Marks struct {
	// Degraded marks an answer given without the store: see Config.FailOpen and
	// Config.Fallback.
	Degraded bool
	// Repeated marks an admission that was not charged again: see [Limiter.WithID].
	Repeated bool
	// Banned marks a refusal during a ban, or one that starts it: see Rule.Ban.
	Banned bool
}

// decide passes a valid call to the store, which writes a verdict into each check. It
// reports whether the verdicts were reached without the store.
func (p *policy) decide(ctx context.Context, call *store.Call) (degraded bool, err error) {
	err = p.usable(ctx)
	switch {
	case err != nil:
		return false, err
	case p.local != nil:
		err = p.local.Decide(ctx, call)
	case p.storeIsDown():
		degraded, err = true, p.fallback.decide(ctx, call)
	default:
		err = p.decideOnCopy(ctx, call)
	}
	if err == nil {
		return degraded, nil
	}
	return p.decideAfterError(ctx, call, err)
}

// decideAfterError answers a call that the store has failed, if the policy can.
func (p *policy) decideAfterError(ctx context.Context, call *store.Call, err error) (degraded bool, _ error) {
	if errors.Is(err, ErrUnavailable) {
		degraded, err = p.decideInOutage(ctx, call, err)
	}
	if errors.Is(err, ErrMemoryCap) && p.bans && call.Op != store.Peek {
		return p.refuseWithoutBan(ctx, call, err)
	}
	return degraded, err
}

// refuseWithoutBan keeps a refusal from becoming an error because the store is too full
// to record its ban. Any other call keeps the error.
func (p *policy) refuseWithoutBan(ctx context.Context, call *store.Call, full error) (degraded bool, err error) {
	call.Op = store.Peek
	degraded, err = p.decide(ctx, call)
	if err != nil || decision.Admitted(call) {
		return false, full
	}
	return degraded, nil
}

// sumUp returns the decision that a call's verdicts amount to.
func (p *policy) sumUp(call *store.Call, degraded bool) Decision {
	room, wait := decision.Combine(call.Checks)
	return newDecision(room, wait, Marks{Degraded: degraded, Repeated: call.Repeated, Banned: p.bans && decision.Banned(call.Checks)})
}

func newDecision(room, wait int64, marks Marks) Decision {
	return Decision{Allowed: wait == 0, Marks: marks, Remaining: int(room), RetryAfter: duration(wait)}
}

// callCopies saves a refusal on disk about a sixth of its time.
var callCopies = sync.Pool{New: func() any { return new(store.Call) }}

// decideOnCopy gives the ledger a copy of the call, since a ledger may keep a call that it
// abandons.
func (p *policy) decideOnCopy(ctx context.Context, call *store.Call) error {
	if len(call.Checks) == 0 && call.At == store.Clock {
		return nil // nothing to judge, and no time to note
	}
	sent := callCopies.Get().(*store.Call)
	if _, keepsNothing := p.ledger.(store.BatchDecider); keepsNothing {
		defer callCopies.Put(sent)
	}
	call.CopyTo(sent)
	if err := p.ledger.Decide(ctx, sent); err != nil {
		return err
	}
	for i := range call.Checks {
		call.Checks[i].Verdict = sent.Checks[i].Verdict
	}
	call.Ticket, call.Repeated = sent.Ticket, sent.Repeated
	return nil
}

func (p *policy) usable(ctx context.Context) error {
	if p.closed.Load() {
		return ErrClosed
	}
	return ctx.Err()
}

func duration(micros int64) time.Duration {
	if micros == store.Never {
		return Never
	}
	return time.Duration(micros) * time.Microsecond
}
