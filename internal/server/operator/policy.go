package operator

import (
	"math"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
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
		p := &Policy{desk: d, described: described, tally: tallies[described.Name]}
		for j := range described.Rules {
			index := d.indexOf(p.ruleName(j))
			index.horizon.Store(max(index.horizon.Load(), horizonOf(&described.Rules[j])))
			p.indexes = append(p.indexes, index)
			p.keyNames = append(p.keyNames, described.Rules[j].KeyName())
		}
		views[i] = p
	}
	return views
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

// MayOverride reports whether an override can have been applied to a check.
func (p *Policy) MayOverride(check *rollcap.Check) bool {
	return (check.Limit != nil || check.Skip) && p.indexes[p.described.RuleIndex(check.Rule)].hasHadOverride.Load()
}

// A Forecast amends claims as they will be amended at later times, if nothing new is set.
type Forecast struct {
	policy *Policy
	// began and at are times by the store's clock.
	began, at int64
	// next is the first end among the overrides that have been applied since at was set.
	next int64
}

// Forecast starts at the present.
func (p *Policy) Forecast() *Forecast {
	now := p.desk.clock.now()
	return &Forecast{policy: p, began: now, at: now, next: math.MaxInt64}
}

// Amend is [Policy.Amend] at the forecast's time.
func (f *Forecast) Amend(rule int, values policy.Values, key string) (limit *int, since *time.Time) {
	found := f.policy.find(rule, values, key, f.at)
	if found.override != nil {
		f.next = min(f.next, found.override.until)
	}
	return found.terms()
}

// Advance moves on to when the first of the overrides that Amend has just applied will end, and
// returns how long after the start that is. It returns [rollcap.Never] if there were none.
func (f *Forecast) Advance() time.Duration {
	if f.next == math.MaxInt64 {
		return rollcap.Never
	}
	f.at, f.next = f.next, math.MaxInt64
	return duration(f.at - f.began)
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
