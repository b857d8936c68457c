//go:build unix

package remote_test

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store"
)

func TestALeaseIsRenewedBeforeItEnds(t *testing.T) {
	db := startDatabase(t)
	db.open(time.Hour)
	db.expect(leasedWindows, "60")
	db.SQL("UPDATE rollcap_leases SET expires = rollcap_now() + 300e6")
	db.Await("expires > rollcap_now() + 540e6 FROM rollcap_leases")
}

func TestOnlyOpenLedgersRestoreTheirLeases(t *testing.T) {
	db := startDatabase(t)
	s := db.newInstance()
	closed := faulttest.Open(t, s, "closed", rollcap.Rule{Limit: 1, Window: time.Minute})
	faulttest.Open(t, s, "open", rollcap.Rule{Limit: 1, Window: time.Hour})
	testkit.Must(t, closed.Close())
	db.expect(leasedWindows, "1 60") // a lease outlasts its ledger, for the sake of a restart

	db.SQL("DELETE FROM rollcap_leases")
	db.Await("count(*) > 0 FROM rollcap_leases")
	db.expect(leasedWindows, "60")
}

func TestALongerWindowWaitsForOtherInstancesToLearnOfIt(t *testing.T) {
	db := startDatabase(t)
	db.open(10 * time.Minute)
	s := db.newInstance()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second) // two readings of the leases
	defer cancel()
	_, err := s.Open(ctx, "p", []store.Rule{{Limit: 1, Window: time.Hour.Microseconds()}})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got error %v, want Open to wait until its context ends", err)
	}
}

func TestRetentionFollowsTheLongestLease(t *testing.T) {
	db := startDatabase(t)
	long := db.open(time.Hour)
	short := db.open(10 * time.Minute)
	admit(t, short, "while the long window is leased")
	db.expect(logLifetimes, "60")
	db.expect(notes, "60")

	testkit.Must(t, long.Close())
	db.SQL("DELETE FROM rollcap_leases WHERE span = 3600e6")
	db.await(notes, "10")
	// The retention falls just after the note does.
	testkit.Eventually(t, "a log with the short retention", func() error {
		db.SQL("DELETE FROM rollcap_logs")
		admit(t, short, "afterwards")
		got := db.SQL("SELECT " + logLifetimes)
		if got != "10" {
			return errors.New("it lasts for " + got + " minutes")
		}
		return nil
	})

	db.open(time.Hour)
	db.expect(logLifetimes, "60")
}

func TestAnInstanceThatIsCutOffKeepsMoreAndThenCatchesUp(t *testing.T) {
	db := startDatabase(t)
	l := db.open(10 * time.Minute)
	other, err := pgx.Connect(t.Context(), db.URL)
	testkit.Must(t, err)
	defer other.Close(t.Context())
	// Until this commits, the instance can judge calls but cannot read the leases.
	_, err = other.Exec(t.Context(), `BEGIN; LOCK rollcap_leases;
		INSERT INTO rollcap_leases SELECT rule, 3600e6, expires FROM rollcap_leases`)
	testkit.Must(t, err)
	time.Sleep(2 * time.Second)

	before := db.SQL("SELECT rollcap_now()")
	admit(t, l, "kai")
	db.expect("expires - "+before+" >= 602e6 FROM rollcap_logs", "t") // the window, and the time cut off
	_, err = other.Exec(t.Context(), "COMMIT")
	testkit.Must(t, err)
	db.await(logLifetimes, "60")
}

func TestRetentionDoesNotFallAsSoonAsALeaseIsLost(t *testing.T) {
	db := startDatabase(t)
	testkit.Must(t, db.open(time.Hour).Close())
	relay := testproc.NewRelay(t, db.Address)
	var readings, readingsAtNote atomic.Int64
	relay.LoseReplies(func(sent []byte) bool {
		if bytes.Contains(sent, []byte("FROM rollcap_leases")) {
			readings.Add(1)
		}
		if bytes.Contains(sent, []byte("INSERT INTO rollcap_parts")) {
			readingsAtNote.Store(readings.Load())
		}
		return false
	})
	watched := sharedtest.Server{URL: pgtest.URL(relay.Address)}.Open(t)
	faulttest.Open(t, withoutModes{watched}, "p", rollcap.Rule{Limit: 1, Window: 10 * time.Minute})

	before := readings.Load()
	db.SQL("DELETE FROM rollcap_leases WHERE span = 3600e6")
	db.await(notes, "10")
	if readingsAtNote.Load()-before < 2 {
		t.Error("the retention fell at the first reading that lacked the lease")
	}
}
