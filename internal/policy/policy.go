package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

// A Policy is one or more rules judged together. One that this package returns
// is within the bounds of [rollcap.New].
type Policy struct {
	Name  string
	Rules []Rule
	// FailOpen admits a request, as degraded, when the store is unreachable.
	FailOpen bool
	// Domains are the names, besides its own, under which the policy answers Envoy.
	Domains []string
	// Amend, if set, has the last word on each claim that has a key. It is where a server
	// applies what operators have set at run time, on its own copy of the Policy.
	Amend func(rule int, values Values, claim Claim) Claim

	// ruleIndexes has the index of each rule by name.
	ruleIndexes map[string]int
}

// RuleIndex returns the index of the named rule, or -1.
func (p *Policy) RuleIndex(name string) int {
	i, ok := p.ruleIndexes[name]
	if !ok {
		return -1
	}
	return i
}

// Open returns the policy's limiter on a store, or on one of its own if logs is nil.
func (p *Policy) Open(ctx context.Context, logs store.Store) (*rollcap.Limiter, error) {
	return rollcap.Open(ctx, rollcap.Config{Name: p.Name, Rules: p.LimiterRules(), Store: logs, FailOpen: p.FailOpen})
}

// LimiterRules returns the rules to build the policy's limiter from, in order.
func (p *Policy) LimiterRules() []rollcap.Rule {
	rules := make([]rollcap.Rule, len(p.Rules))
	for i, rule := range p.Rules {
		rules[i] = rule.Rule
	}
	return rules
}

// Inputs returns every field that a request may bring, for keys, conditions or
// costs, in order of first use. Names that differ only in case are one field.
func (p *Policy) Inputs() []Field {
	var fields []Field
	for i := range p.Rules {
		for _, field := range p.Rules[i].Inputs() {
			if !slices.ContainsFunc(fields, func(f Field) bool { return f.Named(field.Name) }) {
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// RulesKeyedOn returns the indexes of the rules whose key is exactly the fields
// that have a value. A rule without a key is returned only if values is empty, so
// that a form left blank cannot reset everyone's log.
func (p *Policy) RulesKeyedOn(values Values) []int {
	var indexes []int
	for i := range p.Rules {
		key := p.Rules[i].Key
		lacking := slices.ContainsFunc(key, func(f Field) bool { return values.Get(f.Name) == "" })
		extra := slices.ContainsFunc(values, func(v Value) bool {
			return len(key) == 0 || v.Text != "" && !slices.ContainsFunc(key, func(f Field) bool { return f.Named(v.Name) })
		})
		if !lacking && !extra {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// SetKind gives the kind of field to every field of that name, in any case, in
// keys and conditions. Having none is an error, since a misspelt name would
// leave values unfolded. After an error the policy must not be used.
func (p *Policy) SetKind(field Field) error {
	if err := p.setKind(field); err != nil {
		return err
	}
	if err := p.fold(); err != nil {
		return fmt.Errorf("in the policy file, %w", err)
	}
	return nil
}

func (p *Policy) setKind(field Field) error {
	used := false
	var others []string
	set := func(f *Field) {
		if f.Named(field.Name) {
			f.Kind, f.IPv6Prefix = field.Kind, field.IPv6Prefix
			used = true
		} else if !slices.Contains(others, f.Name) {
			others = append(others, f.Name)
		}
	}
	for _, rule := range p.Rules {
		for i := range rule.Key {
			set(&rule.Key[i])
		}
		for i := range rule.When {
			set(&rule.When[i].Field)
		}
	}
	switch {
	case used:
		return nil
	case len(others) > 0:
		return fmt.Errorf("no rule's key or condition has field %q: remove its kind, or name one of %s", field.Name, quoteAll(others))
	}
	return fmt.Errorf("no rule has a key, so field %q is unused: remove its kind", field.Name)
}

// fold brings the values in overrides and conditions in line with their kinds.
func (p *Policy) fold() error {
	for i := range p.Rules {
		rule := &p.Rules[i]
		for j := range rule.When {
			if err := rule.When[j].fold(); err != nil {
				return err
			}
		}
		if err := rule.foldOverrides(); err != nil {
			return err
		}
	}
	return nil
}

// errNameTaken ends the error for two rules of one name. Files and flags each add an
// example in their own syntax.
var errNameTaken = errors.New("give one a name of its own")

// add appends a rule, named after its key unless it has a name.
func (p *Policy) add(rule Rule) error {
	if rule.Name == "" {
		rule.Name = rule.KeyName()
	}
	if len(p.Rules) == rollcap.MaxRules {
		return fmt.Errorf("a policy has at most %d rules: remove some", rollcap.MaxRules)
	}
	for _, other := range p.Rules {
		if other.Name == rule.Name {
			return fmt.Errorf("two rules are named %q: %w", rule.Name, errNameTaken)
		}
		if strings.EqualFold(other.Name, rule.Name) {
			return fmt.Errorf("rules %q and %q differ only in case, which headers ignore: %w", other.Name, rule.Name, errNameTaken)
		}
	}
	if p.ruleIndexes == nil {
		p.ruleIndexes = map[string]int{}
	}
	p.ruleIndexes[rule.Name] = len(p.Rules)
	p.Rules = append(p.Rules, rule)
	return nil
}

// Enforces reports whether a rule other than a shadow reads the field, so that a bad
// value in it makes the request an error.
func (p *Policy) Enforces(field string) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool {
		return !r.Shadow && slices.ContainsFunc(r.Inputs(), func(f Field) bool { return f.Named(field) })
	})
}
