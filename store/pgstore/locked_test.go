//go:build unix

package pgstore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestALockedKeyHoldsUpNoOther(t *testing.T) {
	const limit, before, waiting = 1000, 200, 500
	const kept = "CREATE TEMPORARY TABLE kept AS TABLE rollcap_logs; DELETE FROM rollcap_logs; COMMIT;"
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		// One connection shows that the calls which wait hold none.
		s := open(t, url+"&pool_max_conns=1", longTimeout)
		l := hourly(t, s, limit)
		for _, c := range []struct {
			name, sql string
			// refund has the waiting calls refund entries in a page, and not spend.
			refund bool
			room   int
		}{
			{"SELECT FOR UPDATE", "BEGIN; SELECT FROM rollcap_logs FOR UPDATE", false, limit - before - waiting},
			{"UPDATE", "BEGIN; UPDATE rollcap_logs SET due = due + 1", false, limit - before - waiting},
			{"DELETE", "BEGIN; DELETE FROM rollcap_logs", false, limit - before - waiting},
			{"INSERT", "BEGIN;" + kept + "BEGIN; INSERT INTO rollcap_logs TABLE kept", false, limit - waiting},
			{"advisory lock", "BEGIN; SELECT pg_advisory_xact_lock(high) FROM rollcap_logs", false, limit - before - waiting},
			{"session's advisory lock", "SELECT pg_advisory_lock(high) FROM rollcap_logs", false, limit - before - waiting},
			{"page", "BEGIN; SELECT FROM rollcap_parts WHERE height = 1 FOR UPDATE", true, limit - before + 1},
		} {
			t.Log(c.name)
			server.SQL("DELETE FROM rollcap_logs; DELETE FROM rollcap_parts")
			first, err := reserve(t, l, "locked").MarshalBinary()
			testkit.Must(t, err)
			concurrently(before-1, func(int) { reserve(t, l, "locked") })
			holder := otherClient(t, server, c.sql)

			var callers sync.WaitGroup
			var done atomic.Int64
			for range waiting {
				callers.Go(func() {
					defer done.Add(1)
					if !c.refund {
						reserve(t, l, "locked")
					} else if err := l.Refund(t.Context(), first); err != nil {
						t.Error(err)
					}
				})
			}
			spendOnOthers(t, l)
			if n := done.Load(); n > 0 {
				t.Errorf("%d calls ended while their key was locked", n)
			}
			holder.Close(t.Context())
			callers.Wait()
			expectAdmitted(t, l, "locked", c.room-1)
			if t.Failed() {
				return
			}
		}
	})
}

func TestAFrozenInstanceHoldsUpOnlyItsOwnKeys(t *testing.T) {
	server := startServer(t)
	clock, freeze := freezableClock(time.Now)
	frozen, l := hourly(t, open(t, server.URL, longTimeout.WithClock(clock)), 100), hourly(t, open(t, server.URL, longTimeout), 100)
	thaw := freeze(func() { reserve(t, frozen, "kai") })
	defer thaw()
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() { reserve(t, l, "kai") })
	}
	spendOnOthers(t, l)
	thaw()
	callers.Wait()
	expectAdmitted(t, l, "kai", 48)
}

func TestALockedRowIsNoOutage(t *testing.T) {
	server := startServer(t)
	s := open(t, server.URL, shortTimeout)
	l, full := hourly(t, s, 2), hourly(t, s, 1)
	expectAdmitted(t, l, "kai", 1)
	holder := otherClient(t, server, "BEGIN; SELECT FROM rollcap_logs FOR UPDATE")
	_, err := l.Allow(context.WithoutCancel(t.Context()), "kai")
	expectUnavailable(t, err)
	if !strings.Contains(fmt.Sprint(err), "another transaction has locked") {
		t.Errorf("error %v does not name its cause", err)
	}
	expectRefused(t, full, "kai") // it writes nothing
	testkit.Must(t, s.Ping(t.Context()))
	holder.Close(t.Context())
	expectAdmitted(t, l, "kai", 0)
}

func TestALockedShadowRowHoldsUpOnlyCallsThatWouldChangeIt(t *testing.T) {
	server := startServer(t)
	l := faulttest.Open(t, open(t, server.URL, shortTimeout), "p",
		rollcap.Rule{Name: "shadow", Limit: 2, Window: time.Hour}, rollcap.Rule{Name: "enforced", Limit: 10, Window: time.Hour})
	var result rollcap.Result
	do := func(key string, shadowCost int) error {
		checks := []rollcap.Check{{Rule: "shadow", Key: "kai", Cost: shadowCost, Shadow: true}, {Rule: "enforced", Key: key, Cost: 1}}
		return l.Do(t.Context(), rollcap.Request{Checks: checks}, &result)
	}
	testkit.Must(t, do("first", 1))
	otherClient(t, server, "BEGIN; SELECT FROM rollcap_logs FOR UPDATE")
	expectUnavailable(t, do("second", 1))

	// This cost does not fit the shadow rule, whose row thus stays as it is.
	testkit.Must(t, do("second", 2))
	if !result.Allowed || result.Remaining != 9 {
		t.Errorf("got %+v, want an admission with room for 9", result.Decision)
	}
}

func TestALockedTableIsAnOutage(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, server.URL, shortTimeout), 2)
	for _, mode := range []string{"ACCESS EXCLUSIVE", "SHARE"} {
		holder := otherClient(t, server, "BEGIN; LOCK rollcap_logs IN "+mode+" MODE")
		_, err := l.Allow(context.WithoutCancel(t.Context()), "kai")
		expectUnavailable(t, err)
		holder.Close(t.Context())
		expectAdmitted(t, l, mode, 1)
	}
}

func TestClosingEndsTheWaitForALockedKey(t *testing.T) {
	server := startServer(t)
	s := open(t, server.URL, longTimeout)
	l := hourly(t, s, 2)
	expectAdmitted(t, l, "kai", 1)
	otherClient(t, server, "SELECT pg_advisory_lock(high) FROM rollcap_logs")
	result := make(chan error)
	go func() {
		_, err := l.Allow(t.Context(), "kai")
		result <- err
	}()
	server.Await("count(*) > 0 FROM pg_stat_activity WHERE query LIKE '%WITH held AS%' AND pid <> pg_backend_pid()")
	testkit.Must(t, s.Close())
	if err := <-result; !errors.Is(err, rollcap.ErrClosed) {
		t.Errorf("got error %v, want ErrClosed", err)
	}
}

// Each holder keeps the lock for longer than a transaction waits at first, and the
// lock is never free.
func TestABusyKeyServesEveryInstance(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, server.URL, longTimeout), 100)
	expectAdmitted(t, l, "kai", 99)
	var others sync.WaitGroup
	var stop atomic.Bool
	for range 3 {
		conn := otherClient(t, server, "SELECT")
		others.Go(func() {
			for !stop.Load() {
				_, err := conn.Exec(t.Context(), "SELECT pg_advisory_xact_lock(high), pg_sleep(0.06) FROM rollcap_logs")
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	defer others.Wait()
	defer stop.Store(true)
	server.Await("count(*) = 2 FROM pg_locks WHERE NOT granted")
	for room := 98; room > 90; room-- {
		expectAdmitted(t, l, "kai", room)
	}
}

func TestAFullLockTableFailsNoCall(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, server.URL, longTimeout.WithClock(time.Now)), 1)
	concurrently(300, func(i int) { reserve(t, l, fmt.Sprint(i)) }) // the pool connects while it can
	otherClient(t, server, `DO $$ BEGIN
		BEGIN
			PERFORM pg_advisory_lock(generate_series(1, 1000000));
		EXCEPTION WHEN out_of_memory THEN
			PERFORM pg_advisory_unlock(generate_series(1, 60));
		END;
	END $$`)
	spendOnOthers(t, l)
}

func TestTransactionsGrowWithTheLockTable(t *testing.T) {
	t.Parallel()
	for setting, most := range map[string]string{"64": "128", "100": "200", "1000": "256"} {
		t.Run(setting, func(t *testing.T) {
			server := startServer(t, "max_connections=100", "max_locks_per_transaction="+setting)
			l := hourly(t, open(t, server.URL, longTimeout), 1)
			// Callers gather while a transaction sleeps.
			server.SQL(`CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END';
				CREATE TRIGGER nap BEFORE INSERT ON rollcap_logs EXECUTE FUNCTION nap()`)
			var callers sync.WaitGroup
			for i := range 1500 {
				callers.Go(func() { reserve(t, l, fmt.Sprint(i)) })
			}
			callers.Wait()
			expectSQL(t, server, "SELECT max(count) FROM (SELECT count(*) FROM rollcap_logs GROUP BY xmin::text) batches", most)
		})
	}
}
