package rollcap

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcap/rollcap/store"
)

// A TrueCost is what a reserved request turned out to cost in one rule.
type TrueCost struct {
	Rule string
	// Cost is 0 or more.
	Cost int
	// Shadow says that the rule's check was a shadow. The cost is then recorded only if
	// the estimate was. A reservation that has not been marshalled knows this itself.
	Shadow bool
}

// A Settlement is the answer of [Reservation.SettleEach].
type Settlement struct {
	// Rules names the reservation's rules that were given a true cost.
	Rules []string
	// Repeated reports that the reservation had been settled, so nothing was changed.
	Repeated bool
	// Degraded reports that the reservation, and so its true cost, is only in Config.Fallback.
	Degraded bool
}

// Settle replaces the reservation's estimate with the true cost, 0 or more, in the named
// rules or else in all. It is [Reservation.SettleEach] with one cost.
func (r Reservation) Settle(ctx context.Context, cost int, rules ...string) error {
	if cost < 0 {
		return trueCostError(cost)
	}
	if len(rules) == 0 {
		rules = r.Rules()
	}
	costs := make([]TrueCost, len(rules))
	for i, rule := range rules {
		costs[i] = TrueCost{Rule: rule, Cost: cost}
	}
	_, err := r.SettleEach(ctx, costs)
	return err
}

// SettleEach gives each of some rules its true cost, in one step. Such a rule drops the
// reserved entry, if it is still there, and records the true cost now, where no refund
// can take it back. The other rules keep their entries, and a rule that did not judge the
// request is passed over.
//
// A settle is never refused, so a log may pass its limit. The key then has no room until
// enough entries have left. A second settle within Config.RepeatWindow changes nothing,
// so one that failed can be tried again. Like a refund, it goes ahead even if ctx has ended.
func (r Reservation) SettleEach(ctx context.Context, costs []TrueCost) (Settlement, error) {
	if r.policy == nil {
		return Settlement{}, nil
	}
	checks, rules, err := r.settleChecks(costs)
	if err != nil || len(checks) == 0 {
		return Settlement{}, err
	}
	if !r.policy.canSettle {
		return Settlement{}, lacksFeature("settling")
	}
	ledger, err := r.ledger()
	if err != nil {
		return Settlement{}, err
	}
	call := &store.Call{At: store.Clock, Replaces: r.ticket}
	if r.timed {
		call.At = r.at // which is judged as the limiter's latest time
	}
	call.Checks = r.policy.plan.AppendOnce(checks, settleKey(r.ticket))
	defer r.policy.waiters.wake(r.logs)
	if err := ledger.Decide(withoutCancel(ctx), call); err != nil {
		return Settlement{}, err
	}
	return Settlement{Rules: rules, Repeated: call.Repeated, Degraded: r.inFallback}, nil
}

// settleChecks returns a check for each log that has a true cost, and the names of their rules.
func (r Reservation) settleChecks(costs []TrueCost) (checks []store.Check, rules []string, err error) {
	p := r.policy
	checks = make([]store.Check, 0, len(r.logs)+1) // with the settle's own id
	for i, c := range costs {
		rule := p.ruleIndex(c.Rule)
		switch {
		case rule < 0:
			return nil, nil, p.ruleNameError()
		case c.Cost < 0:
			return nil, nil, trueCostError(c.Cost)
		case slices.ContainsFunc(costs[:i], func(earlier TrueCost) bool { return earlier.Rule == c.Rule }):
			return nil, nil, fmt.Errorf("%w: %s has two true costs, want one", ErrInvalid, p.rules[rule].label(rule))
		}
		before := len(checks)
		for j, log := range r.logs {
			if log.Rule == rule {
				shadow := c.Shadow || slices.Contains(r.shadows, j)
				checks = p.plan.AppendSettle(checks, store.Check{Log: log, Cost: int64(c.Cost), Shadow: shadow})
			}
		}
		if len(checks) > before {
			rules = append(rules, c.Rule)
		}
	}
	return checks, rules, nil
}

func trueCostError(cost int) error {
	return fmt.Errorf("%w: true cost %d, want 0 or more", ErrInvalid, cost)
}

// Charge records a request's cost, from [Limiter.WithCost], in the rules that have
// ChargeAfter. It takes a key for every rule, and ignores those of the others. It is never
// refused, so a log may pass its limit, and FailOpen does not apply to it.
func (l *Limiter) Charge(ctx context.Context, keys ...string) (Decision, error) {
	result, err := l.doWithKeys(ctx, Request{Charge: true}, keys)
	return result.Decision, err
}
