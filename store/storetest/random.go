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

func randomShapes() []shape {
	var sixteen []rollcap.Rule
	for i := range 16 {
		sixteen = append(sixteen, per(4+i, time.Duration(1+i)*time.Second))
	}
	return []shape{ // name, rules, keys, maxCost, pace, steps, plainOnly
		{"three an hour", rulesOf(per(3, time.Hour)), 3, 4, 5 * time.Minute, 600, false},
		{"plain three an hour", rulesOf(per(3, time.Hour)), 2, 3, 15 * time.Minute, 600, true},
		{"many keys", rulesOf(per(3, time.Second)), 150, 2, 4 * time.Millisecond, 1000, false},
		{"user and game", rulesOf(per(5, time.Second), per(12, 3*time.Second)), 3, 6, 80 * time.Millisecond, 600, false},
		{"one millisecond", rulesOf(per(400, time.Millisecond)), 1, 3, 2 * time.Microsecond, 1500, false},
		{"long log", rulesOf(per(1000, time.Minute)), 1, 4, 50 * time.Millisecond, 2500, false},
		{"long plain log", rulesOf(per(700, time.Minute)), 1, 2, 60 * time.Millisecond, 2500, true},
		{"large costs", rulesOf(per(rollcap.MaxLimit, time.Hour)), 2, 200_000_000, 30 * time.Second, 600, false},
		{"a year", rulesOf(per(6, rollcap.MaxWindow), per(3, 2*day)), 2, 2, 10 * day, 400, false},
		{"sixteen rules", rulesOf(sixteen...), 2, 3, 200 * time.Millisecond, 200, false},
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
	l := f.open("random", c.rules...)
	m := model{rules: c.rules, explicit: f.explicit}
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
		o := c.next(now)
		if !f.explicit {
			f.now.Store(now)
			m.now = now
		} else if c.oneIn(8) {
			o.at += c.Int64N(6*pace) - 5*pace
		}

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
