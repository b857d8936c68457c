package memory

import (
	"slices"
	"sync/atomic"
)

// A policy is the tables that have one time and one share of the cap.
type policy struct {
	name     string
	timeline *timeline
	// tables is replaced under Store.mu, never changed.
	tables atomic.Pointer[[]*table]
	// counted says that space.policies includes it. Store.mu guards it.
	counted bool
}

// alone reports that the policy may take the whole cap. Only a limiter with a store
// of its own has no name.
func (p *policy) alone() bool { return p.name == "" }

func (p *policy) bytes() (sum int64) {
	for _, t := range *p.tables.Load() {
		sum += t.budget.Used()
	}
	return sum
}

func (s *Store) policyLocked(name string) *policy {
	if p := s.policies[name]; p != nil {
		return p
	}
	p := &policy{name: name, timeline: newTimeline(s.start, s.clock)}
	p.tables.Store(new([]*table))
	if s.digested {
		p.timeline.driver.Store(clockDriven) // restored entries age before any call
	}
	s.policies[name] = p
	return p
}

// adoptLocked makes a table count against the policy's share.
func (p *policy) adoptLocked(t *table) {
	previous := t.policy.Swap(p)
	if previous != p && !p.alone() {
		tables := append(slices.Clip(*p.tables.Load()), t)
		p.tables.Store(&tables)
	}
}

// recountLocked gives the policy a share if it has a ledger open on a rule in use.
func (s *Store) recountLocked(p *policy) {
	inUse := slices.ContainsFunc(*p.tables.Load(), func(t *table) bool { return t.windows.anyOpen() && !t.leftOut })
	switch {
	case inUse && !p.counted:
		s.space.policies.Add(1)
	case !inUse && p.counted:
		s.space.policies.Add(-1)
	}
	p.counted = inUse
}
