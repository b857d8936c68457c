package rollcap

import (
	"context"

	"github.com/rollcap/rollcap/store"
)

// A Reservation is an admission that can be taken back. Unless it is, it counts
// like any other, so there is nothing to confirm. The zero Reservation, which
// comes with a refusal, refunds nothing.
type Reservation struct {
	policy *policy
	ticket store.Ticket
	logs   []store.Log
}

// Reserve is Allow with an admission that can be refunded. To count only failed
// logins, reserve before checking the password and refund if it was right: a
// burst of guesses then cannot all pass before the first has failed.
func (l *Limiter) Reserve(ctx context.Context, keys ...string) (Decision, Reservation, error) {
	if err := l.validate(keys); err != nil {
		return Decision{}, Reservation{}, err
	}
	var few [fewChecks]Check
	var result Result
	err := l.Do(ctx, Request{Checks: l.checksFor(few[:0], keys), Reserve: true}, &result)
	return result.Decision, result.Reservation, err
}

func (p *policy) reservation(call *store.Call) Reservation {
	r := Reservation{policy: p, ticket: call.Ticket, logs: make([]store.Log, 0, len(call.Checks))}
	for i := range call.Checks {
		if c := &call.Checks[i]; c.Wait == 0 {
			r.logs = append(r.logs, cloneLog(c.Log))
		}
	}
	return r
}

// Refund takes this admission, and no other, back from every rule. After a
// refund, a reset or expiry it does nothing.
func (r Reservation) Refund(ctx context.Context) error {
	if len(r.logs) == 0 {
		return nil
	}
	if err := r.policy.usable(ctx); err != nil {
		return err
	}
	defer r.policy.waiters.wake(r.logs)
	return r.policy.ledger.Refund(ctx, r.ticket, r.logs)
}
