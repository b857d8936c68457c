//go:build unix

package redisstore

import (
	"encoding/binary"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// onClockAt returns a backend whose clock reads now.
func onClockAt(t *testing.T, server *redistest.Server, now *atomic.Int64, tinyRuns bool) *backend {
	var client redis.UniversalClient = server.Client
	if server.Info("cluster_enabled") == "1" {
		client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Address}})
		t.Cleanup(func() { client.Close() })
	}
	s, err := NewOnClock(t.Context(), client, Options{Timeout: time.Minute}, func() time.Time { return time.UnixMicro(now.Load()) }, tinyRuns)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s.backend
}

func TestBurstsLeaveNoLongString(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var now atomic.Int64
	b := onClockAt(t, server, &now, false)
	const window = 100
	log := remote.Log{Window: window, Retain: window, Check: &store.Check{Cost: 1, Limit: 1 << 20}}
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
		s.logs = []remote.Log{{Window: window, Retain: window, Check: &store.Check{Cost: 1, Limit: limit}}}
		testkit.Must(t, b.single.do(t.Context(), &s))
		return s.logs[0].Room
	}
	for _, end := range []remote.Op{release, confirm} {
		do(step{op: remote.Reserve, hold: true, ticket: ticket})
		for range defaultRunSizes.short { // which seals it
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
		return &step{op: remote.Spend, logs: []remote.Log{{Digest: digest.Digest{key}, Window: 100, Retain: 100, Check: &store.Check{Cost: 1, Limit: limit}}}}
	}
	for _, total := range []float64{1e-16, 0.5, -1, math.Inf(1), math.NaN()} {
		bad, full, roomy := spend(0, 1), spend(1, 0), spend(2, 100)
		server.Do("set", b.layout.log(bad.logs[0].Digest), binary.BigEndian.AppendUint64([]byte("w"+strings.Repeat("\x00", 15)), math.Float64bits(total)))
		err := b.single.do(t.Context(), bad, full, roomy)
		if !bad.damaged || !full.refused || roomy.refused || full.ownError(err) != nil || roomy.ownError(err) != nil {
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
	log := remote.Log{Window: 1000, Retain: 1000, Check: &store.Check{Cost: 1, Limit: 1000}}
	for i := range defaultRunSizes.short {
		now.Add(1)
		testkit.Must(t, b.single.do(t.Context(), &step{op: remote.Reserve, ticket: store.Ticket(1 + i), logs: []remote.Log{log}}))
	}
	server.Do("persist", b.layout.log(log.Digest))
	now.Add(1)
	// The refused request seals the log, and the refund has it written.
	closed := remote.Log{Digest: digest.Digest{1}, Window: 1000, Retain: 1000, Check: &store.Check{Cost: 1}}
	testkit.Must(t, b.single.do(t.Context(),
		&step{op: remote.Spend, logs: []remote.Log{log, closed}}, &step{op: remote.Refund, ticket: 1, logs: []remote.Log{log}}))
	peek := &step{op: remote.Peek, logs: []remote.Log{log}}
	testkit.Must(t, b.single.do(t.Context(), peek))
	if got, want := log.Limit-peek.logs[0].Room, int64(defaultRunSizes.short-1); got != want {
		t.Errorf("the log has %d units, want %d", got, want)
	}
}

func TestOnlyALiveHoldIsPending(t *testing.T) {
	t.Parallel()
	var now atomic.Int64
	b := onClockAt(t, redistest.Start(t), &now, false)
	do := func(at int64, s step, limit int64) *step {
		now.Store(at)
		s.logs = []remote.Log{{Window: 100, Retain: 100, Check: &store.Check{Cost: 1, Limit: limit}}}
		testkit.Must(t, b.single.do(t.Context(), &s))
		return &s
	}
	do(0, step{op: remote.Spend, hold: true, ticket: 1}, 1)
	do(0, step{op: confirm, ticket: 2}, 1) // as for a shadow rule that was full
	if s := do(0, step{op: remote.Peek}, 1); !s.onlyHoldsRefuse {
		t.Errorf("got %+v after another request's confirmation, want a pending hold", s.outcome)
	}
	do(50, step{op: remote.Spend}, 2)
	if s := do(100, step{op: remote.Peek}, 1); !s.refused || s.onlyHoldsRefuse {
		t.Errorf("got %+v once the hold has expired, want a final refusal", s.outcome)
	}
}

func TestABatchKeepsALogForItsLongestRetention(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var now atomic.Int64
	start := time.Now().Truncate(time.Second)
	now.Store(start.UnixMicro())
	b := onClockAt(t, server, &now, false)
	spend := func(retain time.Duration) *step {
		return &step{op: remote.Spend, logs: []remote.Log{{Window: 100, Retain: retain.Microseconds(), Check: &store.Check{Cost: 1, Limit: 10}}}}
	}
	testkit.Must(t, b.single.do(t.Context(), spend(time.Hour), spend(3*time.Hour), spend(2*time.Hour)))
	expires, err := server.Client.Do(t.Context(), "pexpiretime", b.layout.log(digest.Digest{})).Int64()
	if want := start.Add(3*time.Hour).UnixMilli() + b.grace; err != nil || expires != want {
		t.Errorf("the log expires at %d, error %v, want %d", expires, err, want)
	}
}

// A reservation is confirmed after it has returned, and so perhaps during its refund.
func TestOnlyARefundEndsAVoidedReceipt(t *testing.T) {
	t.Parallel()
	var now atomic.Int64
	b := onClockAt(t, redistest.Start(t), &now, false)
	do := func(op remote.Op, ticket store.Ticket) receipt {
		s := &step{op: op, hold: op == remote.Reserve, ticket: ticket}
		s.logs = []remote.Log{{Window: 100, Retain: 100, Check: &store.Check{Cost: 1, Limit: 1, Mode: store.Once}}}
		testkit.Must(t, b.single.do(t.Context(), s))
		return s.receipt
	}
	do(remote.Reserve, 1)
	for _, c := range []struct {
		op     remote.Op
		ticket store.Ticket
		want   stage
	}{
		{void, 2, whole}, {void, 1, voided}, {confirm, 1, voided}, {claim, 1, voided}, {loosen, 1, voided},
		{release, 1, voided}, {remote.Refund, 2, voided}, {remote.Refund, 1, 0},
	} {
		do(c.op, c.ticket)
		if got := do(remote.Peek, 0); got.stage != c.want {
			t.Errorf("after %+v, the receipt is %+v", c, got)
		}
	}
}
