package service

import (
	"context"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
)

// Reset forgets the entries and bans of the keys that agree with an order's fields, in the
// rules of [Policy.RulesToReset]. It returns their names.
func (p *Policy) Reset(ctx context.Context, who Operator, order operator.Order) ([]string, error) {
	rules, err := p.act(ctx, who, "key reset", func() ([]string, error) { return p.desk.Reset(ctx, who.Name, order, p.limiter) })
	if err == nil {
		p.Counts.Resets.Add(1)
	}
	return rules, err
}

// RulesToReset names an order's rules or, if it has none, every rule whose key includes all of
// its fields.
func (p *Policy) RulesToReset(order operator.Order) ([]string, error) {
	return p.desk.RulesToReset(order)
}

// BlockedIn names the rules in which some fields make up a key that has a limit of 0 from an
// override, which no reset lifts.
func (p *Policy) BlockedIn(values policy.Values) (rules []string) {
	for i := range p.Rules {
		claim, err := p.KeyClaim(i, values)
		if err == nil && !p.Rules[i].Shadow && claim.Source > policy.FromField && *claim.Limit == 0 {
			rules = append(rules, p.Rules[i].Name)
		}
	}
	return rules
}
