// Package policy reads rules from flags and policy files, and turns a request's
// named fields into the keys that a limiter takes.
package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rollcap/rollcap"
)

// A Policy is one or more rules judged together. One that this package returns
// is within the bounds of [rollcap.New].
type Policy struct {
	Name  string
	Rules []Rule
}

// LimiterRules returns the rules to build the policy's limiter from, in order.
func (p *Policy) LimiterRules() []rollcap.Rule {
	rules := make([]rollcap.Rule, len(p.Rules))
	for i, rule := range p.Rules {
		rules[i] = rule.Rule
	}
	return rules
}

// Fields returns the distinct fields of the rules' keys, in order of first use.
func (p *Policy) Fields() []Field {
	var fields []Field
	for _, rule := range p.Rules {
		for _, field := range rule.Key {
			if !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// SetKind gives every key field of that name, in any case, the kind of field.
// Having none is an error, since a misspelt name would leave values unfolded.
func (p *Policy) SetKind(field Field) error {
	used := false
	for _, rule := range p.Rules {
		for i := range rule.Key {
			if f := &rule.Key[i]; f.named(field.Name) {
				f.Kind, f.IPv6Prefix, used = field.Kind, field.IPv6Prefix, true
			}
		}
	}
	if used {
		return nil
	}
	if fields := p.Fields(); len(fields) > 0 {
		return fmt.Errorf("no rule's key has field %q: remove its kind, or name one of %s", field.Name, quoteAll(fieldNames(fields)))
	}
	return fmt.Errorf("no rule has a key, so field %q is unused: remove its kind", field.Name)
}

// errNameTaken lets each source of rules say how a name is written there.
var errNameTaken = errors.New("give one a name of its own")

// add appends a rule, named after its key unless it has a name.
func (p *Policy) add(rule Rule) error {
	if rule.Name == "" {
		rule.Name = rule.KeyName()
	}
	if len(p.Rules) == rollcap.MaxRules {
		return fmt.Errorf("a policy has at most %d rules: remove some", rollcap.MaxRules)
	}
	if slices.ContainsFunc(p.Rules, func(r Rule) bool { return r.Name == rule.Name }) {
		return fmt.Errorf("two rules are named %q: %w", rule.Name, errNameTaken)
	}
	p.Rules = append(p.Rules, rule)
	return nil
}
