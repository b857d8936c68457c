//go:build unix

package remote_test

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestMain(m *testing.M) {
	testkit.RunInParallel(32)
	slog.SetLogLoggerLevel(slog.LevelError) // each store would warn that fsync is off
	m.Run()
}

// A database is a PostgreSQL server, on which SQL can show and change what this
// package has stored.
type database struct {
	*pgtest.Server
	t *testing.T
}

// startDatabase runs the test in parallel.
func startDatabase(t *testing.T) database {
	t.Helper()
	t.Parallel()
	return database{pgtest.Start(t, "fsync=off"), t}
}

// withoutModes keeps a limiter on the store from leasing a rule for ids beside its own.
type withoutModes struct{ sharedtest.Store }

func (db database) newInstance() sharedtest.Store {
	db.t.Helper()
	return withoutModes{sharedtest.Server{URL: db.URL}.Open(db.t)}
}

// open returns a limiter for the policy "p", on an instance of its own.
func (db database) open(window time.Duration) *rollcap.Limiter {
	db.t.Helper()
	return faulttest.Open(db.t, db.newInstance(), "p", rollcap.Rule{Limit: 1, Window: window})
}

// runAndLeave has an instance admit key, and then ends it and its lease.
func (db database) runAndLeave(window time.Duration, key string) {
	db.t.Helper()
	l := db.open(window)
	admit(db.t, l, key)
	testkit.Must(db.t, l.Close())
	db.SQL("DELETE FROM rollcap_leases")
}

// These expressions list what is stored, in minutes and in rising order.
const (
	leasedWindows = "(SELECT string_agg((span / 60000000)::text, ' ' ORDER BY span) FROM rollcap_leases)"
	notes         = "(SELECT string_agg((split_part(encode(data, 'escape'), ' ', 1)::bigint / 60000000)::text, ' ' ORDER BY data) FROM rollcap_parts WHERE height = -1)"
	// logLifetimes is rounded up to ten minutes, so a slow test does not change it.
	logLifetimes = "(SELECT string_agg((ceil((expires - rollcap_now() - 1e6) / 600e6) * 10)::text, ' ' ORDER BY expires) FROM rollcap_logs)"
)

func (db database) expect(expression, want string) {
	db.t.Helper()
	got := db.SQL("SELECT " + expression)
	if got != want {
		db.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (db database) await(expression, want string) {
	db.t.Helper()
	db.Await(fmt.Sprintf("%s = '%s'", expression, want))
}

func admit(t *testing.T, l *rollcap.Limiter, key string) {
	t.Helper()
	d, err := l.Allow(t.Context(), key)
	if err != nil || !d.Allowed {
		t.Fatalf("%s got %+v, error %v, want an admission", key, d, err)
	}
}
