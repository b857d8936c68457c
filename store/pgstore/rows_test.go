//go:build unix

package pgstore_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store/pgstore"
)

func TestRefusalsAndPeeksWriteNothing(t *testing.T) {
	server := startServer(t, "autovacuum=off")
	play := faulttest.Open(t, open(t, server.URL, longTimeout), "play",
		rollcap.Rule{Name: "user", Limit: 5, Window: time.Hour}, rollcap.Rule{Name: "game", Limit: 1, Window: time.Hour})
	_, err := play.Allow(t.Context(), "kai", "go")
	testkit.Must(t, err)
	// Only a transaction that writes, or locks a row, takes an id and waits for the disk.
	const nextID = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
	before := server.SQL(nextID)
	refusal, err := play.Allow(t.Context(), "new user", "go")
	testkit.Must(t, err)
	peek, err := play.Peek(t.Context(), "new user", "new game")
	testkit.Must(t, err)
	if refusal.Allowed || !peek.Allowed {
		t.Fatalf("got %+v and the peek %+v", refusal, peek)
	}
	server.Await("count(*) = 0 FROM pg_locks WHERE locktype = 'advisory'")
	expectSQL(t, server, nextID, before)
	expectSQL(t, server, countRows, "2 0")
}

func TestUpdatesTouchNoIndex(t *testing.T) {
	server := startServer(t)
	s := open(t, server.URL, longTimeout)
	l := hourly(t, s, 21)
	for room := 20; room >= 0; room-- {
		expectAdmitted(t, l, "kai", room)
	}
	testkit.Must(t, s.Close())
	server.Await("n_tup_upd = 20 FROM pg_stat_user_tables WHERE relname = 'rollcap_logs'")
	expectSQL(t, server, "SELECT n_tup_hot_upd FROM pg_stat_user_tables WHERE relname = 'rollcap_logs'", "20")
}

func TestAClockSetBackFreesNothing(t *testing.T) {
	clock := newClock(time.Now())
	l := hourly(t, open(t, startServer(t).URL, longTimeout.WithClock(clock.now)), 2)
	first := reserve(t, l, "kai")
	clock.add(-3 * time.Hour)
	expectAdmitted(t, l, "kai", 0)
	testkit.Must(t, first.Refund(t.Context()))
	expectAdmitted(t, l, "kai", 0)
	if wait := expectRefused(t, l, "kai"); wait != 4*time.Hour {
		t.Errorf("the wait is %v, want 4h", wait)
	}
	clock.add(4*time.Hour - time.Microsecond)
	expectRefused(t, l, "kai")
	clock.add(time.Microsecond)
	expectAdmitted(t, l, "kai", 1)
}

func TestADamagedRowFailsOnlyItsOwnCalls(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, server.URL, longTimeout), 1000)
	for _, damage := range []string{
		"UPDATE rollcap_logs SET data = set_byte(data, 20, get_byte(data, 20) # 1)",
		"UPDATE rollcap_logs SET data = ''",
		"UPDATE rollcap_parts SET data = substr(data, 2)",
		"DELETE FROM rollcap_parts",
	} {
		server.SQL("DELETE FROM rollcap_logs; DELETE FROM rollcap_parts")
		concurrently(200, func(int) { reserve(t, l, "damaged") })
		server.SQL(damage)
		concurrently(200, func(i int) {
			if i%2 == 0 {
				reserve(t, l, "sound")
				return
			}
			_, err := l.Allow(t.Context(), "damaged")
			expectFault(t, err, "reset its key")
		})
		expectAdmitted(t, l, "sound", 899)
		testkit.Must(t, l.Reset(t.Context(), "damaged"))
		expectAdmitted(t, l, "damaged", 999)
	}
}

func TestLogsThatShareALockStayApart(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, server.URL, longTimeout), 1000)
	concurrently(200, func(int) { reserve(t, l, "kai") })
	server.SQL("UPDATE rollcap_logs SET low = ~low; UPDATE rollcap_parts SET low = ~low")
	expectAdmitted(t, l, "kai", 999)
	testkit.Must(t, l.Reset(t.Context(), "kai"))
	server.SQL("UPDATE rollcap_logs SET low = ~low; UPDATE rollcap_parts SET low = ~low")
	expectAdmitted(t, l, "kai", 799)
}

func TestExpiredRowsGoUntouched(t *testing.T) {
	server := startServer(t)
	s := open(t, server.URL, longTimeout)
	expectAdmitted(t, hourly(t, s, 1), "live", 0)
	l := faulttest.Open(t, s, "brief", rollcap.Rule{Limit: 1000, Window: time.Second})
	concurrently(300, func(i int) {
		reserve(t, l, fmt.Sprint(i))
		reserve(t, l, "long")
	})
	server.Await("(" + countRows + ") = '1 0'")
	expectRefused(t, hourly(t, s, 1), "live")
}

func TestSweepsTakeBoundedStepsAndSpareWhatIsLive(t *testing.T) {
	server := startServer(t)
	clock := newClock(time.Now())
	s := open(t, server.URL, longTimeout.WithClock(clock.now))
	l := hourly(t, s, 1000)
	concurrently(pgstore.SweepStep+10, func(i int) { reserve(t, l, fmt.Sprint(i)) })
	clock.add(time.Minute)
	concurrently(129, func(int) { reserve(t, l, "long") }) // a page, with its tickets
	clock.add(time.Hour - time.Microsecond)
	concurrently(128, func(int) { reserve(t, l, "long") }) // another

	more, err := s.Sweep(t.Context(), clock.now())
	if !more || err != nil {
		t.Errorf("a full step gave %v, error %v", more, err)
	}
	expectSQL(t, server, countRows, "11 258")
	sweepAll(t, s, clock.now())
	expectSQL(t, server, countRows, "1 258")

	// The first page has expired, but goes only once the root has let go of it.
	clock.add(time.Minute)
	sweepAll(t, s, clock.now())
	expectSQL(t, server, countRows, "1 258")
	expectAdmitted(t, l, "long", 871)
	clock.add(time.Hour - time.Microsecond)
	sweepAll(t, s, clock.now())
	expectSQL(t, server, countRows, "1 129")
	expectAdmitted(t, l, "long", 998)

	sweepAll(t, s, clock.now().Add(time.Hour))
	expectSQL(t, server, countRows, "0 0")
	expectSQL(t, server, "SELECT count(*) FROM rollcap_leases", "0")
}

func TestASweepSparesThePagesOfACallInProgress(t *testing.T) {
	server := startServer(t)
	clock := newClock(time.Now().Add(-2 * time.Hour))
	frozenClock, freeze := freezableClock(clock.now)
	s := open(t, server.URL, longTimeout.WithClock(frozenClock))
	l := hourly(t, s, 1000)
	concurrently(200, func(int) { reserve(t, l, "kai") })
	thaw := freeze(func() { reserve(t, l, "kai") })
	defer thaw()
	sweepAll(t, s, time.Now())
	thaw()
	expectAdmitted(t, l, "kai", 798)
}

func TestCallsAndSweepsDoNotDeadlock(t *testing.T) {
	server := startServer(t)
	user, game := rollcap.Rule{Name: "user", Limit: 5, Window: time.Millisecond}, rollcap.Rule{Name: "game", Limit: 500, Window: 20 * time.Millisecond}
	first, second := open(t, server.URL, longTimeout), open(t, server.URL, longTimeout)
	limiters := []*rollcap.Limiter{faulttest.Open(t, first, "p", user, game), faulttest.Open(t, second, "p", game, user)}
	concurrently(6000, func(i int) {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		l, keys := limiters[i%2], []string{fmt.Sprint(random.IntN(20)), fmt.Sprint(random.IntN(20))}
		_, reservation, err := l.Reserve(t.Context(), keys...)
		switch n := random.IntN(20); {
		case err != nil:
		case n == 0:
			_, err = first.Sweep(t.Context(), time.Now())
		case n == 1:
			err = l.Reset(t.Context(), keys[0], "user", "game")
		case n < 8:
			err = reservation.Refund(t.Context())
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestCallsOnALongLogStaySmall(t *testing.T) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) { callsOnALongLogStaySmall(t, "", 3) })
	t.Run("routines", func(t *testing.T) { callsOnALongLogStaySmall(t, withoutPreparing, 2) })
}

func callsOnALongLogStaySmall(t *testing.T, settings string, firstTrips int64) {
	const span = 40 * time.Minute
	entries := testkit.Size(20_000, 70_000) // either needs two levels of pages
	gap := span / time.Duration(entries)
	server := startServer(t, "shared_preload_libraries=pg_stat_statements", "pg_stat_statements.track=all")
	// Entries are made in the past, so that the server's own clock can judge them.
	clock := newClock(time.Now().Add(-span))
	filler := hourly(t, open(t, server.URL, longTimeout.WithClock(clock.now)), entries+1)
	reservations := make([]rollcap.Reservation, entries)
	concurrently(entries, func(i int) {
		clock.add(gap)
		reservations[i] = reserve(t, filler, "kai")
	})
	middle, err := reservations[entries/2].MarshalBinary()
	testkit.Must(t, err)

	relay := testproc.NewRelay(t, server.Address)
	var trips, sentBytes atomic.Int64
	relay.LoseReplies(func(sent []byte) bool {
		if bytes.HasSuffix(sent, syncMessage) || bytes.Contains(sent, []byte("rollcap_get_pages(")) {
			trips.Add(1)
		}
		sentBytes.Add(int64(len(sent)))
		return false
	})
	s := open(t, pgtest.URL(relay.Address)+settings, longTimeout)
	l := hourly(t, s, entries+1)
	half := faulttest.Open(t, s, "hourly", rollcap.Rule{Limit: entries, Window: span / 2})
	ctx := context.WithoutCancel(t.Context())
	for _, step := range []struct {
		name  string
		trips int64
		call  func()
	}{
		{"a first admission", firstTrips, func() { expectAdmitted(t, l, "kai", 0) }},
		{"a refusal", 1, func() { expectRefused(t, l, "kai") }},
		{"a refusal of a large cost", 3, func() { expectRefused(t, l.WithCost(entries/2), "kai") }},
		{"a refund", 2, func() { testkit.Must(t, l.Refund(ctx, middle)) }},
		{"an admission in its place", 2, func() { expectAdmitted(t, l, "kai", 0) }},
		{"an admission once half have left", 2, func() { reserve(t, half, "kai") }},
		{"a large cost once half have left", 3, func() { expectRefused(t, half.WithCost(entries*3/4), "kai") }},
	} {
		trips.Store(0)
		sentBytes.Store(0)
		step.call()
		if trips.Load() > step.trips || sentBytes.Load() > 12<<10 {
			t.Errorf("%s took %d round trips and sent %d bytes, want at most %d and 12 KiB", step.name, trips.Load(), sentBytes.Load(), step.trips)
		}
	}
	expectSQL(t, server, "SELECT max(length(data)) < 3000 FROM (SELECT data FROM rollcap_logs UNION ALL SELECT data FROM rollcap_parts) rows", "t")
	expectSQL(t, server, "CREATE EXTENSION pg_stat_statements; SELECT sum(jit_functions) FROM pg_stat_statements", "0")
}
