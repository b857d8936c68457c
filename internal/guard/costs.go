package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
)

// Costs says which of a policy's rules take a true cost from the handler.
type Costs struct {
	// TakesReports is set if any does.
	TakesReports bool
	// Estimates is set if one has an estimate to replace, for which a request must be reserved.
	Estimates bool

	shared *Shared
	policy *Policy
	rules  []*Rule
}

func (c *Costs) add(rule *Rule) {
	c.rules = append(c.rules, rule)
	c.TakesReports = true
	c.Estimates = c.Estimates || !rule.ChargeAfter
}

// takes reports whether some rule takes a cost of that name.
func (c *Costs) takes(name string) bool {
	return slices.ContainsFunc(c.rules, func(r *Rule) bool { return strings.EqualFold(r.costName(), name) })
}

// takesAny reports whether some rule takes one of the costs.
func (c *Costs) takesAny(costs trueCosts) bool {
	return slices.ContainsFunc(c.rules, func(r *Rule) bool {
		_, given := costs.of(r.costName())
		return given
	})
}

// SkipFree skips each check that costs nothing, unless its rule takes a true cost. A
// reservation would otherwise have it need room, as an estimate of 0 does.
func (c *Costs) SkipFree(checks []rollcap.Check) {
	for i := range checks {
		if checks[i].NoCost && c.ruleNamed(checks[i].Rule) == nil {
			checks[i].Skip, checks[i].NoCost = true, false
		}
	}
}

// ruleNamed returns a rule that takes a true cost, or nil.
func (c *Costs) ruleNamed(name string) *Rule {
	for _, rule := range c.rules {
		if rule.Name == name {
			return rule
		}
	}
	return nil
}

// An Admission is what a guard keeps of a request, in order to refund it or to record its
// true cost. The zero Admission is that of a request that was skipped.
type Admission struct {
	Reservation rollcap.Reservation
	// unpaid has the checks whose true costs are yet to be recorded.
	unpaid []unpaidCheck
	// chargeID lets a charge that failed be tried again without counting twice.
	chargeID string
}

type unpaidCheck struct {
	rollcap.Check
	rule *Rule
}

// Admission returns the admission of a request that was judged by these checks.
func (c *Costs) Admission(checks []rollcap.Check, result *rollcap.Result) Admission {
	a := Admission{Reservation: result.Reservation}
	for _, check := range checks {
		rule := c.ruleNamed(check.Rule)
		if rule != nil && !check.Skip {
			a.unpaid = append(a.unpaid, unpaidCheck{check, rule})
		}
	}
	return a
}

// record records the true costs of an admission. After an error it can be called again,
// and then does only what is left.
func (c *Costs) record(ctx context.Context, a *Admission, costs trueCosts) error {
	var settles []rollcap.TrueCost
	var charges []rollcap.Check
	for _, check := range a.unpaid {
		cost, given := costs.of(check.rule.costName())
		switch {
		case !given:
		case !check.rule.ChargeAfter:
			settles = append(settles, rollcap.TrueCost{Rule: check.Rule, Cost: cost, Shadow: check.Shadow})
		case cost > 0:
			check.Cost, check.NoCost = cost, false
			charges = append(charges, check.Check)
		}
	}
	ctx = context.WithoutCancel(ctx) // A client that hangs up has still caused the cost.
	settleErr, chargeErr := c.settle(ctx, a, settles), c.charge(ctx, a, charges)
	a.unpaid = slices.DeleteFunc(a.unpaid, func(check unpaidCheck) bool {
		if check.rule.ChargeAfter {
			return chargeErr == nil
		}
		return settleErr == nil
	})
	return errors.Join(settleErr, chargeErr)
}

var errNotReserved = fmt.Errorf("%w: the request was admitted unjudged, so it has no estimate to replace", rollcap.ErrUnavailable)

func (c *Costs) settle(ctx context.Context, a *Admission, costs []rollcap.TrueCost) error {
	if len(costs) == 0 {
		return nil
	}
	return c.shared.live.Finish(a.Reservation, func(r rollcap.Reservation) error {
		reserved := r.Rules()
		if len(reserved) == 0 {
			return errNotReserved
		}
		// A reload may have removed a rule.
		kept := slices.DeleteFunc(slices.Clone(costs), func(c rollcap.TrueCost) bool { return !slices.Contains(reserved, c.Rule) })
		_, err := r.SettleEach(ctx, kept)
		return err
	})
}

// charge is a call apart from the settle, because it does not need the admission to have
// been recorded, and so it can go to a fallback or come back from one.
func (c *Costs) charge(ctx context.Context, a *Admission, checks []rollcap.Check) error {
	if len(checks) == 0 {
		return nil
	}
	if a.chargeID == "" {
		a.chargeID = rand.Text()
	}
	var result rollcap.Result
	err := c.policy.Limiter.WithID(a.chargeID).Do(ctx, rollcap.Request{Checks: checks, Charge: true}, &result)
	if !errors.Is(err, rollcap.ErrClosed) {
		return err
	}
	// The request has outlasted the limiter that admitted it.
	current := c.shared.live.current.Load()
	checks = slices.DeleteFunc(checks, func(check rollcap.Check) bool {
		return !slices.ContainsFunc(current.Rules, func(r Rule) bool { return r.ChargeAfter && r.Name == check.Rule })
	})
	if len(checks) == 0 {
		return invalidf("a reload has removed the rules that were to be charged")
	}
	return current.Limiter.WithID(a.chargeID).Do(ctx, rollcap.Request{Checks: checks, Charge: true}, &result)
}

// warnIfNeverReported tells of a program whose handlers may not know that they must report.
// Its rules that charge afterwards would then limit nothing.
func (c *Costs) warnIfNeverReported(ctx context.Context, a *Admission) {
	i := slices.IndexFunc(a.unpaid, func(check unpaidCheck) bool { return check.rule.ChargeAfter })
	if i < 0 || c.shared.handlersReport.Swap(true) {
		return
	}
	logger := cmp.Or(c.shared.Faults.Logger, slog.Default())
	logger.WarnContext(ctx, faultlog.NoReportYet, "rule", a.unpaid[i].Rule)
}
