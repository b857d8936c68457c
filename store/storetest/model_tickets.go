package storetest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcap/rollcap"
)

// A remembered request or settle is one whose repeats change nothing.
type remembered struct {
	name   string
	until  int64
	ticket int // or 0
}

// requestName is the same for two requests only if one repeats the other. It is "" for a
// request without an id. Shadows count only if nothing is enforced.
func (m model) requestName(o operation, checks []rollcap.Check) string {
	if o.id == "" {
		return ""
	}
	var asked []string
	onlyShadows := !slices.ContainsFunc(checks, func(c rollcap.Check) bool { return !c.Shadow })
	for _, c := range checks {
		if !m.records(o, c) {
			c.Cost = 0
		}
		if c.Shadow == onlyShadows {
			asked = append(asked, fmt.Sprint(c.Rule, " ", c.Key, " ", min(c.Cost, rollcap.MaxLimit)))
		}
	}
	slices.Sort(asked)
	return fmt.Sprint(o.id, o.reserve, o.charge, asked)
}

func (m *model) remember(name string, ticket int) {
	if name != "" {
		window := cmp.Or(m.repeatWindow, rollcap.DefaultRepeatWindow)
		m.remembered = with(m.remembered, remembered{name, m.now + window.Microseconds(), ticket})
	}
}

func (m model) recall(now int64, name string) (remembered, bool) {
	i := slices.IndexFunc(m.remembered, func(r remembered) bool { return r.name == name && now < r.until })
	if i < 0 {
		return remembered{}, false
	}
	return m.remembered[i], true
}

// reserved returns the ticket and the judged checks of the reservation that an operation
// refunds or settles. There are none if it was refused.
func (m model) reserved(o operation) (number int, checks []rollcap.Check) {
	i := slices.IndexFunc(m.tickets, func(t ticket) bool { return t.operation == o.target.number })
	if i < 0 {
		return 0, nil
	}
	return m.tickets[i].number, m.judged(*o.target)
}

// takeBack drops a ticket's entry from a check's log, and reports whether it was there.
func (m *model) takeBack(number int, c rollcap.Check) bool {
	before := len(m.entries)
	m.entries = without(m.entries, func(e entry) bool { return e.ticket == number && e.rule == c.Rule && e.key == c.Key })
	return len(m.entries) < before
}

func (m *model) refund(o operation) {
	number, checks := m.reserved(o)
	for _, c := range checks {
		m.takeBack(number, c)
	}
	m.remembered = without(m.remembered, func(r remembered) bool { return number != 0 && r.ticket == number })
}

func (m model) settle(o operation) (model, outcome) {
	number, checks := m.reserved(o)
	costOf := map[string]int{}
	for _, c := range o.costs {
		costOf[c.Rule] = min(c.Cost, rollcap.MaxLimit)
	}
	checks = slices.DeleteFunc(checks, func(c rollcap.Check) bool {
		_, given := costOf[c.Rule]
		return !given
	})
	if len(checks) == 0 {
		return m, outcome{}
	}
	m.advance(m.now)
	name := fmt.Sprint("settle ", number)
	_, repeated := m.recall(m.now, name)
	if repeated {
		return m, outcome{Decision: rollcap.Decision{Marks: rollcap.Marks{Repeated: true}}}
	}
	m.remember(name, 0)
	for _, c := range checks {
		hadEstimate := m.takeBack(number, c)
		if costOf[c.Rule] > 0 && (hadEstimate || !c.Shadow || m.rule(c.Rule).ChargeAfter) {
			m.entries = with(m.entries, entry{c.Rule, c.Key, m.now, costOf[c.Rule], 0})
		}
	}
	return m, outcome{}
}
