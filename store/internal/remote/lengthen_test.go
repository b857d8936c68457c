//go:build unix

package remote_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store"
)

// shortWindow leaves time to open a longer one while its entries are live.
const shortWindow = 7 * time.Second

// fill admits a request on each key.
func fill(t *testing.T, l *rollcap.Limiter, keys int) {
	t.Helper()
	var callers sync.WaitGroup
	for key := range keys {
		callers.Go(func() {
			d, err := l.Allow(t.Context(), fmt.Sprint(key))
			if err != nil || !d.Allowed {
				t.Errorf("key %d got %+v, error %v, want an admission", key, d, err)
			}
		})
	}
	callers.Wait()
}

// expectBlocked checks that each key has most of an hour to wait.
func expectBlocked(t *testing.T, l *rollcap.Limiter, keys int) {
	t.Helper()
	var callers sync.WaitGroup
	var report sync.Once
	for key := range keys {
		callers.Go(func() {
			d, err := l.Peek(t.Context(), fmt.Sprint(key))
			if err != nil || d.RetryAfter < 55*time.Minute {
				report.Do(func() { t.Errorf("key %d got %+v, error %v, want most of an hour to wait", key, d, err) })
			}
		})
	}
	callers.Wait()
}

func TestALongerWindowKeepsLogsThatNobodyTouches(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		const keys = 2200 // more than one step of an extension
		first := server.Open(t)
		fill(t, faulttest.Open(t, first, "p", rollcap.Rule{Limit: 1, Window: 10 * time.Minute}), keys)

		// No lease is left to tell the next instance of the shorter window.
		first.Close()
		server.EndLeases()
		long := faulttest.Open(t, server.Open(t), "p", rollcap.Rule{Limit: 1, Window: time.Hour})
		if n := server.CountLogsAfter(50 * time.Minute); n != keys {
			t.Errorf("%d of %d logs last for the longer window", n, keys)
		}
		expectBlocked(t, long, keys)
	})
}

func TestWindowsThatGrowTogetherKeepTheirLogs(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		const policies = 20 // in turn, they would outlast the short window
		s := server.Open(t)
		shorter := make([]*rollcap.Limiter, policies)
		for i := range shorter {
			shorter[i] = faulttest.Open(t, s, fmt.Sprint("p", i), rollcap.Rule{Limit: 1, Window: shortWindow})
		}
		for _, l := range shorter {
			fill(t, l, 1)
		}
		freed := time.Now().Add(shortWindow)
		longer := make([]*rollcap.Limiter, policies)
		var opening sync.WaitGroup
		for i := range longer {
			opening.Go(func() {
				longer[i] = faulttest.Open(t, s, fmt.Sprint("p", i), rollcap.Rule{Limit: 1, Window: time.Hour})
			})
		}
		opening.Wait()
		time.Sleep(time.Until(freed) + 2500*time.Millisecond) // PostgreSQL sweeps every second
		for _, l := range longer {
			expectBlocked(t, l, 1)
		}
	})
}

func TestALongerWindowLeavesOtherRulesLogsToExpire(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		s := server.Open(t)
		fill(t, faulttest.Open(t, s, "edited", rollcap.Rule{Limit: 1, Window: time.Minute}), 1)
		fill(t, faulttest.Open(t, s, "brief", rollcap.Rule{Limit: 1, Window: shortWindow}), 100)
		faulttest.Open(t, s, "edited", rollcap.Rule{Limit: 1, Window: time.Hour})
		testkit.Eventually(t, "the brief logs to expire", func() error {
			if n := server.CountLogs(); n != 1 {
				return fmt.Errorf("%d logs, want 1", n)
			}
			return nil
		})
	})
}

func TestAnInstanceThatMissedALongerWindowExtendsWhatItWrote(t *testing.T) {
	t.Parallel()
	server := sharedtest.Redis(t)
	relay := testproc.NewRelay(t, server.Address)
	cutOff := sharedtest.Server{URL: "redis://" + relay.Address}
	short := faulttest.Open(t, cutOff.Open(t), "p", rollcap.Rule{Limit: 1, Window: 10 * time.Minute})

	relay.LoseReplies(func(sent []byte) bool { return bytes.Contains(sent, []byte("rollcap:leases")) })
	long := faulttest.Open(t, server.Open(t), "p", rollcap.Rule{Limit: 1, Window: time.Hour})
	time.Sleep(time.Second)
	fill(t, short, 1)
	relay.LoseReplies(nil)
	testkit.Eventually(t, "the extension", func() error {
		if server.CountLogsAfter(50*time.Minute) != 1 {
			return errors.New("the log does not last for the longer window")
		}
		return nil
	})
	expectBlocked(t, long, 1)
}

func TestOnlyAWindowBeyondTheNoteExtendsTheLogs(t *testing.T) {
	db := startDatabase(t)
	db.runAndLeave(10*time.Minute, "first")
	db.expect(notes, "10")
	db.runAndLeave(time.Hour, "second")
	db.expect(notes, "60")
	db.expect(logLifetimes, "60 60")

	// An extension would undo this.
	db.SQL("UPDATE rollcap_logs SET expires = rollcap_now() + 1200e6")
	db.open(time.Hour)
	db.expect(logLifetimes, "20 20")
}

func TestALostNoteComesBackAsTheShortestLease(t *testing.T) {
	db := startDatabase(t)
	short := db.open(10 * time.Minute)
	admit(t, short, "kai")
	testkit.Must(t, short.Close())
	db.SQL("DELETE FROM rollcap_parts")
	db.open(time.Hour)
	db.expect(logLifetimes, "60")
}

func TestAnExtensionThatFailsIsTriedAtTheNextOpen(t *testing.T) {
	db := startDatabase(t)
	db.runAndLeave(10*time.Minute, "kai")
	db.SQL(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER fail BEFORE UPDATE ON rollcap_logs EXECUTE FUNCTION fail()`)
	_, err := db.newInstance().Open(t.Context(), "p", []store.Rule{{Limit: 1, Window: time.Hour.Microseconds()}})
	if !errors.Is(err, store.ErrMemoryCap) {
		t.Errorf("got error %v, want that of the extension", err)
	}
	db.expect(notes, "10")

	db.SQL("DROP TRIGGER fail ON rollcap_logs")
	db.open(time.Hour)
	db.expect(logLifetimes, "60")
}

// A refusal would count such a log, and the sweeper would then cut its wait short.
func TestALongerWindowFindsNoLogThatExpiredWhileNobodySwept(t *testing.T) {
	db := startDatabase(t)
	first := db.newInstance()
	admit(t, faulttest.Open(t, first, "p", rollcap.Rule{Limit: 1, Window: time.Second}), "kai")
	first.Close()
	db.SQL("DELETE FROM rollcap_leases")
	time.Sleep(4500 * time.Millisecond) // beyond the window and a late sweep
	admit(t, db.open(time.Hour), "kai")
}
