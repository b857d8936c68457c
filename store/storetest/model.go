package storetest

import (
	"slices"
	"sort"
	"time"

	"github.com/rollcap/rollcap"
)

// A model is the limiter at its most naive: plain lists, searched anew for every
// question. Its methods return a new model and leave the old one usable.
type model struct {
	rules        []rollcap.Rule
	repeatWindow time.Duration
	explicit     bool

	now     int64
	entries []entry
	bans    []ban
	// remembered has the requests with an id, and the settles, that would now be repeats.
	remembered []remembered
	// tickets has each reservation that was admitted.
	tickets []ticket
}

type entry struct {
	rule, key string
	at        int64
	cost      int
	ticket    int // or 0
}

// A ticket is the number of the operation that recorded a reservation. That is an earlier
// one for a repeat.
type ticket struct{ operation, number int }

// An outcome is what an operation shows its caller.
type outcome struct {
	rollcap.Decision
	statuses []rollcap.Status
}

func (o outcome) equal(other outcome) bool {
	return o.Decision == other.Decision && slices.Equal(o.statuses, other.statuses)
}

func (m model) equal(other model) bool {
	return m.now == other.now && slices.Equal(m.entries, other.entries) && slices.Equal(m.bans, other.bans) &&
		slices.Equal(m.remembered, other.remembered) && slices.Equal(m.tickets, other.tickets)
}

// with and without return a changed copy of a list.
func with[T entry | ban | remembered | ticket](list []T, item T) []T {
	return append(slices.Clip(list), item)
}

func without[T entry | ban | remembered](list []T, unwanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), unwanted)
}

// apply returns the model after an operation, and the outcome that a store must give.
func (m model) apply(o operation) (model, outcome) {
	switch o.kind {
	case tick:
		m.now = max(m.now, o.at)
	case reset:
		named := func(rule, key string) bool { return key == o.checks[0].Key && slices.Contains(o.ruleNames(), rule) }
		m.entries = without(m.entries, func(e entry) bool { return named(e.rule, e.key) })
		m.bans = without(m.bans, func(b ban) bool { return named(b.rule, b.key) })
	case refund:
		m.refund(o)
	case settle:
		return m.settle(o)
	default:
		return m.decide(o)
	}
	return m, outcome{}
}

// judged returns the checks that an operation does not skip, each at the cost that it
// needs room for.
func (m model) judged(o operation) (checks []rollcap.Check) {
	for _, c := range o.checks {
		if m.skips(o, c) {
			continue
		}
		if !m.records(o, c) {
			c.Cost = 1
		}
		checks = append(checks, c)
	}
	return checks
}

func (m model) skips(o operation, c rollcap.Check) bool {
	after := m.rule(c.Rule).ChargeAfter
	if o.charge {
		return c.Skip || c.NoCost || !after
	}
	return c.Skip || c.NoCost && !after && !o.reserve
}

// records reports whether an admission records the cost of a check that is not skipped.
func (m model) records(o operation, c rollcap.Check) bool {
	return o.charge || !c.NoCost && !m.rule(c.Rule).ChargeAfter
}

func (m model) decide(o operation) (model, outcome) {
	brought := m.now
	if m.explicit {
		brought = o.at
	}
	now := max(m.now, brought)
	wait := func(until int64) time.Duration {
		switch until {
		case never:
			return rollcap.Never
		case now:
			return 0
		default:
			return time.Duration(until-brought) * time.Microsecond
		}
	}

	checks := m.judged(o)
	enforced := slices.DeleteFunc(slices.Clone(checks), func(c rollcap.Check) bool { return c.Shadow })
	first, repeated := m.recall(now, m.requestName(o, checks))
	mayRefuse := !repeated && !o.charge
	out := outcome{Decision: rollcap.Decision{Remaining: rollcap.Unlimited, Marks: rollcap.Marks{Repeated: repeated}}}
	out.Allowed = !mayRefuse || m.firstFit(now, enforced...) == now

	after := m
	if !o.peek {
		after.advance(now)
		switch {
		case repeated && o.reserve:
			after.tickets = with(after.tickets, ticket{o.number, first.ticket})
		case repeated:
		case out.Allowed:
			after.record(o, checks, m.requestName(o, checks))
		default:
			after.startBans(enforced)
		}
	}
	if !out.Allowed {
		out.RetryAfter = wait(after.firstFit(now, enforced...))
	}

	for _, c := range o.checks {
		status := rollcap.Status{Remaining: rollcap.Unlimited}
		if !m.skips(o, c) {
			c, checks = checks[0], checks[1:]
			judge := m // as it was before an admission, but with the bans of a refusal
			judge.bans = after.bans
			if mayRefuse {
				status.RetryAfter = wait(judge.firstFit(now, c))
			}
			status.Refused = status.RetryAfter != 0
			status.Banned = mayRefuse && judge.banEnd(c) > now
			if o.charge {
				judge.bans = nil
			}
			judge.entries = after.entries
			status.Remaining = max(judge.room(now, c), 0)
			if status.Remaining < m.limit(c) || m.limit(c) == 0 {
				c.Cost = status.Remaining + 1 // the cost that fits once the room has grown
				status.NextFree = wait(judge.firstFit(now, c))
			}
		}
		if !c.Shadow {
			out.Remaining = min(out.Remaining, status.Remaining)
		}
		out.Banned = out.Banned || status.Banned
		if o.kind == general {
			out.statuses = append(out.statuses, status)
		}
	}
	return after, out
}

// advance moves the model's time on, and forgets what no longer counts.
func (m *model) advance(now int64) {
	m.now = now
	m.entries = without(m.entries, func(e entry) bool { return m.expiry(e) <= now })
	m.remembered = without(m.remembered, func(r remembered) bool { return r.until <= now })
}

// record records an admitted operation, which its id gives a name.
func (m *model) record(o operation, checks []rollcap.Check, name string) {
	number := 0
	if o.reserve {
		number = o.number
		m.tickets = with(m.tickets, ticket{o.number, number})
	}
	for _, c := range checks {
		fits := o.charge || c.Cost <= m.room(m.now, c)
		if fits && m.records(o, c) {
			m.entries = with(m.entries, entry{c.Rule, c.Key, m.now, min(c.Cost, rollcap.MaxLimit), number})
		}
	}
	m.remember(name, number)
}

// list returns what Limiter.Entries should.
func (m model) list(c rollcap.Check) (list []rollcap.Entry) {
	for _, e := range m.entries {
		left := time.Duration(m.expiry(e)-m.now) * time.Microsecond
		switch {
		case e.rule != c.Rule || e.key != c.Key || left <= 0:
		case len(list) > 0 && list[len(list)-1].ExpiresIn == left:
			list[len(list)-1].Units += e.cost
		default:
			list = append(list, rollcap.Entry{Units: e.cost, ExpiresIn: left})
		}
	}
	return list[:min(len(list), rollcap.MaxEntries)]
}

const never = -1

// firstFit tries now, and then each moment at which an entry leaves or a ban ends, until
// all the checks fit.
func (m model) firstFit(now int64, checks ...rollcap.Check) int64 {
	fit := func(at int64) bool {
		return !slices.ContainsFunc(checks, func(c rollcap.Check) bool { return c.Cost > m.room(at, c) })
	}
	if fit(now) {
		return now
	}
	var moments []int64
	for _, e := range m.entries {
		moments = append(moments, max(now, m.expiry(e)))
	}
	for _, b := range m.bans {
		moments = append(moments, max(now, b.end))
	}
	slices.Sort(moments)
	// Room only grows while nobody spends.
	i := sort.Search(len(moments), func(i int) bool { return fit(moments[i]) })
	if i < len(moments) {
		return moments[i]
	}
	return never
}

// room returns the units that a check's log can take at a time. It may be negative.
func (m model) room(at int64, c rollcap.Check) int {
	if m.banEnd(c) > at {
		return 0
	}
	room, window := m.limit(c), m.rule(c.Rule).Window.Microseconds()
	for _, e := range m.entries {
		if e.rule == c.Rule && e.key == c.Key && at-window < e.at && !ignores(c, e.at) {
			room -= e.cost
		}
	}
	return room
}

func ignores(c rollcap.Check, made int64) bool { return c.Since != nil && made <= c.Since.UnixMicro() }

func (m model) limit(c rollcap.Check) int {
	if c.Limit != nil {
		return *c.Limit
	}
	return m.rule(c.Rule).Limit
}

func (m model) expiry(e entry) int64 { return e.at + m.rule(e.rule).Window.Microseconds() }

func (m model) rule(name string) rollcap.Rule {
	return m.rules[slices.IndexFunc(m.rules, func(r rollcap.Rule) bool { return r.Name == name })]
}
