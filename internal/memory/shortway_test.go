package memory

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
)

func TestTheShortWayAnswersAsDecideDoes(t *testing.T) {
	bans := &store.Bans{Lengths: []time.Duration{300 * time.Millisecond, 2 * time.Second}, Remember: 5 * time.Second}
	for _, limit := range []int{3, 20, 400} {
		for _, ban := range []*store.Bans{nil, bans} {
			t.Run(fmt.Sprintf("limit %d, bans %v", limit, ban != nil), func(t *testing.T) {
				compareWays(t, decision.Rule{Name: "r", Limit: limit, Window: time.Second, Ban: ban})
			})
		}
	}
}

// compareWays sends the same calls to two stores, of which one tries the short way first.
func compareWays(t *testing.T, rule decision.Rule) {
	var now atomic.Int64 // the stores' sweeps read it too
	now.Store(1_800_000_000e6)
	random := rand.New(rand.NewPCG(1, 2))
	plan, limit := decision.NewPlan([]decision.Rule{rule}, 0), int64(rule.Limit)
	open := func() *Ledger {
		s := New(DefaultCap, func() time.Time { return time.UnixMicro(now.Load()) })
		t.Cleanup(s.Close)
		l, err := s.Open(t.Context(), "p", plan.Rules)
		if err != nil {
			t.Fatal(err)
		}
		return l.(*Ledger)
	}
	decide := func(l *Ledger, key string, cost int64) (store.Verdict, bool) {
		checks := plan.AppendAdmission(nil, store.Check{Log: store.Log{Key: key}, Cost: cost, Limit: limit})
		if err := l.Decide(t.Context(), &store.Call{Checks: checks, At: store.Clock, WantNextFree: true}); err != nil {
			t.Fatal(err)
		}
		v, banned, _ := decision.Outcome(checks)
		return v, banned
	}

	short, long, outcomes := open(), open(), map[Outcome]int{}
	for step := range 20_000 {
		now.Add(random.Int64N(600_000 / limit))
		key, cost := fmt.Sprint(random.IntN(3)), int64(1)
		if random.IntN(30) == 0 {
			cost += random.Int64N(limit + 1)
		}
		got, outcome := short.SpendOne(key, cost, plan.BanCheck(0))
		gotBanned := outcome == Banned
		if outcome == Undecided {
			got, gotBanned = decide(short, key, cost)
		}
		outcomes[outcome]++
		want, wantBanned := decide(long, key, cost)
		if got != want || gotBanned != wantBanned {
			t.Fatalf("step %d: the short way gives %+v, banned %v; Decide gives %+v, banned %v", step, got, gotBanned, want, wantBanned)
		}
	}
	if outcomes[Decided] < 1000 || rule.Ban != nil && outcomes[Banned] < 1000 {
		t.Errorf("the short way had the outcomes %v, want it to answer many calls", outcomes)
	}
}
