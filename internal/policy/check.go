package policy

import (
	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// AppendChecks appends a check for each rule that applies to a request, in rule order. If
// none does, it appends one skipped check without a key, since a limiter wants at least
// one. With an error, dst comes back unextended.
//
// A check's Key may share memory with a value, and its Limit may point into the policy.
func (p *Policy) AppendChecks(dst []rollcap.Check, values Values, cost int) ([]rollcap.Check, error) {
	if cost < 1 {
		return dst, errRequestCost
	}
	checks, candidates := dst, p.Candidates(values)
	for i := range candidates.All() {
		claim, err := p.Claim(i, values, cost)
		if err != nil {
			return dst, err
		}
		if claim.Key != "" {
			checks = append(checks, p.Rules[i].Check(claim))
		}
	}
	if len(checks) == len(dst) {
		checks = append(checks, p.Rules[0].Check(Claim{}))
	}
	return checks, nil
}

// Candidates returns the rules that may apply to a request. [Policy.Claim] would give each
// of the others no key and no error.
func (p *Policy) Candidates(Values) (rules reply.RuleSet) {
	for i := range p.Rules {
		rules.Add(i)
	}
	return rules
}

// NoRuleApplies reports whether a request's checks, from [Policy.AppendChecks], are for no rule.
func NoRuleApplies(checks []rollcap.Check) bool { return checks[0].Key == "" }

// Check returns the check for one of the rule's claims. It is skipped if the claim has no
// key or is unlimited.
func (r *Rule) Check(c Claim) rollcap.Check {
	check := rollcap.Check{Rule: r.Name, Key: c.Key, Cost: max(c.Units, 1), Shadow: r.Shadow}
	limit := r.LimitOf(c)
	// A claim of 0 units passes, unless a limit of 0 refuses everything.
	check.Skip = c.Key == "" || limit == rollcap.Unlimited || c.Units == 0 && limit > 0
	if limit != rollcap.Unlimited {
		check.Limit = c.Limit
	}
	return check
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
