package storetest

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

// testRace has many callers overrun a game's limit, through two limiters that
// list the rules in opposite orders.
func (s Subject) testRace(t *testing.T) {
	const users, perUser, perGame = 8, 40, 150
	f := s.start(t)
	user := rollcap.Rule{Name: "user", Limit: perUser, Window: time.Hour}
	game := rollcap.Rule{Name: "game", Limit: perGame, Window: time.Hour}
	forward, backward := f.open("play", user, game), f.open("play", game, user)
	var admitted [users]atomic.Int64
	var group sync.WaitGroup
	for caller := range 2 * users {
		group.Go(func() {
			u := caller % users
			l, keys := forward, []string{fmt.Sprint(u), "g"}
			if caller >= users {
				l, keys = backward, []string{"g", fmt.Sprint(u)}
			}
			for range perUser {
				d := f.plain(l, false, 0, keys...)
				if d.Allowed {
					admitted[u].Add(1)
				}
			}
		})
	}
	group.Wait()

	total := 0
	for u := range users {
		n := int(admitted[u].Load())
		total += n
		d := f.plain(forward, true, 0, fmt.Sprint(u), "other")
		if d.Remaining != perUser-n {
			t.Errorf("user %d was admitted %d times of %d, but has room for %d", u, n, perUser, d.Remaining)
		}
	}
	if total != perGame {
		t.Errorf("admitted %d, want the game's limit of %d", total, perGame)
	}
}

func (s Subject) testLinearizable(t *testing.T) {
	twoRules := rulesOf(per(3, time.Second), per(5, 2*time.Second))
	shapes := []shape{
		{name: "one rule", rules: rulesOf(per(3, time.Second)), keys: 2, plainOnly: true},
		{name: "every operation on one log", rules: rulesOf(per(4, time.Second)), keys: 1},
		{name: "two rules", rules: twoRules, keys: 2, plainOnly: true},
		{name: "every operation", rules: twoRules, keys: 2},
		{name: "ids and settles", rules: rulesOf(per(4, time.Second)), keys: 1, modes: true},
		{name: "bans", rules: rulesOf(banning(per(2, time.Second), 0, 200*time.Millisecond, time.Second)), keys: 1, modes: true},
		{name: "charges", rules: rulesOf(after(per(4, time.Second))), keys: 1, modes: true},
		{name: "every mode", rules: rulesOf(banning(per(3, time.Second), 0, 300*time.Millisecond), after(per(5, time.Second))), keys: 2, modes: true},
	}
	for _, sh := range shapes {
		if s.Sharded && len(sh.rules) > 1 {
			continue
		}
		sh.maxCost, sh.pace, sh.steps = 2, 100*time.Millisecond, 20
		t.Run(sh.name, func(t *testing.T) {
			for seed := range uint64(s.size(4, 60)) {
				passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					h := s.start(t).recordHistory(sh, seed)
					if !h.linearizable(sh.model(s.ExplicitTimes)) {
						t.Errorf("no order of these calls explains their results:\n%+v", h)
					}
				})
				if !passed {
					return
				}
			}
		})
	}
}

// recordHistory runs several callers at once. Time moves meanwhile: with explicit times
// each caller brings its own, and otherwise the first caller moves the clock.
func (f *fixture) recordHistory(sh shape, seed uint64) (h history) {
	l := f.openShape(sh)
	var counter, ready atomic.Int64
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			c := newCaller(sh, seed, i)
			// The callers spin until all are running, so that their calls overlap.
			ready.Add(1)
			for ready.Load() < callers {
				runtime.Gosched()
			}
			var now int64
			for range sh.steps {
				now += c.Int64N(4 * sh.pace.Microseconds())
				at := now
				if !f.explicit {
					at = f.now.Load()
				}
				o := c.next(at)
				if i == 0 && !f.explicit && c.oneIn(2) {
					o = operation{kind: tick, at: now}
				}
				began := counter.Add(1)
				out := c.perform(f, l, o)
				ended := counter.Add(1)
				h[i] = append(h[i], timedCall{o, out, began, ended})
				runtime.Gosched()
			}
		})
	}
	group.Wait()
	return h
}
