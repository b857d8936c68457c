//go:build unix

package pgstore_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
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

// openForLoneCalls returns a store whose only connection has done its first transaction,
// which takes the general path.
func openForLoneCalls(t *testing.T, address string, options pgstore.Options) *pgstore.Store {
	t.Helper()
	s := open(t, pgtest.URL(address)+"&pool_max_conns=1", options)
	testkit.Must(t, s.Ping(t.Context()))
	return s
}

// countTrips returns an address of the server, and the round trips that calls make through it.
func countTrips(t *testing.T, server *pgtest.Server) (address string, trips *atomic.Int64) {
	relay, trips := testproc.NewRelay(t, server.Address), new(atomic.Int64)
	relay.LoseReplies(func(sent []byte) bool {
		if bytes.HasSuffix(sent, syncMessage) || bytes.HasSuffix(sent, []byte("ROLLBACK\x00")) {
			trips.Add(1)
		}
		return false
	})
	return relay.Address, trips
}

func TestALoneCallTakesOneRoundTripAndAWrongGuessTwo(t *testing.T) {
	server := startServer(t)
	address, trips := countTrips(t, server)
	clock := newClock(time.Now())
	s := openForLoneCalls(t, address, longTimeout.WithClock(clock.now))
	l, other := hourly(t, s, 4), hourly(t, open(t, server.URL, longTimeout.WithClock(clock.now)), 4)
	var reservation rollcap.Reservation
	for _, step := range []struct {
		name  string
		trips int64
		call  func()
	}{
		{"a new key", 1, func() { expectAdmitted(t, l, "kai", 3) }},
		{"a known key", 1, func() { reservation = reserve(t, l, "kai") }},
		{"a refund", 2, func() { testkit.Must(t, reservation.Refund(t.Context())) }},
		{"after the refund", 1, func() { expectAdmitted(t, l, "kai", 2) }},
		{"another instance", 0, func() { expectAdmitted(t, other, "kai", 1); expectAdmitted(t, other, "ana", 3) }},
		{"a key that it changed", 2, func() { expectAdmitted(t, l, "kai", 0) }},
		{"a key that it made", 2, func() { expectAdmitted(t, l, "ana", 2) }},
		{"a refusal", 1, func() { expectRefused(t, l, "kai") }},
		{"another instance", 0, func() {
			expectAdmitted(t, other.WithCost(2), "ana", 0)
			testkit.Must(t, other.Reset(t.Context(), "kai"))
		}},
		{"a key that it used up", 1, func() { expectRefused(t, l, "ana") }},
		{"a key that it reset", 2, func() { expectAdmitted(t, l, "kai", 3) }},
		{"a sweep", 0, func() { clock.add(2 * time.Hour); sweepAll(t, s, clock.now()) }},
		{"a key that was swept", 1, func() { expectAdmitted(t, l, "kai", 3) }},
	} {
		clock.add(time.Second)
		trips.Store(0)
		step.call()
		if trips.Load() != step.trips {
			t.Errorf("%s took %d round trips, want %d", step.name, trips.Load(), step.trips)
		}
	}
}

func TestGuessingPausesWhileItKeepsFailing(t *testing.T) {
	const keys = 300
	server := startServer(t)
	relay := testproc.NewRelay(t, server.Address)
	var guessed atomic.Bool
	relay.LoseReplies(func(sent []byte) bool {
		if bytes.Contains(sent, []byte("_stamped")) {
			guessed.Store(true)
		}
		return false
	})
	clock := newClock(time.Now())
	options := longTimeout.WithClock(clock.now)
	l, other := hourly(t, openForLoneCalls(t, relay.Address, options), 2), hourly(t, open(t, server.URL, options), 2)
	countGuesses := func(prefix string, room int) (calls int) {
		for key := range keys {
			expectAdmitted(t, l, fmt.Sprint(prefix, key), room)
			if guessed.Swap(false) {
				calls++
			}
		}
		return calls
	}
	for key := range keys {
		expectAdmitted(t, other, fmt.Sprint("used", key), 1)
	}
	clock.add(time.Second)
	if calls := countGuesses("used", 0); calls > keys/5 {
		t.Errorf("%d of %d calls on another instance's keys made a guess", calls, keys)
	}
	countGuesses("new", 1)
	if calls := countGuesses("newer", 1); calls != keys {
		t.Errorf("%d of %d calls on new keys made a guess", calls, keys)
	}
}

// The store's guess of the time is wrong by more than a template allows where rollcap_now,
// which stamps templates, is a minute off.
func TestALoneAdmissionHasTheServersTime(t *testing.T) {
	t.Parallel()
	for _, skew := range []int{0, -60e6, 60e6} {
		t.Run(strconv.Itoa(skew), func(t *testing.T) {
			server := startServer(t)
			address, trips := countTrips(t, server)
			l := hourly(t, openForLoneCalls(t, address, longTimeout), 10)
			const now = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"
			server.SQL(fmt.Sprintf("CREATE OR REPLACE FUNCTION rollcap_now() RETURNS bigint LANGUAGE sql AS 'SELECT %s + %d'", now, skew))
			watcher := otherClient(t, server, "SELECT")
			serverTime := func() (at time.Time) {
				testkit.Must(t, watcher.QueryRow(t.Context(), "SELECT clock_timestamp()").Scan(&at))
				return at
			}
			single := 0
			for i := range 100 {
				key, before := strconv.Itoa(i%50), serverTime()
				trips.Store(0)
				expectAdmitted(t, l, key, 9-i/50)
				if trips.Load() == 1 {
					single++
				}
				after := serverTime()
				wait := expectRefused(t, l.WithCost(10), key)
				// The wait ends an hour after the entry, and began between after and now.
				earliest, latest := after.Add(wait-time.Hour), serverTime().Add(wait-time.Hour)
				if latest.Before(before) || earliest.After(after) {
					t.Fatalf("an entry was made between %v and %v, by a call between %v and %v", earliest, latest, before, after)
				}
			}
			if (single > 0) != (skew == 0) {
				t.Errorf("%d admissions took one round trip", single)
			}
		})
	}
}

// The clock moves at each reading, so entries expire between a guess and the server's time,
// which is the last reading of a call.
func TestLoneCallsAgreeWithMemoryWhileEntriesExpire(t *testing.T) {
	server := startServer(t)
	random := rand.New(rand.NewPCG(1, 2))
	clock := newClock(time.UnixMicro(1_800_000_000_000_000))
	options := longTimeout.WithClock(func() time.Time {
		clock.add(time.Duration(random.IntN(1500)) * time.Microsecond)
		return clock.now()
	})
	rule := rollcap.Rule{Limit: 5, Window: 20 * time.Millisecond}
	model, err := rollcap.New(rule)
	testkit.Must(t, err)
	defer model.Close()
	stores := []*pgstore.Store{openForLoneCalls(t, server.Address, options), openForLoneCalls(t, server.Address, options), open(t, server.URL+withoutPreparing, options)}
	var instances []*rollcap.Limiter
	for _, s := range stores {
		instances = append(instances, faulttest.Open(t, s, "p", rule))
	}
	l := instances[0]
	for i := range 2000 {
		switch random.IntN(40) {
		case 0:
			testkit.Must(t, l.Reset(t.Context(), "kai"))
			testkit.Must(t, model.Reset(t.Context(), "kai"))
		case 1:
			clock.add(rule.Window)
			sweepAll(t, stores[0], clock.now())
		case 2, 3, 4, 5, 6, 7:
			l = instances[random.IntN(len(instances))]
		}
		cost := 1 + random.IntN(2)
		got, err := l.WithCost(cost).Allow(t.Context(), "kai")
		testkit.Must(t, err)
		want, err := model.WithCost(cost).AllowAt(t.Context(), clock.now(), "kai")
		testkit.Must(t, err)
		if got != want {
			t.Fatalf("call %d: got %+v, want %+v", i, got, want)
		}
	}
}

func TestLoneCallersAdmitExactlyTheLimit(t *testing.T) {
	const instances, keys, limit = 4, 60, 20
	server := startServer(t, "default_transaction_isolation=serializable")
	var left [keys][limit]atomic.Int64
	var callers sync.WaitGroup
	for range instances {
		l := hourly(t, openForLoneCalls(t, server.Address, longTimeout), limit)
		callers.Go(func() {
			for key := 0; key < keys; {
				d, err := l.Allow(t.Context(), strconv.Itoa(key))
				switch {
				case err != nil:
					t.Error(err)
					return
				case d.Allowed:
					left[key][d.Remaining].Add(1)
				default:
					key++
				}
			}
		})
	}
	callers.Wait()
	for key := range left {
		for room := range limit {
			if n := left[key][room].Load(); n != 1 {
				t.Fatalf("key %d: %d admissions left room for %d, want 1", key, n, room)
			}
		}
	}
}

func TestALoneCallWaitsForTheLogsLock(t *testing.T) {
	server := startServer(t)
	clock := newClock(time.Now())
	frozenClock, freeze := freezableClock(clock.now)
	general := hourly(t, open(t, server.URL+withoutPreparing, longTimeout.WithClock(frozenClock)), 2)
	lone := hourly(t, openForLoneCalls(t, server.Address, longTimeout.WithClock(clock.now)), 2)
	expectAdmitted(t, lone, "kai", 1)
	clock.add(time.Second)
	thaw := freeze(func() { reserve(t, general, "kai") })
	defer thaw()
	var caller sync.WaitGroup
	caller.Go(func() {
		d, err := lone.Allow(t.Context(), "kai")
		if err != nil || d.Allowed {
			t.Errorf("got %+v, error %v, want a refusal", d, err)
		}
	})
	server.Await("count(*) > 0 FROM pg_stat_activity WHERE query LIKE '%WITH held AS%' AND pid <> pg_backend_pid()")
	thaw()
	caller.Wait()
}

func TestALoneCallWhoseReplyIsLostCountsOnce(t *testing.T) {
	relay := testproc.NewRelay(t, startServer(t).Address)
	clock := newClock(time.Now())
	s := openForLoneCalls(t, relay.Address, longTimeout.WithClock(clock.now))
	l := hourly(t, s, 10)
	loseOne := func(statement string) {
		clock.add(time.Second)
		testkit.Must(t, s.Ping(t.Context()))
		var lost atomic.Bool
		relay.LoseReplies(func(sent []byte) bool { return bytes.Contains(sent, []byte(statement)) && !lost.Swap(true) })
	}
	for i, write := range []string{"rollcap_add_logs_stamped", "rollcap_put_logs_stamped"} {
		loseOne(write)
		_, err := l.Allow(t.Context(), "kai")
		expectUnavailable(t, err)
		expectAdmitted(t, l, "kai", 8-2*i)
	}
	loseOne("rollcap_lock")
	expectRefused(t, l.WithCost(7), "kai") // it offered no write, so it goes on
	if relay.Lost() != 3 {
		t.Errorf("%d replies were lost, want 3", relay.Lost())
	}
}

func TestAConnectionThatHasJustDiedFailsNoLoneCall(t *testing.T) {
	server := startServer(t)
	s := openForLoneCalls(t, server.Address, longTimeout.WithClock(time.Now))
	l := faulttest.Open(t, s, "p", rollcap.Rule{Limit: 10, Window: time.Hour})
	for room := 9; room > 4; room-- {
		expectAdmitted(t, l, "kai", room)
		server.SQL("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()")
	}
}

func TestLoneAdmissionsSurviveACrash(t *testing.T) {
	server := startServer(t, "synchronous_commit=off", "wal_writer_delay=10s")
	clock := newClock(time.Now())
	l := hourly(t, openForLoneCalls(t, server.Address, longTimeout.WithClock(clock.now)), 10)
	expectAdmitted(t, l, "kai", 9)
	clock.add(time.Second)
	expectAdmitted(t, l, "kai", 8)
	server.Crash()
	server.Resume()
	expectAdmitted(t, l, "kai", 7)
}
