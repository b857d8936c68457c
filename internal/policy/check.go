package policy

import (
	"cmp"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// AppendChecks appends a check for each rule that applies to a request, in rule order. If
// none does, it appends one skipped check without a key, since a limiter wants at least
// one. With an error, dst comes back unextended.
//
// A check of 0 units has NoCost, so that a reservation can settle it later.
// A check's Key may share memory with a value, and its Limit may point into the policy.
func (p *Policy) AppendChecks(dst []rollcap.Check, values Values, cost int) ([]rollcap.Check, error) {
	if p.allPlain && cost >= 1 {
		checks, ok := p.appendPlainChecks(dst, values, cost)
		if ok {
			return checks, nil
		}
	}
	return p.appendChecks(dst, values, &asking{cost: cost})
}

func (p *Policy) appendChecks(dst []rollcap.Check, values Values, ask *asking) ([]rollcap.Check, error) {
	if ask.cost < 1 {
		return dst, errRequestCost
	}
	var candidates set
	ask.meetsWhen = p.index.find(values, &ask.path, &candidates)
	checks := dst
	for i := range candidates.All() {
		rule := &p.Rules[i]
		var claim Claim
		if err := rule.fillClaim(&claim, values, ask); err != nil {
			return dst, err
		}
		if claim.Key == "" {
			continue
		}
		if p.Amend != nil {
			claim.amend(p.Amend(i, values, claim.Key))
		}
		checks = append(checks, rollcap.Check{})
		rule.fillCheck(&checks[len(checks)-1], &claim)
	}
	if len(checks) == len(dst) {
		checks = append(checks, p.Rules[0].Check(Claim{}))
	}
	return checks, nil
}

// Candidates returns the rules that may apply to a request. [Policy.Claim] would give each
// of the others no key and no error.
func (p *Policy) Candidates(values Values) (rules reply.RuleSet) {
	p.index.find(values, new(pathCache), &rules)
	return rules
}

// NoRuleApplies reports whether a request's checks, from [Policy.AppendChecks], are for no rule.
func NoRuleApplies(checks []rollcap.Check) bool { return checks[0].Key == "" }

// Check returns the check for one of the rule's claims, for a call that does not reserve.
// It is skipped if the claim has no key, is unlimited or costs nothing.
func (r *Rule) Check(c Claim) (check rollcap.Check) {
	r.fillCheck(&check, &c)
	check.Skip, check.NoCost = check.Skip || check.NoCost, false
	return check
}

func (r *Rule) fillCheck(check *rollcap.Check, c *Claim) {
	limit := *cmp.Or(c.Limit, &r.Limit)
	check.Rule, check.Shadow = r.Name, r.Shadow
	check.Key, check.Cost, check.Since = c.Key, max(c.Units, 1), c.Since
	check.Skip = c.Key == "" || limit == rollcap.Unlimited
	if !check.Skip {
		check.Limit = c.Limit
		// A claim of 0 units passes, unless a limit of 0 refuses everything.
		check.NoCost = c.Units == 0 && limit > 0
	}
}

// Refusals returns the rules that refused a request, and the shadow rules that would
// have, given its checks and their statuses.
func (p *Policy) Refusals(checks []rollcap.Check, statuses []rollcap.Status) (refusedBy, wouldRefuse reply.RuleSet) {
	for i := range statuses {
		if !statuses[i].Refused {
			continue
		}
		rule := p.RuleIndex(checks[i].Rule)
		if checks[i].Shadow {
			wouldRefuse.Add(rule)
		} else {
			refusedBy.Add(rule)
		}
	}
	return refusedBy, wouldRefuse
}
