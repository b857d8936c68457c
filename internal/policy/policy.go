package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	// JudgesLocally has a fallback judge a request, as degraded, when the store is unreachable.
	JudgesLocally bool
	// RepeatWindow is 0 for the default.
	RepeatWindow time.Duration
	// Domains are the names, besides its own, under which the policy answers Envoy.
	Domains []string
	// ProxySets names the header fields that a proxy overwrites, so that no client can set them.
	// It may also have the host, if the proxy routes by it.
	ProxySets []string
	// Derived has the source of each derived field, by the field's name.
	Derived map[string]string
	// Amend, if set, has the last word on each claim that has a key: it gives the claim's Since,
	// and may give its Limit. It is where a server applies what operators have set at run time, on
	// its own copy of the Policy.
	Amend func(rule int, values Values, key string) (limit *int, since *time.Time)

	// ruleIndexes has the index of each rule by name.
	ruleIndexes map[string]int
	// index finds the rules that may apply to a request.
	index *index
	// chargingRules has the rules with ChargeAfter.
	chargingRules set
	// allPlain is set if [Rule.isPlain] holds for every rule.
	allPlain bool
}

// RuleIndex returns the index of the named rule, or -1.
func (p *Policy) RuleIndex(name string) int {
	i, ok := p.ruleIndexes[name]
	if !ok {
		return -1
	}
	return i
}

// Open returns the policy's limiter on a store, or on one of its own if logs is nil. A policy
// that JudgesLocally needs the fallback, unless its logs are in memory anyway.
func (p *Policy) Open(ctx context.Context, logs store.Store, fallback *rollcap.MemoryStore) (*rollcap.Limiter, error) {
	if p.needsFallback(logs) && fallback == nil {
		return nil, fmt.Errorf(`%w: "on_store_failure: local" needs a fallback store`, rollcap.ErrInvalid)
	}
	return rollcap.Open(ctx, p.Config(logs, fallback))
}

// Config returns what [Policy.Open] opens.
func (p *Policy) Config(logs store.Store, fallback *rollcap.MemoryStore) rollcap.Config {
	config := rollcap.Config{Name: p.Name, Rules: p.LimiterRules(), Store: logs, FailOpen: p.FailOpen, RepeatWindow: p.RepeatWindow}
	if p.needsFallback(logs) {
		config.Fallback = fallback
	}
	return config
}

func (p *Policy) needsFallback(logs store.Store) bool {
	_, inMemory := logs.(*rollcap.MemoryStore)
	return p.JudgesLocally && logs != nil && !inMemory
}

// LimiterRules returns the rules to build the policy's limiter from, in order.
func (p *Policy) LimiterRules() []rollcap.Rule {
	rules := make([]rollcap.Rule, len(p.Rules))
	for i, rule := range p.Rules {
		rules[i] = rule.Rule
	}
	return rules
}

// RulesKeyedOn returns the indexes of the rules whose key is exactly the fields
// that have a value. A derived field goes by its own name, so that resetting one client
// does not reset its network. A rule without a key is returned only if values is empty, so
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

// fold makes the policy ready for requests, once its fields have their kinds.
func (p *Policy) fold() error {
	entries := make([]indexEntry, len(p.Rules))
	for i := range p.Rules {
		rule := &p.Rules[i]
		if err := rule.fold(); err != nil {
			return err
		}
		if rule.ChargeAfter {
			p.chargingRules.Add(i)
		}
		entries[i].when = rule.When
		// A bad value in a field of "unless" is an error even for a request without the key.
		if rule.Shadow || rule.Optional && len(rule.Unless) == 0 {
			entries[i].fields = rule.Key
		}
	}
	p.index = newIndex(entries)
	p.allPlain = !slices.ContainsFunc(p.Rules, func(r Rule) bool { return !r.isPlain() })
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
