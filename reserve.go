package rollcap

import (
	"context"

	"github.com/rollcap/rollcap/store"
)

// A Reservation is an admission that can be taken back. Unless it is, it counts
// like any other, so there is nothing to confirm. The zero Reservation, and one
// that came with a refusal, refund nothing.
type Reservation struct {
	policy *policy
	ticket store.Ticket
	logs   []store.Log
}

// Reserve is Allow with an admission that can be refunded. To count only failed
// logins, reserve before checking the password and refund if it was right: a
// burst of guesses then cannot all pass before the first has failed.
func (l *Limiter) Reserve(ctx context.Context, keys ...string) (Decision, Reservation, error) {
	r := Reservation{policy: l.policy}
	d, err := l.judge(ctx, store.Reserve, store.Clock, keys, &r.ticket)
	if d.recorded() {
		r.logs = make([]store.Log, len(keys))
		for i, key := range keys {
			r.logs[i] = store.Log{Rule: i, Key: key}
		}
	}
	return d, r, err
}

func (d Decision) recorded() bool { return d.Allowed && !d.Degraded }

// reservation returns the reservation of an admitted call.
func (p *policy) reservation(call *store.Call) Reservation {
	r := Reservation{policy: p, ticket: call.Ticket, logs: make([]store.Log, len(call.Checks))}
	for i := range call.Checks {
		r.logs[i] = call.Checks[i].Log
	}
	return r
}

// Refund takes this admission, and no other, back from every rule. After a
// refund, a reset or expiry it does nothing. It goes ahead even if ctx has ended,
// so that a client that hangs up is not left charged.
func (r Reservation) Refund(ctx context.Context) error {
	if len(r.logs) == 0 {
		return nil
	}
	if r.policy.closed.Load() {
		return ErrClosed
	}
	if ctx.Done() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	defer r.policy.waiters.wake(r.logs)
	return r.policy.ledger.Refund(ctx, r.ticket, r.logs)
}
