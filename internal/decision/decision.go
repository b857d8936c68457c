// Package decision is the one place in Go where a call is judged and recorded, all or
// nothing. The memory, disk and PostgreSQL stores and replay each lock or load a call's
// logs, and hand them to [Decide]. A [Plan] makes the checks that ids, bans and true
// costs consist of.
//
// The Redis script (store/redisstore/lua) is the only other copy of Decide, and package
// storetest checks that the two agree.
package decision

import (
	"math"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// A Log is one key's entries under one rule, which nothing else changes during a call.
// It knows its window. Times and waits are in microseconds.
type Log interface {
	// Judge returns the room under limit at now, and the wait until cost fits: 0 if it
	// does, and store.Never if it cannot.
	Judge(now, limit, cost int64) (room, wait int64)
	// NextFree returns the time until a log that has that room gains more.
	NextFree(now, limit, room int64) int64
	// UnitsAfter sums the entries in the window that were made after a time.
	UnitsAfter(now, since int64) int64
	// Newest returns the time and the units of the newest entry in the window. It has no
	// units if there is none.
	Newest(now int64) window.Entry
	// FirstTicket returns the ticket of the oldest entry in the window, if there is an entry.
	FirstTicket(now int64) (ticket store.Ticket, found bool)

	// Append records an entry, which a ticket other than 0 can refund. It reports false,
	// and changes nothing, if the store has no space for it. A store may have less
	// space for a shadow.
	Append(now, cost int64, ticket store.Ticket, shadow bool) bool
	// Undo takes back the entry that Append has just recorded, at that cost.
	Undo(cost int64)
	// Refund takes back a ticket's entry, and reports whether it was in the window.
	Refund(now int64, ticket store.Ticket) bool
}

// Done is what [Decide] returns unless a log has no space.
const Done = -1

// Decide fills in the verdict of each of the call's checks from the log at the same
// index. Unless the call is a peek or a repeat, it then records an admission under
// call.Ticket, or starts the bans that a refusal earns.
//
// If the log of an enforced check has no space, Decide records no admission and returns
// that check's index. The verdicts then mean nothing.
func Decide[L Log](call *store.Call, logs []L, now int64) (noSpace int) {
	checks, admitted, hasBans := call.Checks, true, false
	call.Repeated = false
	for i := range checks {
		c := &checks[i]
		if c.Mode == store.Enforce && c.Since == 0 {
			c.Room, c.Wait = logs[i].Judge(now, c.Limit, c.Cost)
		} else {
			c.Room, c.Wait = judgeByMode(call, c, logs[i], now)
			hasBans = hasBans || c.Mode == store.Ban
		}
		admitted = admitted && !c.Refuses()
	}
	noSpace = Done
	switch {
	case call.Repeated:
		for i := range checks {
			checks[i].Wait = 0
		}
	case call.Op == store.Peek:
	case admitted:
		noSpace = record(call, logs, now)
	case hasBans:
		noSpace = startBans(checks, logs, now)
	}
	for i := 0; call.WantNextFree && i < len(checks); i++ {
		if c := &checks[i]; HasLimit(c.Mode) {
			c.NextFree = logs[i].NextFree(now, c.Limit, c.Room)
		}
	}
	return noSpace
}

// SupportsMode reports whether Decide has a mode.
func SupportsMode(mode store.Mode) bool { return mode <= store.Ban }

// HasLimit reports whether checks of a mode count their log against a limit.
func HasLimit(mode store.Mode) bool { return mode <= store.RecordOnly }

// judgeByMode returns the room and the wait of any check. It marks a call that is a repeat.
func judgeByMode[L Log](call *store.Call, c *store.Check, log L, now int64) (room, wait int64) {
	switch c.Mode {
	case store.Replace:
		return 0, 0
	case store.Once:
		ticket, found := log.FirstTicket(now)
		if found {
			call.Repeated, call.Ticket = true, ticket
		}
		return store.AnyRoom, 0
	case store.Ban:
		room, wait = judgeBan(c, log, now)
		c.NextFree = wait
		return room, wait
	}
	room, wait = log.Judge(now, c.Limit, c.Cost)
	if c.Since != 0 {
		// The ignored entries are the first to leave, so they lengthen no wait.
		room = max(c.Limit-log.UnitsAfter(now, c.Since), 0)
	}
	if c.Cost <= room || c.Mode == store.RecordOnly {
		wait = 0
	}
	return room, wait
}

// AddsEntry reports whether a check that fits has its cost recorded.
func AddsEntry(c *store.Check) bool {
	return c.Mode != store.CheckOnly && c.Mode != store.Ban && c.Cost > 0
}

// record changes the logs of an admitted call. What can fail comes first, so that
// nothing else has to be undone.
func record[L Log](call *store.Call, logs []L, now int64) (noSpace int) {
	checks, more := call.Checks, call.Replaces != 0
	for i := range checks {
		c := &checks[i]
		if c.Shadow || !AddsEntry(c) {
			more = more || c.Shadow
			continue
		}
		recorded := logs[i].Append(now, c.Cost, call.Ticket, false)
		if !recorded {
			undo(checks, logs[:i])
			return i
		}
		spend(c)
	}
	for i := 0; more && i < len(checks); i++ {
		c := &checks[i]
		fits := c.Wait == 0
		if c.Mode == store.Replace {
			fits = logs[i].Refund(now, call.Replaces)
		}
		if !c.Shadow || !fits || !AddsEntry(c) {
			continue
		}
		recorded := logs[i].Append(now, c.Cost, call.Ticket, true) // a shadow without space fails nothing
		if recorded {
			spend(c)
		}
	}
	return Done
}

func spend(c *store.Check) {
	if HasLimit(c.Mode) {
		c.Room = max(c.Room-c.Cost, 0)
	}
}

func undo[L Log](checks []store.Check, logs []L) {
	for i := range logs {
		if c := &checks[i]; !c.Shadow && AddsEntry(c) {
			logs[i].Undo(c.Cost)
		}
	}
}

// Admitted reports whether the verdicts of a call admit it.
func Admitted(call *store.Call) bool {
	for i := range call.Checks {
		if call.Checks[i].Refuses() {
			return false
		}
	}
	return true
}

// Combine returns the least room and the longest wait among the checks that are enforced.
// If there are none, the room is math.MaxInt.
func Combine(checks []store.Check) (room, wait int64) {
	room = math.MaxInt
	for i := range checks {
		if c := &checks[i]; !c.Shadow {
			room, wait = min(room, c.Room), max(wait, c.Wait)
		}
	}
	return room, wait
}
