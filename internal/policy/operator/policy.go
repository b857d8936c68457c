package operator

import (
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
)

// A Policy is the desk's view of one policy, as one load has it. It is safe for concurrent use.
type Policy struct {
	desk      *Desk
	described *policy.Policy
	// indexes and keyNames have an item for each rule.
	indexes  []*ruleIndex
	keyNames []string
	tally    *tally
}

// Load returns a view of each policy, and forgets the refusals of any other.
func (d *Desk) Load(policies []*policy.Policy) []*Policy {
	tallies := d.keepTallies(policies)
	views := make([]*Policy, len(policies))
	for i, described := range policies {
		views[i] = d.View(described)
		views[i].tally = tallies[described.Name]
	}
	return views
}

// View returns a view of a policy that applies overrides and resets, but counts no refusals.
func (d *Desk) View(described *policy.Policy) *Policy {
	p := &Policy{desk: d, described: described}
	for i := range described.Rules {
		index := d.indexOf(p.ruleName(i))
		index.horizon.Store(max(index.horizon.Load(), horizonOf(&described.Rules[i])))
		p.indexes = append(p.indexes, index)
		p.keyNames = append(p.keyNames, described.Rules[i].KeyName())
	}
	return p
}

// Amended returns a copy of the policy whose claims have their overrides and resets.
func (p *Policy) Amended() *policy.Policy {
	amended := *p.described
	amended.Amend = p.Amend
	return &amended
}

func (p *Policy) ruleName(rule int) ruleName {
	return ruleName{p.described.Name, p.described.Rules[rule].Name}
}

// Amend returns the limit of a key's override and the time of its reset, if it has them. It is
// for [policy.Policy.Amend].
func (p *Policy) Amend(rule int, values policy.Values, key string) (limit *int, since *time.Time) {
	if p.indexes[rule].current.Load() == nil {
		return nil, nil
	}
	return p.find(rule, values, key, 0).terms()
}

// HidesEntry reports whether a claim ignores an entry that was made so long ago.
func (p *Policy) HidesEntry(claim policy.Claim, age time.Duration) bool {
	return claim.Since != nil && p.desk.clock.now()-age.Microseconds() <= claim.Since.UnixMicro()
}

// rulesWhere returns the indexes of the rules that pass a test.
func (p *Policy) rulesWhere(test func(*policy.Rule) bool) (rules []int) {
	for i := range p.described.Rules {
		if test(&p.described.Rules[i]) {
			rules = append(rules, i)
		}
	}
	return rules
}

// keyList names each of the policy's keys once.
func (p *Policy) keyList() []string { return slices.Compact(slices.Sorted(slices.Values(p.keyNames))) }
