package replay

import (
	"math"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// A logSet has a log for each key of a column, by the key's id. Times are in microseconds.
//
// The rules of a column all record the same requests, so they share its logs. With logs
// of their own, 16 rules on two keys take 40% longer.
type logSet struct {
	heads  []window.Head
	bodies []window.Body
	// retention is the longest of the rules' windows.
	retention int64
	windows   map[int64]bool
	budget    *window.Budget

	// current is the log of the request that is being judged, and recorded says that one
	// of the rules has appended that request to it.
	current  window.Log
	recorded bool
	// unpacked is a copy of current while isUnpacked is set.
	unpacked   unpackedLog
	isUnpacked bool
}

// logBytes is what a logSet takes for each key before it has recorded anything.
const logBytes = 24

func newLogSet(keys *keySet) *logSet {
	return &logSet{
		heads:   make([]window.Head, keys.idLimit()),
		bodies:  make([]window.Body, keys.idLimit()),
		windows: map[int64]bool{},
		budget:  &window.Budget{Max: math.MaxInt64},
	}
}

// begin makes a key's log the current one, for a request at now. A request that is not
// counted passes for recorded, which leaves the log as a reservation and its refund would.
func (s *logSet) begin(id keyID, now int64, counted bool) {
	s.current = window.Log{Head: &s.heads[id], Body: &s.bodies[id]}
	left := s.current.Trim(now-s.retention, s.budget)
	s.recorded = !counted
	s.isUnpacked = len(s.windows) >= manyWindows && left.Total <= maxUnpackedUnits
	if s.isUnpacked {
		s.unpacked.fill(s.current)
	}
}

// forRule returns the current log as a rule with that window sees it.
func (s *logSet) forRule(window int64) ruleLog {
	s.retention, s.windows[window] = max(s.retention, window), true
	return ruleLog{s, window}
}

// A ruleLog implements decision.Log on whichever log of its set is current. It has no
// cap, so there is always space.
type ruleLog struct {
	set    *logSet
	window int64
}

func (l ruleLog) Judge(now, limit, cost int64) (room, wait int64) {
	if l.set.isUnpacked {
		return window.Judge(&l.set.unpacked, now, l.window, limit, cost)
	}
	// The head is enough for most short logs, and this call is inlined.
	room, wait, sure := l.set.current.JudgeFromHead(now, l.window, limit, cost)
	if sure {
		return room, wait
	}
	return l.set.current.Judge(now, l.window, limit, cost)
}

func (l ruleLog) NextFree(now, limit, room int64) int64 {
	return l.set.current.NextFree(now, l.window, limit, room)
}

func (l ruleLog) UnitsAfter(now, since int64) int64 {
	return window.UnitsAfter(l.set.current, max(since, now-l.window))
}

func (l ruleLog) Newest(now int64) window.Entry { return window.Newest(l.set.current, now-l.window) }

func (l ruleLog) FirstTicket(now int64) (store.Ticket, bool) {
	return window.FirstTicket(l.set.current.After(now - l.window))
}

// Refund finds nothing, because replay makes no reservation.
func (ruleLog) Refund(int64, store.Ticket) bool { return false }

func (l ruleLog) Append(now, cost int64, ticket store.Ticket, _ bool) bool {
	s := l.set
	if !s.recorded {
		s.isUnpacked = false
		s.recorded = s.current.Append(window.Entry{At: now, Units: cost, ID: uint64(ticket)}, s.budget)
	}
	return s.recorded
}

func (l ruleLog) Undo(cost int64) {
	if s := l.set; s.recorded {
		s.current.Undo(cost)
		s.recorded = false
	}
}
