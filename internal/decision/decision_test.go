package decision_test

import (
	"slices"
	"testing"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// A counter is a log whose entries never expire.
type counter struct {
	units int64
	full  bool // the store has no space for it
}

func (c *counter) Judge(_, limit, cost int64) (room, wait int64) {
	room = limit - c.units
	if cost > room {
		wait = store.Never
	}
	return room, wait
}

func (c *counter) NextFree(_, _, room int64) int64 { return 100 + room }

func (c *counter) UnitsAfter(_, _ int64) int64 { return c.units }

func (c *counter) Newest(int64) window.Entry { return window.Entry{Units: c.units} }

func (c *counter) FirstTicket(int64) (store.Ticket, bool) { return 0, c.units > 0 }

func (c *counter) Refund(int64, store.Ticket) bool { return false }

func (c *counter) Append(_, cost int64, _ store.Ticket, _ bool) bool {
	if !c.full {
		c.units += cost
	}
	return !c.full
}

func (c *counter) Undo(cost int64) { c.units -= cost }

func TestDecide(t *testing.T) {
	// Each check has a limit of 3 and a cost of 2.
	type check struct {
		counter
		shadow bool
	}
	fits, refuses, full := check{}, check{counter: counter{units: 2}}, check{counter: counter{full: true}}
	shadow := func(c check) check { return check{c.counter, true} }
	for name, c := range map[string]struct {
		op      store.Op
		checks  []check
		units   []int64
		noSpace int
	}{
		"all fit":                  {store.Spend, []check{fits, fits}, []int64{2, 2}, decision.Done},
		"the last refuses":         {store.Reserve, []check{fits, shadow(fits), refuses}, []int64{0, 0, 2}, decision.Done},
		"a peek":                   {store.Peek, []check{fits, shadow(fits)}, []int64{0, 0}, decision.Done},
		"a shadow would refuse":    {store.Spend, []check{shadow(refuses), fits, shadow(fits)}, []int64{2, 2, 2}, decision.Done},
		"a shadow has no space":    {store.Spend, []check{shadow(full), fits}, []int64{0, 2}, decision.Done},
		"an enforced log has none": {store.Spend, []check{shadow(fits), fits, full, fits}, []int64{0, 0, 0, 0}, 2},
		"a refusal needs no space": {store.Spend, []check{full, refuses}, []int64{0, 2}, decision.Done},
	} {
		call := store.Call{Op: c.op, WantNextFree: true}
		var logs []*counter
		for _, check := range c.checks {
			call.Checks = append(call.Checks, store.Check{Cost: 2, Limit: 3, Shadow: check.shadow})
			logs = append(logs, &check.counter)
		}
		noSpace := decision.Decide(&call, logs, 0)

		var units []int64
		for i, log := range logs {
			units = append(units, log.units)
			v := call.Checks[i].Verdict
			if noSpace == decision.Done && (v.Room != 3-log.units || v.NextFree != 100+v.Room) {
				t.Errorf("%s: check %d has %+v for a log of %d units", name, i, v, log.units)
			}
		}
		if noSpace != c.noSpace || !slices.Equal(units, c.units) {
			t.Errorf("%s: got %d and logs of %v, want %d and %v", name, noSpace, units, c.noSpace, c.units)
		}
	}
}
