package memory

import (
	"slices"
	"time"
)

// grace is how long entries are still kept for a window after its last ledger closes,
// so that the order in which limiters open and close does not matter. It equals the
// term of the shared stores' leases.
const grace = 10 * time.Minute

// A windowUse is a window that a table's entries are kept for.
type windowUse struct {
	window   int64
	ledgers  int   // that are open
	closedAt int64 // when one last closed
}

type windowUses []windowUse

func (uses windowUses) anyOpen() bool {
	return slices.ContainsFunc(uses, func(u windowUse) bool { return u.ledgers > 0 })
}

func (t *table) windowUseLocked(window int64) *windowUse {
	i := slices.IndexFunc(t.windows, func(u windowUse) bool { return u.window == window })
	if i < 0 {
		i, t.windows = len(t.windows), append(t.windows, windowUse{window: window})
	}
	return &t.windows[i]
}

func (t *table) openWindowLocked(window int64) {
	t.windowUseLocked(window).ledgers++
	t.retention.Store(max(t.retention.Load(), window))
}

func (t *table) closeWindowLocked(window int64) {
	use := t.windowUseLocked(window)
	use.ledgers--
	use.closedAt = t.timeline.readClock()
}

// relaxLocked forgets the windows whose grace is over, and shortens the retention to
// the longest that is left. A table without a ledger keeps its retention.
func (t *table) relaxLocked() {
	t.windows = slices.DeleteFunc(t.windows, func(u windowUse) bool {
		return u.ledgers == 0 && t.timeline.readClock()-u.closedAt >= grace.Microseconds()
	})
	if !t.windows.anyOpen() {
		return
	}
	var longest int64
	for _, u := range t.windows {
		longest = max(longest, u.window)
	}
	if longest != t.retention.Load() { // a needless write would slow the calls that read it
		t.retention.Store(longest)
	}
}

// Relax shortens retention that no ledger needs, and drops the tables that have
// neither a window nor an entry. A store from [New] does this every second.
func (s *Store) Relax() {
	s.mu.Lock()
	defer s.mu.Unlock()
	tables := *s.tables.Load()
	for _, t := range tables {
		t.relaxLocked()
		if len(t.windows) == 0 && t.empty() {
			t.dropped = true
			delete(s.byName, t.name)
			if t.alwaysSplit {
				s.splitTables--
			}
		}
	}
	if len(s.byName) == len(tables) {
		return
	}
	s.tables.Store(withoutDropped(tables))
	s.leftOut = *withoutDropped(s.leftOut)
	s.policies = map[string]*policy{}
	for _, t := range s.byName {
		p := t.policy.Load()
		p.tables.Store(withoutDropped(*p.tables.Load()))
		s.policies[p.name] = p
	}
}

func withoutDropped(tables []*table) *[]*table {
	kept := slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return t.dropped })
	return &kept
}
