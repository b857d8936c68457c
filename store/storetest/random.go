package storetest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

const day = 24 * time.Hour

// rulesOf names rules r0, r1 and so on.
func rulesOf(rules ...rollcap.Rule) []rollcap.Rule {
	for i := range rules {
		rules[i].Name = fmt.Sprint("r", i)
	}
	return rules
}

func per(limit int, window time.Duration) rollcap.Rule {
	return rollcap.Rule{Limit: limit, Window: window}
}

// banning gives a rule bans of these lengths, and after has it charge afterwards.
func banning(r rollcap.Rule, remember time.Duration, lengths ...time.Duration) rollcap.Rule {
	r.Ban = &rollcap.Ban{Lengths: lengths, Remember: remember}
	return r
}

func after(r rollcap.Rule) rollcap.Rule {
	r.ChargeAfter = true
	return r
}

func randomShapes() []shape {
	const ms, s = time.Millisecond, time.Second
	var sixteen []rollcap.Rule
	for i := range 16 {
		sixteen = append(sixteen, per(4+i, time.Duration(1+i)*s))
	}
	growing := banning(per(4, s), 3*s, 300*ms, 300*ms, 700*ms, 2*s, 4*s)
	return []shape{ // name, rules, keys, maxCost, pace, steps, plainOnly, modes
		{"three an hour", rulesOf(per(3, time.Hour)), 3, 4, 5 * time.Minute, 600, false, false},
		{"plain three an hour", rulesOf(per(3, time.Hour)), 2, 3, 15 * time.Minute, 600, true, false},
		{"many keys", rulesOf(per(3, s)), 150, 2, 4 * ms, 1000, false, false},
		{"user and game", rulesOf(per(5, s), per(12, 3*s)), 3, 6, 80 * ms, 600, false, false},
		{"one millisecond", rulesOf(per(400, ms)), 1, 3, 2 * time.Microsecond, 1500, false, false},
		{"long log", rulesOf(per(1000, time.Minute)), 1, 4, 50 * ms, 2500, false, false},
		{"long plain log", rulesOf(per(600, time.Minute)), 1, 2, 60 * ms, 2500, true, false},
		{"large costs", rulesOf(per(rollcap.MaxLimit, time.Hour)), 2, 200_000_000, 30 * s, 600, false, false},
		{"a year", rulesOf(per(6, rollcap.MaxWindow), per(3, 2*day)), 2, 2, 10 * day, 400, false, false},
		{"sixteen rules", rulesOf(sixteen...), 2, 3, 200 * ms, 200, false, false},

		{"ids and settles", rulesOf(per(5, s), per(12, 3*s)), 2, 4, 80 * ms, 800, false, true},
		{"settles in a long log", rulesOf(per(1000, time.Minute)), 1, 4, 30 * ms, 2500, false, true},
		{"large debts", rulesOf(per(rollcap.MaxLimit, time.Hour), after(per(rollcap.MaxLimit, time.Minute))), 2, 900_000_000, 30 * s, 600, false, true},
		{"growing bans", rulesOf(growing), 2, 3, 40 * ms, 1000, false, true},
		{"plain bans", rulesOf(banning(per(2, s), 0, 400*ms, 3*s)), 2, 1, 100 * ms, 600, true, true},
		{"bans and charges", rulesOf(growing, banning(after(per(9, 2*s)), 0, 500*ms), after(per(20, 3*s))), 2, 6, 60 * ms, 1000, false, true},
	}
}

func (s Subject) testRandom(t *testing.T) {
	for _, sh := range randomShapes() {
		sh.steps = s.size(sh.steps/2, sh.steps)
		for seed := range uint64(s.size(1, 3)) {
			t.Run(fmt.Sprintf("%s, seed %d", sh.name, seed), func(t *testing.T) {
				s.start(t).compareWithModel(newCaller(sh, seed, 0))
			})
		}
	}
}

// compareWithModel does a caller's operations on the store and on the model, which must agree.
func (f *fixture) compareWithModel(c *caller) {
	l, m := f.openShape(c.shape), c.model(f.explicit)
	now, pace := int64(1_700_000_000_000_000), c.pace.Microseconds()
	var allows, refusals int
	var lastWait time.Duration
	for step := range c.steps {
		switch {
		case lastWait > 0 && lastWait != rollcap.Never && c.oneIn(3):
			now += lastWait.Microseconds() - c.Int64N(2) // the boundary, or just before it
		case c.oneIn(c.steps / 2):
			now += c.Int64N(c.rules[0].Window.Microseconds()) // many entries leave at once
		case !c.oneIn(4):
			now += c.Int64N(2*pace + 1)
		}
		at := now
		if !f.explicit {
			f.now.Store(now)
			m.now = now
		} else if c.oneIn(8) {
			at += c.Int64N(6*pace) - 5*pace
		}
		o := c.next(at)

		var want outcome
		m, want = m.apply(o)
		got := c.perform(f, l, o)
		if !got.equal(want) {
			f.t.Fatalf("step %d: %+v\n got %+v\nwant %+v", step, o, got, want)
		}
		if step%16 == 0 {
			log := o.checks[0]
			got, err := l.Entries(f.ctx, log.Key, log.Rule)
			if want := m.list(log); err != nil || !slices.Equal(got, want) {
				f.t.Fatalf("step %d: entries of %+v: error %v\n got %v\nwant %v", step, log, err, got, want)
			}
		}
		lastWait = want.RetryAfter
		if want.Allowed {
			allows++
		} else if lastWait > 0 {
			refusals++
		}
	}
	if allows == 0 || refusals == 0 {
		f.t.Errorf("the shape tests too little: %d allowed, %d refused", allows, refusals)
	}
}
