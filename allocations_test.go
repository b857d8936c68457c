//go:build !race

package rollcap_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

// The race detector makes sync.Pool drop items, so it has no steady state.
func TestSteadyStateAllocatesNothing(t *testing.T) {
	ctx, now := t.Context(), noon
	lone, pair := newLimiter(t, threeAnHour), newLimiter(t, userRule, gameRule)
	sliding := newLimiter(t, rollcap.Rule{Limit: 5000, Window: time.Second})
	sixteen := newLimiter(t, namedRules(16)...)
	request := rollcap.Request{Checks: []rollcap.Check{{Rule: "user", Key: "u", Cost: 1}, {Rule: "game", Key: "g", Cost: 1}}}
	var result rollcap.Result
	for name, call := range map[string]func() answer{
		"one rule":           func() answer { return got(lone.Allow(ctx, "k")) },
		"a key on the stack": func() answer { return got(lone.Allow(ctx, "k"+strconv.Itoa(now.Hour()))) },
		"two rules, a cost":  func() answer { return got(pair.WithCost(2).Allow(ctx, "u", "g")) },
		"a peek":             func() answer { return got(pair.Peek(ctx, "u", "g")) },
		"the general call":   func() answer { return answer{err: pair.Do(ctx, request, &result)} },
		"sixteen rules": func() answer {
			return got(sixteen.Allow(ctx, "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p"))
		},
		"a long log that slides": func() answer {
			now = now.Add(time.Millisecond)
			return got(sliding.AllowAt(ctx, now, "k"))
		},
	} {
		allocations := testing.AllocsPerRun(5, func() {
			for range 2000 {
				if a := call(); a.err != nil {
					t.Fatal(a.err)
				}
			}
		})
		if allocations != 0 {
			t.Errorf("%s: %v allocations in 2,000 calls", name, allocations)
		}
	}
}
