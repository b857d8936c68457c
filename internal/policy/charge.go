package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
)

var (
	errNothingToCharge = fmt.Errorf(`%w: no rule of the policy has "charge: after", so there is nothing to charge`, rollcap.ErrInvalid)
	errNegativeCost    = fmt.Errorf("%w: the true cost is negative, want 0 or more", rollcap.ErrInvalid)
)

// ChargesAfter reports whether any rule has "charge: after".
func (p *Policy) ChargesAfter() bool { return !p.chargingRules.Empty() }

// AppendCharges is [Policy.AppendChecks] for a [rollcap.Request] with Charge set. It reads only
// the rules with "charge: after", and a policy without one is an error.
func (p *Policy) AppendCharges(dst []rollcap.Check, values Values, cost int) ([]rollcap.Check, error) {
	if !p.ChargesAfter() {
		return dst, errNothingToCharge
	}
	return p.appendChecks(dst, values, &asking{cost: cost, charge: true})
}

// ChargeClaim is [Rule.ChargeClaim] for the rule of that index, followed by p.Amend.
func (p *Policy) ChargeClaim(rule int, values Values, cost int) (Claim, error) {
	claim, err := p.Rules[rule].ChargeClaim(values, cost)
	return p.amended(rule, values, claim), err
}

// ChargeClaim returns what a charge records in the rule. It has no key if the rule lacks
// "charge: after" or does not apply, or if the cost is 0. Errors are as for [Rule.Claim].
func (r *Rule) ChargeClaim(values Values, cost int) (claim Claim, err error) {
	err = r.fillClaim(&claim, values, &asking{cost: cost, charge: true})
	return claim, err
}

// TrueCosts returns the true cost of a settle in each of the reserved rules that it speaks of. A
// rule with a cost field takes it from the values, and any other takes cost, unless that is nil.
//
// It is an error to give a cost, or values, that no rule of the policy takes, since the caller
// would believe that the estimate had been replaced.
func (p *Policy) TrueCosts(reserved []string, values Values, cost *int) ([]rollcap.TrueCost, error) {
	if err := p.checkSettle(values, cost); err != nil {
		return nil, err
	}
	var costs []rollcap.TrueCost
	for i := range p.Rules {
		rule := &p.Rules[i]
		units, given, err := rule.trueCost(values, cost)
		switch {
		case err != nil && !rule.Shadow:
			return nil, err
		case err == nil && given && slices.Contains(reserved, rule.Name):
			costs = append(costs, rollcap.TrueCost{Rule: rule.Name, Cost: units, Shadow: rule.Shadow})
		}
	}
	return costs, nil
}

func (r *Rule) trueCost(values Values, cost *int) (units int, given bool, err error) {
	switch {
	case r.CostField == "" && cost != nil:
		return min(*cost, MaxCost), true, nil
	case r.CostField == "" || strings.TrimSpace(values.Get(r.CostField)) == "":
		return 0, false, nil
	}
	units, err = r.costOf(values)
	return units, true, err
}

func (p *Policy) checkSettle(values Values, cost *int) error {
	var fields []string
	takesCost, takesValues := false, false
	for i := range p.Rules {
		field := p.Rules[i].CostField
		takesCost = takesCost || field == ""
		if field != "" && !slices.Contains(fields, field) {
			fields = append(fields, field)
			takesValues = takesValues || strings.TrimSpace(values.Get(field)) != ""
		}
	}
	switch {
	case cost != nil && *cost < 0:
		return errNegativeCost
	case cost != nil && !takesCost:
		return fmt.Errorf("%w: every rule reads its cost from a field: give the true cost in one of the fields %s", rollcap.ErrInvalid, quoteAll(fields))
	case takesValues || cost != nil && (len(values) == 0 || len(fields) == 0):
		return nil
	case len(fields) == 0:
		return fmt.Errorf(`%w: no rule reads its cost from a field: give the true cost as "cost"`, rollcap.ErrInvalid)
	}
	return fmt.Errorf("%w: no field has a true cost: give it in one of the fields %s", rollcap.ErrInvalid, quoteAll(fields))
}
