package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
)

type kind string

const (
	plain   kind = "plain"   // Allow or Peek, with a key for each rule
	general kind = "general" // Do
	reset   kind = "reset"   // the first check's key, in every check's rule
	refund  kind = "refund"
	settle  kind = "settle"
	tick    kind = "tick" // the clock moves to at
)

// An operation is one random step, for a limiter and the model alike.
type operation struct {
	number int
	kind   kind
	at     int64
	checks []rollcap.Check
	id     string

	peek, reserve, charge bool
	// target is the operation to refund, or to settle with costs.
	target *operation
	costs  []rollcap.TrueCost
}

func (o operation) ruleNames() (names []string) {
	for _, c := range o.checks {
		names = append(names, c.Rule)
	}
	return names
}

// A shape says what rules and traffic a random test has.
type shape struct {
	name    string
	rules   []rollcap.Rule
	keys    int
	maxCost int
	// pace is the usual time between operations.
	pace  time.Duration
	steps int
	// plainOnly leaves out reservations, resets and the general call.
	plainOnly bool
	// modes adds ids, settles, charges and Check.Since, for a store that has every mode.
	modes bool
}

// repeatWindow is short enough for ids to expire during a test.
func (s shape) repeatWindow() time.Duration {
	if s.modes {
		return max(30*s.pace, rollcap.MinWindow)
	}
	return 0
}

func (s shape) model(explicit bool) model {
	return model{rules: s.rules, repeatWindow: s.repeatWindow(), explicit: explicit}
}

// A caller makes random operations and performs them. It is for one goroutine.
type caller struct {
	shape
	*rand.Rand
	lastNumber   int
	reservations []reservation
	// withID has the latest operations that had an id.
	withID []operation
}

type reservation struct {
	operation *operation
	rollcap.Reservation
}

func newCaller(s shape, seed uint64, index int) *caller {
	return &caller{shape: s, Rand: rand.New(rand.NewPCG(seed, uint64(index))), lastNumber: index * 1_000_000}
}

func (c *caller) oneIn(n int) bool { return c.IntN(n) == 0 }

func (c *caller) key() string { return fmt.Sprint("k", c.IntN(c.keys)) }

func (c *caller) cost() int {
	if c.oneIn(3) {
		return 1 + c.IntN(c.maxCost)
	}
	return 1
}

// next returns a random operation.
func (c *caller) next(at int64) operation {
	c.lastNumber++
	o := operation{number: c.lastNumber, kind: plain, at: at, peek: c.oneIn(6)}
	cost := c.cost()
	for _, r := range c.rules {
		o.checks = append(o.checks, rollcap.Check{Rule: r.Name, Key: c.key(), Cost: cost})
	}
	switch {
	case c.plainOnly:
	case c.oneIn(c.steps/4 + 10):
		o.kind = reset
		o.checks = o.checks[c.IntN(len(o.checks)):]
	case c.oneIn(6) && len(c.reservations) > 0:
		// Any reservation, even one refunded already, but more often a late one.
		n := len(c.reservations)
		o.kind = refund
		o.target = c.reservations[n-1-c.IntN(1+c.IntN(n))].operation
		if c.modes && !c.oneIn(3) {
			o.kind, o.costs = settle, c.trueCosts()
		}
	case c.oneIn(6) && len(c.withID) > 0:
		retry := c.withID[c.IntN(len(c.withID))]
		retry.number, retry.at = o.number, o.at
		return retry
	case c.oneIn(2):
		o.kind = general
		o.reserve = !o.peek && c.oneIn(2)
		o.checks = c.vary(o.checks, at)
	}
	if c.modes && (o.kind == plain || o.kind == general) {
		c.addModes(&o)
	}
	return o
}

// addModes may make a request a charge, and may give it an id that other callers use too.
func (c *caller) addModes(o *operation) {
	chargesAfter := slices.ContainsFunc(c.rules, func(r rollcap.Rule) bool { return r.ChargeAfter })
	o.charge = chargesAfter && !o.peek && !o.reserve && c.oneIn(2)
	if c.oneIn(2) {
		o.id = fmt.Sprint("id", c.IntN(2))
		c.withID = append(c.withID[max(len(c.withID)-3, 0):], *o)
	}
}

// trueCosts returns costs for some of the rules, from 0 to well above an estimate.
func (c *caller) trueCosts() (costs []rollcap.TrueCost) {
	for _, r := range c.rules {
		if !c.oneIn(4) {
			costs = append(costs, rollcap.TrueCost{Rule: r.Name, Cost: c.IntN(3) * c.cost()})
		}
	}
	return costs
}

// vary changes plain checks in every way that Do allows: a second key in a rule, another
// order, and costs, limits, shadows and skips of their own.
func (c *caller) vary(checks []rollcap.Check, at int64) []rollcap.Check {
	extra := checks[c.IntN(len(checks))]
	if c.oneIn(4) {
		extra.Key = c.key()
		if !slices.Contains(checks, extra) {
			checks = append(checks, extra)
		}
	}
	c.Shuffle(len(checks), func(i, j int) { checks[i], checks[j] = checks[j], checks[i] })
	for i := range checks {
		check := &checks[i]
		check.Cost = c.cost()
		check.Skip = c.oneIn(10)
		check.Shadow = c.oneIn(6)
		if c.oneIn(8) {
			usual := model{rules: c.rules}.limit(*check)
			check.Limit = new(min(c.IntN(2*usual+2), rollcap.MaxLimit))
		}
		if c.modes {
			check.NoCost = c.oneIn(10)
		}
		since := at - 1 - c.Int64N(8*c.pace.Microseconds())
		if c.modes && since > 0 && c.oneIn(6) {
			check.Since = new(time.UnixMicro(since))
		}
	}
	return checks
}

// perform does an operation on a limiter.
func (c *caller) perform(f *fixture, l *rollcap.Limiter, o operation) outcome {
	l = l.WithID(o.id)
	switch o.kind {
	case plain:
		var keys []string
		for _, check := range o.checks {
			keys = append(keys, check.Key)
		}
		l = l.WithCost(o.checks[0].Cost)
		if o.charge {
			return outcome{Decision: f.charge(l, o.at, keys...)}
		}
		return outcome{Decision: f.plain(l, o.peek, o.at, keys...)}
	case general:
		result := f.do(l, rollcap.Request{Checks: o.checks, Peek: o.peek, Reserve: o.reserve, Charge: o.charge}, o.at)
		if o.reserve {
			c.reservations = append(c.reservations, reservation{&o, result.Reservation})
		}
		return outcome{result.Decision, result.Checks}
	case reset:
		f.noError(l.Reset(f.ctx, o.checks[0].Key, o.ruleNames()...))
	case refund:
		f.noError(c.reservationOf(o.target).Refund(f.ctx))
	case settle:
		settlement, err := c.reservationOf(o.target).SettleEach(f.ctx, o.costs)
		f.noError(err)
		return outcome{Decision: rollcap.Decision{Marks: rollcap.Marks{Repeated: settlement.Repeated}}}
	case tick:
		f.now.Store(o.at)
	}
	return outcome{}
}

func (c *caller) reservationOf(o *operation) rollcap.Reservation {
	i := slices.IndexFunc(c.reservations, func(r reservation) bool { return r.operation == o })
	return c.reservations[i].Reservation
}
