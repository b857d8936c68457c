//go:build unix

package pgstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store/pgstore"
)

// Under these settings, a crash loses ten seconds of other clients' commits.
func TestRestartsLoseNothing(t *testing.T) {
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		s := open(t, url, shortTimeout)
		traffic := faulttest.StartTraffic(t, s)
		for _, end := range []func(){server.Crash, server.Stop} {
			end()
			traffic.AwaitFailures()
			expectUnavailable(t, s.Ping(t.Context()))
			server.Resume()
			traffic.AwaitAdmissions()
		}
		traffic.Verify()
		testkit.Must(t, s.Ping(t.Context()))
	}, "synchronous_commit=off", "wal_writer_delay=10s")
}

func TestCallersLeaveAFrozenServer(t *testing.T) {
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		s := open(t, url, shortTimeout)
		lone := hourly(t, open(t, url, shortTimeout), 1)
		traffic := faulttest.StartTraffic(t, s)
		server.Freeze()
		// Nothing but the store's deadline can end this call.
		_, err := lone.Allow(context.WithoutCancel(t.Context()), "kai")
		expectUnavailable(t, err)
		traffic.AwaitFailures()
		server.Thaw()
		traffic.Verify()
	})
}

func TestConnectionsThatDiedUnusedFailNoCall(t *testing.T) {
	server := startServer(t)
	pool := newPool(t, server.URL, func(config *pgxpool.Config) {
		config.MaxConns, config.MinConns = 6, 6
		config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	})
	// Without sweeps or an open limiter, nothing else finds the dead connections.
	s := onPool(t, pool, longTimeout.WithClock(time.Now))
	server.Await("count(*) > 6 FROM pg_stat_activity WHERE backend_type = 'client backend'")
	server.Stop()
	server.Resume()
	testkit.Must(t, s.Ping(t.Context()))
}

func TestALostReplyCountsOnce(t *testing.T) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) { aLostReplyCountsOnce(t, "") })
	t.Run("routines", func(t *testing.T) { aLostReplyCountsOnce(t, withoutPreparing) })
}

func aLostReplyCountsOnce(t *testing.T, settings string) {
	relay := testproc.NewRelay(t, startServer(t).Address)
	s := open(t, pgtest.URL(relay.Address)+settings, longTimeout)
	l := hourly(t, s, 10)
	losing := func(function string, oneIn int64) {
		var seen atomic.Int64
		relay.LoseReplies(func(sent []byte) bool { return bytes.Contains(sent, []byte(function)) && seen.Add(1)%oneIn == 1 })
	}

	for _, write := range []string{"rollcap_add_logs", "rollcap_put_logs"} {
		losing(write, 1000)
		_, err := l.Allow(t.Context(), "kai")
		expectUnavailable(t, err)
	}
	expectAdmitted(t, l, "kai", 7)

	// Nothing has been written when the first reply is lost, so the call goes on. An id
	// gives it a second log, and so keeps it from being done in one message.
	losing("rollcap_lock", 1000)
	expectAdmitted(t, l.WithID("id"), "kai", 6)
	if relay.Lost() != 3 {
		t.Errorf("%d replies were lost, want 3", relay.Lost())
	}

	losing("rollcap_put_logs", 20)
	traffic := faulttest.StartTraffic(t, s)
	traffic.AwaitFailures()
	relay.LoseReplies(nil)
	traffic.Verify()
}

func TestAPromotedStandbyHasEveryAdmission(t *testing.T) {
	primary := startServer(t)
	standby := primary.Standby()
	primary.SQL("ALTER SYSTEM SET synchronous_standby_names = 'standby'")
	primary.SQL("SELECT pg_reload_conf()")
	primary.Await("count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
	url := pgtest.URL(primary.Address + "," + standby.Address)
	careful := open(t, url+"&target_session_attrs=read-write", longTimeout)
	// This one connects to whichever server answers, and must not trust a standby.
	careless := open(t, url, longTimeout)
	traffic := faulttest.StartTraffic(t, careful)

	primary.Crash()
	traffic.AwaitFailures()
	expectUnavailable(t, careless.Ping(t.Context()))
	_, err := pgstore.Open(t.Context(), standby.URL, longTimeout)
	expectUnavailable(t, err)
	standby.SQL("SELECT pg_promote()")
	traffic.Verify()
	testkit.Must(t, careless.Ping(t.Context()))
}

func TestCommitsThatWaitForALostStandbyDoNotPileUp(t *testing.T) {
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		l := hourly(t, open(t, url, shortTimeout), 1)
		server.SQL("ALTER SYSTEM SET synchronous_standby_names = 'standby'")
		server.SQL("SELECT pg_reload_conf()")
		for key := 0; ; key++ { // until the setting applies
			_, err := l.Allow(t.Context(), strconv.Itoa(key))
			if err != nil {
				expectUnavailable(t, err)
				break
			}
		}
		server.Await("count(*) = 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	})
}

// Whichever commits its lease later must see the other's.
func TestInstancesThatStartTogetherAgreeOnRetention(t *testing.T) {
	server := startServer(t)
	stores := []*pgstore.Store{open(t, server.URL, longTimeout), open(t, server.URL, longTimeout)}
	for try := range 40 {
		var limiters [2]*rollcap.Limiter
		var group sync.WaitGroup
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // a long one that waits is right
		for i, window := range []time.Duration{time.Second, time.Hour} {
			group.Go(func() {
				limiters[i], _ = rollcap.Open(ctx, rollcap.Config{Name: strconv.Itoa(try), Rules: []rollcap.Rule{{Limit: 1, Window: window}}, Store: stores[i]})
			})
		}
		group.Wait()
		cancel()
		if limiters[0] != nil && limiters[1] != nil {
			expectAdmitted(t, limiters[0], "kai", 0)
		}
	}
	if brief := server.SQL("SELECT count(*) FROM rollcap_logs WHERE expires < rollcap_now() + 60e6"); brief != "0" {
		t.Errorf("%s logs expire before the longer window", brief)
	}
}

func TestAFrozenClientLosesItsLocks(t *testing.T) {
	directAndPooled(t, func(t *testing.T, _ *pgtest.Server, url string) {
		clock, freeze := freezableClock(time.Now)
		frozen, other := hourly(t, open(t, url, shortTimeout.WithClock(clock)), 1), hourly(t, open(t, url, longTimeout), 1)
		thaw := freeze(func() {
			_, err := frozen.Allow(context.WithoutCancel(t.Context()), "kai")
			expectUnavailable(t, err)
		})
		defer thaw()
		expectAdmitted(t, other, "kai", 0)
		thaw()
		expectRefused(t, other, "kai")
	})
}

func TestTheClockIsReadOnceTheLockIsHeld(t *testing.T) {
	server := startServer(t)
	rule := rollcap.Rule{Limit: 1, Window: 200 * time.Millisecond}
	clock, freeze := freezableClock(time.Now)
	holder := faulttest.Open(t, open(t, server.URL, longTimeout.WithClock(clock)), "p", rule)
	// Any sweep would hide a time that was read too early.
	server.SQL("CREATE OR REPLACE FUNCTION rollcap_sweep(now bigint, step integer) RETURNS boolean LANGUAGE sql AS 'SELECT false'")
	s := open(t, server.URL, longTimeout)
	s.SetLockWait(time.Minute) // a second transaction would read the clock again
	waiter := faulttest.Open(t, s, "p", rule)
	thaw := freeze(func() { _, _ = holder.Peek(t.Context(), "kai") })
	defer thaw()

	var caller sync.WaitGroup
	caller.Go(func() {
		d, err := waiter.Allow(t.Context(), "kai")
		if err != nil || !d.Allowed {
			t.Errorf("got %+v, error %v, want an admission", d, err)
		}
	})
	server.Await("count(*) = 1 FROM pg_locks WHERE NOT granted")
	waiting := server.SQL("SELECT rollcap_now()")
	thaw()
	caller.Wait()
	expectSQL(t, server, fmt.Sprintf("SELECT expires - %d > %s FROM rollcap_logs", rule.Window.Microseconds(), waiting), "t")
}

// A cancel request is a connection of its own, whose second word is this code.
func TestNoCancelRequestGoesToAPooler(t *testing.T) {
	cancelCode := []byte{0x04, 0xd2, 0x16, 0x2e}
	server := startServer(t)
	bouncer, err := pgxpool.ParseConfig(server.Bouncer())
	testkit.Must(t, err)
	relay := testproc.NewRelay(t, testproc.Address(int(bouncer.ConnConfig.Port)))
	relay.LoseReplies(func(sent []byte) bool {
		if len(sent) > 8 && bytes.Equal(sent[4:8], cancelCode) {
			t.Error("a cancel request was sent")
		}
		return false
	})
	s := open(t, pgtest.URL(relay.Address), shortTimeout)
	l := hourly(t, s, 1)
	server.SQL(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); END';
		CREATE TRIGGER stall BEFORE INSERT ON rollcap_logs EXECUTE FUNCTION stall()`)
	_, err = l.Allow(context.WithoutCancel(t.Context()), "kai")
	expectUnavailable(t, err)
	testkit.Must(t, s.Close())
	testkit.Must(t, open(t, pgtest.URL(relay.Address), longTimeout).Ping(t.Context()))
}

// loseStandby has every commit wait for a standby that is not there. It returns the first
// key whose admission has failed for that, under an id that is the same as the key.
func loseStandby(t *testing.T, server *pgtest.Server, l *rollcap.Limiter) string {
	server.SQL("ALTER SYSTEM SET synchronous_standby_names = 'standby'")
	server.SQL("SELECT pg_reload_conf()")
	for i := 0; ; i++ { // until the setting applies
		key := strconv.Itoa(i)
		d, err := l.WithID(key).Allow(t.Context(), key)
		if err != nil || d.Degraded {
			return key
		}
	}
}

func TestARepeatWaitsForTheStandbyAsItsOriginalDid(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, server.URL, shortTimeout), 1)
	key := loseStandby(t, server, l)
	server.Await("count(*) = 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	// The primary alone has the entry, so a failover would forget an admission.
	_, err := l.WithID(key).Allow(t.Context(), key)
	expectUnavailable(t, err)
}

func TestAFallbackLastsWhileTheStandbyIsLost(t *testing.T) {
	server := startServer(t)
	fallback := rollcap.NewMemoryStore(1 << 20)
	defer fallback.Close()
	rules := []rollcap.Rule{{Limit: 1, Window: time.Hour}}
	l, err := rollcap.Open(t.Context(), rollcap.Config{Name: "p", Rules: rules, Store: open(t, server.URL, shortTimeout), Fallback: fallback})
	testkit.Must(t, err)
	defer l.Close()
	loseStandby(t, server, l)
	isBack := func() error {
		d, err := l.Peek(t.Context(), "kai") // the store itself can answer this
		if err == nil && d.Degraded {
			return errors.New("it is judged locally")
		}
		return err
	}
	for range 40 {
		time.Sleep(50 * time.Millisecond)
		if isBack() == nil {
			t.Fatal("calls went back to the store, where each admission waits out the timeout")
		}
	}
	server.SQL("ALTER SYSTEM RESET synchronous_standby_names")
	server.SQL("SELECT pg_reload_conf()")
	testkit.Eventually(t, "the store's answer", isBack)
}

// A server that logs a commit's duration reports a cancellation there, although it has committed.
func TestACancellationDuringACommitChargesOnce(t *testing.T) {
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		const limit = 1000
		l := hourly(t, open(t, url, longTimeout), limit)
		operator := otherClient(t, server, "SELECT")
		var cancelled atomic.Int64
		var group sync.WaitGroup
		defer group.Wait()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		group.Go(func() {
			for ctx.Err() == nil {
				tag, _ := operator.Exec(ctx, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity, pg_sleep(0.005)
					WHERE state = 'active' AND query LIKE '/* rollcap %' AND query_start < now() - interval '20ms'`)
				cancelled.Add(tag.RowsAffected())
			}
		})
		// On a direct connection, the calls after the first take one message.
		for room := limit - 1; cancelled.Load() < 10; room-- {
			expectAdmitted(t, l, "kai", room)
		}
	}, "fsync=on", "commit_delay=100000", "commit_siblings=0", "log_min_duration_statement=10")
}
