package memory

import (
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
)

// A call reads the clock before it locks. If a removal makes room for it in between, its entry
// must not date from before that, or it would stop counting too soon.
func TestACallOvertakenByARemovalIsNotBackdated(t *testing.T) {
	const window = 1_000_000
	ctx, logs := t.Context(), []store.Log{{Key: "k"}}
	for name, remove := range map[string]func(store.Ledger, store.Ticket) error{
		"refund": func(l store.Ledger, ticket store.Ticket) error { return l.Refund(ctx, ticket, logs) },
		"reset":  func(l store.Ledger, _ store.Ticket) error { return l.Reset(ctx, logs) },
	} {
		t.Run(name, func(t *testing.T) {
			now, overtake := time.Unix(1_800_000_000, 0), func() {}
			s := New(DefaultCap, func() time.Time {
				read, meanwhile := now, overtake
				overtake = func() {}
				meanwhile()
				return read
			})
			t.Cleanup(s.Close)
			s.sweeper.Stop() // it would read the clock too
			l, err := s.Open(ctx, "p", []store.Rule{{Name: "r", Limit: 1, Window: window}})
			testkit.Must(t, err)
			reserve := func() *store.Call {
				call := &store.Call{Checks: []store.Check{{Log: logs[0], Cost: 1, Limit: 1}}, At: store.Clock, Op: store.Reserve}
				testkit.Must(t, l.Decide(ctx, call))
				return call
			}

			first := reserve()
			overtake = func() {
				now = now.Add(100 * time.Millisecond)
				testkit.Must(t, remove(l, first.Ticket))
			}
			overtaken, refused := reserve(), reserve()
			if overtaken.Checks[0].Wait != 0 || refused.Checks[0].Wait != window {
				t.Errorf("waits of %d and %d µs, want 0 and %d", overtaken.Checks[0].Wait, refused.Checks[0].Wait, window)
			}
		})
	}
}
