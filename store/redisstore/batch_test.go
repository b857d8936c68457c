//go:build unix

package redisstore

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/digest"
	"github.com/rollcap/rollcap/internal/redistest"
	"github.com/rollcap/rollcap/internal/remote"
	"github.com/rollcap/rollcap/internal/testkit"
	"github.com/rollcap/rollcap/store"
)

// onClockAt returns a backend whose clock reads now.
func onClockAt(t *testing.T, server *redistest.Server, now *atomic.Int64, tinyRuns bool) *backend {
	s, err := NewOnClock(t.Context(), server.Client, Options{Timeout: time.Minute}, func() time.Time { return time.UnixMicro(now.Load()) }, tinyRuns)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s.backend
}

// A stepper makes random steps on a few logs.
type stepper struct {
	*rand.Rand
	limit, maxCost int64
	// ticketed are the recent steps that a later one may refund, confirm or release.
	ticketed []step
}

const stepperWindow = 1000

func (r *stepper) next() step {
	s := step{op: []remote.Op{remote.Spend, remote.Spend, remote.Reserve, remote.Peek}[r.IntN(4)], wantNextFree: r.IntN(2) == 0}
	for _, key := range r.Perm(4)[:1+r.IntN(2)] {
		s.logs = append(s.logs, remote.Log{
			Digest: digest.Digest{1: byte(key)}, Window: stepperWindow - r.Int64N(8)/7*300, Retain: stepperWindow,
			Cost: 1 + r.Int64N(r.maxCost), Limit: r.limit - r.Int64N(8)/7*r.limit/2, Shadow: r.IntN(12) == 0,
		})
	}
	switch n := r.IntN(600); {
	case n == 0:
		s.op = remote.Reset
	case n < 20:
		s.op, s.logs = remote.List, s.logs[:1]
	case n < 140 && len(r.ticketed) > 0:
		s = r.ticketed[max(0, len(r.ticketed)-1-int(r.ExpFloat64()*float64(r.limit)/4))]
		if s.op = remote.Refund; s.hold {
			s.op, s.hold = confirm+remote.Op(r.IntN(2)), false
		}
	case spends(s.op):
		if s.hold = r.IntN(8) == 0; s.hold || s.op == remote.Reserve {
			s.ticket = store.Ticket(r.Uint64())
			r.ticketed = append(r.ticketed, s)
		}
	}
	return s
}

// The script reads and writes a log once for a whole batch, and the conformance
// suite vouches mostly for batches of one.
func TestBatchAnswersAsItsStepsDoAlone(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for seed, c := range []struct {
		limit, maxCost int64
		tinyRuns       bool
	}{{4, 1, false}, {40, 1, true}, {90, 4, true}, {300, 1, false}} {
		var now atomic.Int64
		n := onClockAt(t, server, &now, c.tinyRuns).single
		r := &stepper{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), limit: c.limit, maxCost: c.maxCost}
		// on gives a step logs of its own, in one of two sets.
		on := func(s step, set int) *step {
			s.logs = slices.Clone(s.logs)
			for i := range s.logs {
				s.logs[i].Digest[0] = byte(2*seed + set)
			}
			return &s
		}
		answer := func(s *step) string {
			text := fmt.Sprintf("%+v %v", s.outcome, s.entries)
			for _, log := range s.logs {
				text += fmt.Sprintf(" %+v", log.Verdict)
			}
			return text
		}
		for round := range 300 {
			now.Add(r.Int64N(6 * stepperWindow / c.limit))
			var alone, together []*step
			for range 1 + r.IntN(24) {
				s := r.next()
				alone, together = append(alone, on(s, 0)), append(together, on(s, 1))
			}
			testkit.Must(t, n.do(t.Context(), together...))
			for i, s := range alone {
				testkit.Must(t, n.do(t.Context(), s))
				if got, want := answer(together[i]), answer(s); got != want {
					t.Fatalf("%+v, round %d, step %d: %+v\n got %s\nwant %s", c, round, i, s, got, want)
				}
			}
		}
	}
}

func TestBurstsLeaveNoLongString(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var now atomic.Int64
	b := onClockAt(t, server, &now, false)
	const window = 100
	log := remote.Log{Window: window, Retain: window, Cost: 1, Limit: 1 << 20}
	// In the second window, each burst also finds an entry that has expired.
	for now.Load() < 2*window-20 {
		steps := make([]*step, 1+now.Add(1)/window*20)
		for i := range steps {
			steps[i] = &step{op: remote.Spend, logs: []remote.Log{log}}
		}
		testkit.Must(t, b.single.do(t.Context(), steps...))
	}
	if kind := server.Do("type", b.layout.log(log.Digest)); kind != "hash" {
		t.Errorf("the log is a %s", kind)
	}
}

// A request that gives way releases its hold, and holds again with the same ticket.
func TestRefundAfterASecondHold(t *testing.T) {
	t.Parallel()
	var now atomic.Int64
	b := onClockAt(t, redistest.Start(t), &now, false)
	const window, limit, ticket = 1000, 1000, 7
	do := func(s step) (room int64) {
		now.Add(1)
		s.logs = []remote.Log{{Window: window, Retain: window, Cost: 1, Limit: limit}}
		testkit.Must(t, b.single.do(t.Context(), &s))
		return s.logs[0].Room
	}
	for _, end := range []remote.Op{release, confirm} {
		do(step{op: remote.Reserve, hold: true, ticket: ticket})
		for range usualGeometry.short { // which seals it
			do(step{op: remote.Spend})
		}
		do(step{op: end, ticket: ticket})
		now.Add(window / 2)
	}
	do(step{op: remote.Spend}) // drops the leaf of the first hold
	before := do(step{op: remote.Peek})
	do(step{op: remote.Refund, ticket: ticket})
	if after := do(step{op: remote.Peek}); after != before+1 {
		t.Errorf("the refund took the room from %d to %d", before, after)
	}
}

// Units that are not whole could round one way in the script and the other in its
// caller, which would then take the next step's answer for part of this one.
func TestDamagedTotalLeavesItsBatchAlone(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var now atomic.Int64
	b := onClockAt(t, server, &now, false)
	spend := func(key byte, limit int64) *step {
		return &step{op: remote.Spend, logs: []remote.Log{{Digest: digest.Digest{key}, Window: 100, Retain: 100, Cost: 1, Limit: limit}}}
	}
	for _, total := range []float64{1e-16, 0.5, -1, math.Inf(1), math.NaN()} {
		bad, full, roomy := spend(0, 1), spend(1, 0), spend(2, 100)
		server.Do("set", b.layout.log(bad.logs[0].Digest), binary.BigEndian.AppendUint64([]byte("w"+strings.Repeat("\x00", 15)), math.Float64bits(total)))
		err := b.single.do(t.Context(), bad, full, roomy)
		if !bad.damaged || !full.refused || roomy.refused || full.errorAfter(err) != nil || roomy.errorAfter(err) != nil {
			t.Errorf("with a total of %v, got %+v, %+v and %+v", total, bad, full, roomy)
		}
	}
}

// A log may have lost its expiry to PERSIST or RESTORE.
func TestSealingKeepsALogWithoutExpiry(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var now atomic.Int64
	b := onClockAt(t, server, &now, false)
	log := remote.Log{Window: 1000, Retain: 1000, Cost: 1, Limit: 1000}
	for i := range usualGeometry.short {
		now.Add(1)
		testkit.Must(t, b.single.do(t.Context(), &step{op: remote.Reserve, ticket: store.Ticket(1 + i), logs: []remote.Log{log}}))
	}
	server.Do("persist", b.layout.log(log.Digest))
	now.Add(1)
	// The refused request seals the log, and the refund has it written.
	closed := remote.Log{Digest: digest.Digest{1}, Window: 1000, Retain: 1000, Cost: 1}
	testkit.Must(t, b.single.do(t.Context(),
		&step{op: remote.Spend, logs: []remote.Log{log, closed}}, &step{op: remote.Refund, ticket: 1, logs: []remote.Log{log}}))
	peek := &step{op: remote.Peek, logs: []remote.Log{log}}
	testkit.Must(t, b.single.do(t.Context(), peek))
	if got, want := log.Limit-peek.logs[0].Room, int64(usualGeometry.short-1); got != want {
		t.Errorf("the log has %d units, want %d", got, want)
	}
}
