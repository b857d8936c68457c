package operator

import (
	"maps"
	"slices"
	"sync/atomic"
)

// A ruleIndex has the amendments of one rule. It outlasts reloads.
type ruleIndex struct {
	// current is nil if there are none. What it points to never changes.
	current atomic.Pointer[amendments]
	// hasHadOverride stays set, since a request may still be using one that has ended.
	hasHadOverride atomic.Bool
	// horizon is the longest [horizonOf] that the rule has had on this instance.
	horizon atomic.Int64
}

type amendments struct {
	// shapes are those in use. A request is looked up once for each.
	shapes []shapeCount
	byTag  map[uint32][]*amendment
}

type shapeCount struct {
	shape
	count int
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
	drafts := map[ruleName]*amendments{}
	draftOf := func(a *amendment) *amendments {
		if drafts[a.rule()] == nil {
			drafts[a.rule()] = d.indexOf(a.rule()).current.Load().clone()
		}
		return drafts[a.rule()]
	}
	for _, a := range gone {
		draftOf(a).remove(a)
	}
	for _, a := range come {
		draftOf(a).add(a)
		if !a.Shape.Reset {
			d.indexOf(a.rule()).hasHadOverride.Store(true)
		}
	}
	for rule, draft := range drafts {
		if len(draft.shapes) == 0 {
			draft = nil
		}
		d.indexOf(rule).current.Store(draft)
	}
}

func (s *amendments) clone() *amendments {
	if s == nil {
		return &amendments{byTag: map[uint32][]*amendment{}}
	}
	return &amendments{slices.Clone(s.shapes), maps.Clone(s.byTag)}
}

func (s *amendments) add(a *amendment) {
	s.byTag[a.Tag] = append(slices.Clip(s.byTag[a.Tag]), a)
	s.countShape(a.Shape, 1)
}

func (s *amendments) remove(a *amendment) {
	s.byTag[a.Tag] = slices.DeleteFunc(slices.Clone(s.byTag[a.Tag]), func(other *amendment) bool { return other == a })
	if len(s.byTag[a.Tag]) == 0 {
		delete(s.byTag, a.Tag)
	}
	s.countShape(a.Shape, -1)
}

func (s *amendments) countShape(of shape, change int) {
	i := slices.IndexFunc(s.shapes, func(c shapeCount) bool { return c.shape == of })
	if i < 0 {
		i, s.shapes = len(s.shapes), append(s.shapes, shapeCount{shape: of})
	}
	s.shapes[i].count += change
	if s.shapes[i].count == 0 {
		s.shapes = slices.Delete(s.shapes, i, i+1)
	}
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
