package operator

import (
	"slices"
	"sync/atomic"
)

// A ruleIndex has the amendments of one rule. It outlasts reloads.
type ruleIndex struct {
	// current is nil if there are none.
	current atomic.Pointer[table]
	// hasHadOverride stays set, since a request may still be using one that has ended.
	hasHadOverride atomic.Bool
	// horizon is the longest [horizonOf] that the rule has had on this instance.
	horizon atomic.Int64
}

func (d *Desk) indexOf(rule ruleName) *ruleIndex {
	d.mu.Lock()
	defer d.mu.Unlock()
	index := d.indexes[rule]
	if index == nil {
		index = new(ruleIndex)
		d.indexes[rule] = index
	}
	return index
}

// reindex follows a change to the mirror. Each rule's index changes in one step, so a key whose
// override is replaced is never without one.
func (d *Desk) reindex(gone, come []*amendment) {
	goneByRule, comeByRule := groupByRule(gone), groupByRule(come)
	for rule := range groupByRule(slices.Concat(gone, come)) {
		index, come := d.indexOf(rule), comeByRule[rule]
		if slices.ContainsFunc(come, func(a *amendment) bool { return !a.Shape.Reset }) {
			index.hasHadOverride.Store(true)
		}
		index.current.Store(index.current.Load().changed(goneByRule[rule], come))
	}
}

func groupByRule(amendments []*amendment) map[ruleName][]*amendment {
	groups := map[ruleName][]*amendment{}
	for _, a := range amendments {
		groups[a.rule()] = append(groups[a.rule()], a)
	}
	return groups
}

// count returns how many overrides and resets the rule has.
func (x *ruleIndex) count() (overrides, resets int) {
	current := x.current.Load()
	if current == nil {
		return 0, 0
	}
	for _, c := range current.shapes {
		if c.Reset {
			resets += c.count
		} else {
			overrides += c.count
		}
	}
	return overrides, resets
}

// CountOverridesIn counts those of one rule, which need not be loaded.
func (d *Desk) CountOverridesIn(policy, rule string) int {
	overrides, _ := d.indexOf(ruleName{policy, rule}).count()
	return overrides
}

// count returns how many overrides and resets the store has.
func (d *Desk) count() (overrides, resets int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, index := range d.indexes {
		o, r := index.count()
		overrides, resets = overrides+o, resets+r
	}
	return overrides, resets
}
