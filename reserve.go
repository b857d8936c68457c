package rollcap

import (
	"context"
	"slices"

	"github.com/rollcap/rollcap/store"
)

// A Reservation is an admission that can be taken back, or given its true cost. Until
// then it counts like any other, so there is nothing to confirm. The zero Reservation,
// and one that came with a refusal or an unjudged admission, change nothing.
type Reservation struct {
	policy *policy
	ticket store.Ticket
	// logs has the log of each rule that judged the request, and then that of its id.
	logs []store.Log
	// shadows has the indexes of the logs whose checks were shadows.
	shadows []int
	// at is the time that the request brought, if timed is set.
	at    int64
	timed bool
	// inFallback says that the entries are not in the store, but in Config.Fallback.
	inFallback bool
}

// Reserve is Allow with an admission that can be refunded or settled. To count only
// failed logins, reserve before checking the password and refund if it was right: a
// burst of guesses then cannot all pass before the first has failed.
func (l *Limiter) Reserve(ctx context.Context, keys ...string) (Decision, Reservation, error) {
	if l.needsPlan() {
		result, err := l.doWithKeys(ctx, Request{Reserve: true}, keys)
		return result.Decision, result.Reservation, err
	}
	r := Reservation{policy: l.policy}
	d, err := l.judge(ctx, store.Reserve, store.Clock, keys, &r.ticket)
	if l.recorded(d) {
		r.inFallback = d.Degraded
		r.logs = make([]store.Log, len(keys))
		for i, key := range keys {
			r.logs[i] = store.Log{Rule: i, Key: key}
		}
	}
	return d, r, err
}

// recorded reports whether a decision is an admission that the store or the fallback has.
func (p *policy) recorded(d Decision) bool { return d.Allowed && (!d.Degraded || p.fallback != nil) }

// reservation returns the reservation of a recorded call.
func (p *policy) reservation(call *store.Call, inFallback bool) Reservation {
	r := Reservation{policy: p, ticket: call.Ticket, at: call.At, timed: call.At != store.Clock, inFallback: inFallback}
	r.logs = make([]store.Log, 0, len(call.Checks))
	for i := range call.Checks {
		c := &call.Checks[i]
		if c.Shadow {
			r.shadows = append(r.shadows, len(r.logs))
		}
		if c.Mode != store.Ban {
			r.logs = append(r.logs, c.Log)
		}
	}
	return r
}

// ledger returns the ledger that has the reservation's entries, unless it is known to be
// out of reach.
func (r Reservation) ledger() (store.Ledger, error) {
	switch p := r.policy; {
	case p.closed.Load():
		return nil, ErrClosed
	case r.inFallback:
		return p.fallback.ledger, nil
	case p.storeIsDown():
		return nil, errStoreIsDown
	default:
		return p.ledger, nil
	}
}

// Rules names the rules that judged the reserved request.
func (r Reservation) Rules() []string { return r.ruleNames(nil) }

// ruleNames names the rules of the chosen logs, or of all if chosen is nil.
func (r Reservation) ruleNames(chosen []bool) (names []string) {
	for i, log := range r.logs {
		if r.policy.isHidden(log.Rule) || chosen != nil && !chosen[i] {
			continue
		}
		name := r.policy.rules[log.Rule].Name
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Refund takes this admission, and no other, back from every rule, and forgets its id.
// After a refund, a reset or expiry it does nothing, and it never takes back a true cost.
// It goes ahead even if ctx has ended, so that a client that hangs up is not left charged.
func (r Reservation) Refund(ctx context.Context) error {
	if len(r.logs) == 0 {
		return nil
	}
	_, err := r.refund(ctx, false)
	return err
}

// refund tells in which logs it took an entry back, if it is asked to report and the
// store can.
func (r Reservation) refund(ctx context.Context, report bool) (refunded []bool, err error) {
	ledger, err := r.ledger()
	if err != nil {
		return nil, err
	}
	ctx = withoutCancel(ctx)
	defer r.policy.waiters.wake(r.logs)
	if reporter, ok := ledger.(store.RefundReporter); ok && report {
		return reporter.RefundEach(ctx, r.ticket, r.logs)
	}
	return nil, ledger.Refund(ctx, r.ticket, r.logs)
}

// withoutCancel is [context.WithoutCancel], but allocates nothing for a context that cannot end.
func withoutCancel(ctx context.Context) context.Context {
	if ctx.Done() == nil {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

// Refund is [Limiter.UnmarshalReservation] and then [Reservation.Refund].
func (l *Limiter) Refund(ctx context.Context, reservation []byte) error {
	_, err := l.RefundAndList(ctx, reservation)
	return err
}

// RefundAndList is Refund, and returns the names of the rules from which it took an
// entry back. There are none after a refund, a reset or expiry. On a store that is no
// [store.RefundReporter], it names every rule that it tried.
func (l *Limiter) RefundAndList(ctx context.Context, reservation []byte) (rules []string, err error) {
	r, err := l.UnmarshalReservation(reservation)
	if err != nil || len(r.logs) == 0 {
		return nil, err
	}
	refunded, err := r.refund(ctx, true)
	if err != nil {
		return nil, err
	}
	return r.ruleNames(refunded), nil
}
