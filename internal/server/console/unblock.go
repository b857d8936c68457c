package console

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
)

var (
	errNoReason    = invalid("give a reason, for the audit trail")
	errNoRules     = invalid("choose at least one rule")
	errRuleChanged = invalid("the policy has changed since the look-up: look the customer up again")
)

// A clearing is a reset in one rule, of the keys that have Key and any value of the fields in Any.
type clearing struct {
	Rule string   `json:"rule"`
	Key  []part   `json:"key"`
	Any  []string `json:"any"`
}

func clearingOf(r rule, key []part) clearing {
	isGiven := func(field string) bool {
		return slices.ContainsFunc(key, func(p part) bool { return p.Field == field })
	}
	return clearing{r.Name, key, slices.DeleteFunc(orEmpty(r.Key), isGiven)}
}

// planUnblock chooses the rules that a reset of the fields would, and every other that holds
// the customer up or, if none is known to, that may. It never chooses a rule without a key, and
// it chooses none if nothing would change.
func planUnblock(p *service.Policy, rules []finding) []clearing {
	var fields []part
	for _, f := range rules {
		if f.Reach != operator.NoRequests {
			fields = append(fields, f.Key...)
		}
	}
	usual, _ := p.RulesToReset(operator.Order{Values: withoutDerived(p, valuesOf(fields))}) // it is an error if there are none
	suspect := service.Unknown
	if slices.ContainsFunc(rules, func(f finding) bool { return f.enforced >= service.Short }) {
		suspect = service.Short
	}
	plan := []clearing{}
	changes := false
	for _, f := range rules {
		if len(f.Key) > 0 && (f.enforced >= suspect || slices.Contains(usual, f.Rule.Name)) {
			plan = append(plan, clearingOf(f.Rule, f.Key))
			changes = changes || f.Standing == nil || f.Standing.Used > 0 || f.Outlook.Banned
		}
	}
	if !changes {
		return plan[:0]
	}
	return plan
}

// withoutDerived leaves out each derived field whose source is among the values.
func withoutDerived(p *service.Policy, values policy.Values) policy.Values {
	for i := range p.Rules {
		for _, field := range p.Rules[i].Key {
			if field.From != "" && values.Get(field.From) != "" {
				values = slices.DeleteFunc(values, func(v policy.Value) bool { return field.Named(v.Name) })
			}
		}
	}
	return values
}

type unblockQuery struct {
	Clearing []clearing `json:"clearing"`
	Reason   string     `json:"reason"`
}

// unblock clears exactly what the operator was shown, or nothing.
func unblock(ctx context.Context, asked call[unblockQuery]) ([]string, error) {
	p := asked.policy
	var fields []part
	var rules []string
	for _, shown := range asked.query.Clearing {
		fields, rules = append(fields, shown.Key...), append(rules, shown.Rule)
	}
	order, err := newOrder(fields, rules, asked.query.Reason)
	if err != nil {
		return nil, err
	}
	for _, shown := range asked.query.Clearing {
		i := p.RuleIndex(shown.Rule)
		if i < 0 {
			return nil, errRuleChanged
		}
		key, err := operator.GivenKey(&p.Rules[i], order.Values)
		now := clearingOf(describeRule(p.Rules[i]), partsOf(key))
		if err != nil || !slices.Equal(now.Key, shown.Key) || !slices.Equal(now.Any, shown.Any) {
			return nil, errRuleChanged
		}
	}
	return p.Reset(ctx, asked.who, order)
}

// newOrder insists on named rules, so that none is changed that the operator has not seen.
func newOrder(fields []part, rules []string, reason string) (operator.Order, error) {
	order := operator.Order{Values: valuesOf(fields), Rules: rules, Reason: reason}
	if len(rules) == 0 {
		return order, errNoRules
	}
	return order, checkReason(reason)
}

func checkReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return errNoReason
	}
	return nil
}
