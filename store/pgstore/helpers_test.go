//go:build unix

package pgstore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/pgstore"
)

func TestMain(m *testing.M) {
	testkit.RunInParallel(8)
	slog.SetLogLoggerLevel(slog.LevelError) // each store would warn that fsync is off
	m.Run()
}

// longTimeout is for tests that are not about the deadline.
var longTimeout = pgstore.Options{Timeout: time.Minute}

// withoutPreparing ends a URL whose store calls the routines, as it does behind a pooler.
const withoutPreparing = "&default_query_exec_mode=exec"

// syncMessage ends each message of a transaction.
var syncMessage = []byte{'S', 0, 0, 0, 4}

// startServer runs the test in parallel, on a server that does not wait for the
// disk. Only a crash of the machine could tell. Its few buffers make it start sooner.
func startServer(t *testing.T, settings ...string) *pgtest.Server {
	t.Helper()
	t.Parallel()
	return pgtest.Start(t, append([]string{"fsync=off", "shared_buffers=8MB"}, settings...)...)
}

func open(t *testing.T, url string, options pgstore.Options) *pgstore.Store {
	t.Helper()
	s, err := pgstore.Open(t.Context(), url, options)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func newPool(t *testing.T, url string, adjust ...func(*pgxpool.Config)) *pgxpool.Pool {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	testkit.Must(t, err)
	for _, adjust := range adjust {
		adjust(config)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(t.Context()), config)
	testkit.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func onPool(t *testing.T, pool *pgxpool.Pool, options pgstore.Options) *pgstore.Store {
	t.Helper()
	s, err := pgstore.New(t.Context(), pool, options)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func hourly(t *testing.T, s store.Store, limit int) *rollcap.Limiter {
	t.Helper()
	return faulttest.Open(t, s, "hourly", rollcap.Rule{Limit: limit, Window: time.Hour})
}

// expectAdmitted wants an admission that leaves this much room.
func expectAdmitted(t *testing.T, l *rollcap.Limiter, key string, remaining int) {
	t.Helper()
	d, err := l.Allow(t.Context(), key)
	if err != nil || !d.Allowed || d.Remaining != remaining {
		t.Fatalf("%s: got %+v, error %v, want an admission with room for %d", key, d, err, remaining)
	}
}

// expectRefused wants a refusal, and returns its wait.
func expectRefused(t *testing.T, l *rollcap.Limiter, key string) time.Duration {
	t.Helper()
	d, err := l.Allow(t.Context(), key)
	if err != nil || d.Allowed {
		t.Fatalf("%s: got %+v, error %v, want a refusal", key, d, err)
	}
	return d.RetryAfter
}

func reserve(t *testing.T, l *rollcap.Limiter, key string) rollcap.Reservation {
	t.Helper()
	var result rollcap.Result
	err := l.Do(t.Context(), rollcap.Request{Checks: []rollcap.Check{{Key: key, Cost: 1}}, Reserve: true}, &result)
	if err != nil || !result.Allowed {
		t.Errorf("%s: got %+v, error %v, want a reservation", key, result.Decision, err)
	}
	return result.Reservation
}

func expectSQL(t *testing.T, server *pgtest.Server, sql, want string) {
	t.Helper()
	if got := server.SQL(sql); got != want {
		t.Errorf("%s: got %s, want %s", sql, got, want)
	}
}

// A clock is a time that a test sets.
type clock struct{ micros atomic.Int64 }

func newClock(start time.Time) *clock {
	c := new(clock)
	c.micros.Store(start.UnixMicro())
	return c
}

func (c *clock) now() time.Time       { return time.UnixMicro(c.micros.Load()) }
func (c *clock) add(by time.Duration) { c.micros.Add(by.Microseconds()) }

// shortTimeout is for tests that wait for calls to time out.
var shortTimeout = pgstore.Options{Timeout: 2 * time.Second}

// directAndPooled runs a test on a server directly, and on one behind PgBouncer.
func directAndPooled(t *testing.T, test func(t *testing.T, server *pgtest.Server, url string), settings ...string) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) {
		server := startServer(t, settings...)
		test(t, server, server.URL)
	})
	t.Run("PgBouncer", func(t *testing.T) {
		server := startServer(t, settings...)
		test(t, server, server.Bouncer())
	})
}

func expectUnavailable(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, rollcap.ErrUnavailable) {
		t.Errorf("got error %v, want ErrUnavailable", err)
	}
}

// freezableClock returns a clock whose next reading, once armed, waits for thaw. The
// store reads it while it holds a call's locks.
func freezableClock(now func() time.Time) (clock func() time.Time, freeze func(call func()) (thaw func())) {
	var armed atomic.Bool
	frozen, thawed := make(chan struct{}), make(chan struct{})
	clock = func() time.Time {
		if armed.Swap(false) {
			close(frozen)
			<-thawed
		}
		return now()
	}
	return clock, func(call func()) func() {
		var caller sync.WaitGroup
		armed.Store(true)
		caller.Go(call)
		<-frozen
		return sync.OnceFunc(func() {
			close(thawed)
			caller.Wait()
		})
	}
}

const countRows = "SELECT (SELECT count(*) FROM rollcap_logs) || ' ' || (SELECT count(*) FROM rollcap_parts WHERE height >= 0)"

func sweepAll(t *testing.T, s *pgstore.Store, now time.Time) {
	t.Helper()
	for more := true; more; {
		var err error
		more, err = s.Sweep(t.Context(), now)
		testkit.Must(t, err)
	}
}

// concurrently makes n calls from many goroutines.
func concurrently(n int, call func(i int)) {
	var next atomic.Int64
	var callers sync.WaitGroup
	for range 128 {
		callers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				call(i)
			}
		})
	}
	callers.Wait()
}

// expectFault wants an error that no policy admits on, and that has no password.
func expectFault(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || errors.Is(err, rollcap.ErrUnavailable) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "horse") {
		t.Errorf("got error %v, want one that says %q and is not ErrUnavailable", err, want)
	}
}

func tryOpen(t *testing.T, url string, options pgstore.Options) error {
	s, err := pgstore.Open(t.Context(), url, options)
	if err == nil {
		s.Close()
	}
	return err
}

// otherClient runs statements on a connection that stays open.
func otherClient(t *testing.T, server *pgtest.Server, sql string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.URL)
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	_, err = conn.Exec(t.Context(), sql)
	testkit.Must(t, err)
	return conn
}

// spendOnOthers wants admissions on keys that nobody has locked. A stall outlasts its
// context, since the stores that it is used on wait for a minute.
func spendOnOthers(t *testing.T, l *rollcap.Limiter) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	var failed sync.Once
	concurrently(600, func(i int) {
		d, err := l.Allow(ctx, fmt.Sprint("other ", i))
		if err != nil || !d.Allowed {
			failed.Do(func() { t.Errorf("another key got %+v, error %v", d, err) })
		}
	})
}
