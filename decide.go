package rollcap

import (
	"context"
	"errors"
	"math"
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
	// Degraded marks an answer given without the store: see Config.FailOpen and
	// Config.Fallback.
	Degraded bool
	// Repeated marks an admission that was not charged again: see [Limiter.WithID].
	Repeated bool
	// Banned marks a refusal during a ban, or one that starts it: see Rule.Ban.
	Banned bool
	// Remaining is the least room among the rules once the call is done. It is
	// Unlimited if no rule judged the request.
	Remaining int
	// RetryAfter is 0 if the request is allowed. Otherwise it is the shortest
	// time after which the same request fits every rule, if nobody else spends,
	// or Never.
	RetryAfter time.Duration
}

// decide passes a valid call to the store, which writes a verdict into each check.
func (p *policy) decide(ctx context.Context, call *store.Call) (Decision, error) {
	if err := p.usable(ctx); err != nil {
		return Decision{}, err
	}
	if p.fallback != nil && p.fallback.storeDown.Load() && call.At == store.Clock {
		return p.fallback.decide(ctx, call)
	}
	err := p.ask(ctx, call)
	switch {
	case err == nil:
		return decisionOf(call), nil
	case errors.Is(err, ErrUnavailable):
		return p.decideInOutage(ctx, call, err)
	case errors.Is(err, ErrMemoryCap) && p.bans:
		return p.refuseWithoutBan(ctx, call, err)
	default:
		return Decision{}, err
	}
}

func (p *policy) ask(ctx context.Context, call *store.Call) error {
	if p.local != nil {
		return p.local.Decide(ctx, call)
	}
	return p.decideOnCopy(ctx, call)
}

// refuseWithoutBan keeps a refusal from becoming an error because the store is too full
// to record its ban. Any other call keeps the error.
func (p *policy) refuseWithoutBan(ctx context.Context, call *store.Call, full error) (Decision, error) {
	call.Op = store.Peek
	err := p.ask(ctx, call)
	if err != nil || decision.Admitted(call) {
		return Decision{}, full
	}
	return decisionOf(call), nil
}

// decisionOf sums up a call that has been judged.
func decisionOf(call *store.Call) Decision {
	d := newDecision(decision.Combine(call.Checks))
	d.Repeated = call.Repeated
	d.Banned = !d.Allowed && decision.Banned(call.Checks)
	return d
}

func newDecision(room, wait int64) Decision {
	return Decision{Allowed: wait == 0, Remaining: int(room), RetryAfter: duration(wait)}
}

// decideOnCopy gives the ledger a copy of the call, since a ledger may keep a call that it
// abandons.
func (p *policy) decideOnCopy(ctx context.Context, call *store.Call) error {
	if len(call.Checks) == 0 && call.At == store.Clock {
		return nil // nothing to judge, and no time to note
	}
	sent := call.Clone()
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
