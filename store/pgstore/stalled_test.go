//go:build unix

package pgstore_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/pgstore"
)

// A cutPoint returns how much of a write arrives before the network fails, or -1 if it does not fail.
type cutPoint func(data []byte) int

func beforeACommit(data []byte) int {
	if !bytes.HasSuffix(data, syncMessage) {
		return -1
	}
	return max(bytes.LastIndex(data, []byte("COMMIT\x00")), bytes.LastIndex(data, []byte("rollcap_commit\x00")))
}

func afterAskingForPages(data []byte) int {
	if !bytes.Contains(data, []byte("rollcap_get_pages(")) {
		return -1
	}
	return len(data)
}

// A cutConn acts as if the network failed at the first cut point that follows arming.
type cutConn struct {
	net.Conn
	at    cutPoint
	armed *atomic.Bool
	cut   atomic.Bool
}

func (c *cutConn) Write(data []byte) (int, error) {
	if c.cut.Load() {
		return len(data), nil
	}
	arrives := c.at(data)
	if arrives < 0 || !c.armed.Swap(false) {
		return c.Conn.Write(data)
	}
	c.cut.Store(true)
	_, err := c.Conn.Write(data[:arrives])
	return len(data), err
}

func (c *cutConn) Read(data []byte) (int, error) {
	if c.cut.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	return c.Conn.Read(data)
}

func (c *cutConn) Close() error {
	if c.cut.Load() {
		return c.SetDeadline(time.Now()) // the server hears nothing
	}
	return c.Conn.Close()
}

type poolOpener func(*testing.T, *pgxpool.Pool, pgstore.Options) *pgstore.Store

// openToCut returns a store whose network can be armed to fail. It does not sweep, so another
// instance must end its stalled transaction.
func openToCut(t *testing.T, url string, start poolOpener, at cutPoint) (s *pgstore.Store, armed *atomic.Bool) {
	t.Helper()
	armed = new(atomic.Bool)
	pool := newPool(t, url, func(config *pgxpool.Config) {
		config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			t.Cleanup(func() { conn.Close() })
			return &cutConn{Conn: conn, at: at, armed: armed}, nil
		}
	})
	return start(t, pool, shortTimeout.WithClock(time.Now)), armed
}

// stallACommit leaves the key "kai" with one admission of two, and locked.
func stallACommit(t *testing.T, url string, start poolOpener) {
	t.Helper()
	s, armed := openToCut(t, url, start, beforeACommit)
	l := hourly(t, s, 2)
	expectAdmitted(t, l, "kai", 1)
	armed.Store(true)
	_, err := l.Allow(t.Context(), "kai")
	expectUnavailable(t, err)
}

// afterAStall is for an instance that must outwait a stalled transaction.
var afterAStall = pgstore.Options{Timeout: 15 * time.Second}

func TestAClientCutOffInAMessageLosesItsLocks(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]poolOpener{"direct": ownPool, "routines": onPool} {
		t.Run(name, func(t *testing.T) {
			server := startServer(t)
			other := hourly(t, open(t, server.URL, afterAStall), 2)
			stallACommit(t, server.URL, start)
			expectAdmitted(t, other, "kai", 0)
		})
	}
}

func TestAClientCutOffInAReplyOfPagesLosesItsLocks(t *testing.T) {
	server := startServer(t)
	other := hourly(t, open(t, server.URL, afterAStall), 400)
	concurrently(400, func(int) { reserve(t, other, "kai") })
	// This reply does not fit in the sockets' buffers, like one with the pages of many logs.
	server.SQL(`CREATE OR REPLACE FUNCTION rollcap_get_pages(highs bigint[], lows bigint[], heights smallint[], ids bigint[])
		RETURNS SETOF text LANGUAGE sql AS 'SELECT repeat(''0'', 32000000)'`)
	s, armed := openToCut(t, server.URL, onPool, afterAskingForPages)
	armed.Store(true)
	_, err := hourly(t, s, 400).WithCost(200).Allow(t.Context(), "kai")
	expectUnavailable(t, err)
	expectRefused(t, other, "kai")
}

// loginThatSetsItsRole returns the URL of a login whose sessions start under another role.
func loginThatSetsItsRole(t *testing.T, server *pgtest.Server) string {
	t.Helper()
	url := createFormat1(t, server)
	server.SQL(`CREATE ROLE limits; GRANT ALL ON ALL TABLES IN SCHEMA public TO limits;
		GRANT limits TO app; ALTER ROLE app SET role = limits`)
	return url
}

func TestAStallIsEndedUnderALoginThatSetsItsRole(t *testing.T) {
	server := startServer(t)
	url := loginThatSetsItsRole(t, server)
	other := hourly(t, open(t, url, afterAStall), 2)
	stallACommit(t, url, onPool)
	expectAdmitted(t, other, "kai", 0)
}

func TestACommitIsCancelledUnderALoginThatSetsItsRole(t *testing.T) {
	server := startServer(t)
	url := loginThatSetsItsRole(t, server)
	loseStandby(t, server, hourly(t, open(t, url, shortTimeout), 1))
	server.Await("count(*) = 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
}

// Describing a statement starts a transaction, but the server goes on showing the last query.
func TestTheApplicationsUseOfASharedConnectionIsNotEnded(t *testing.T) {
	server := startServer(t)
	pool := newPool(t, server.URL+"&pool_max_conns=1")
	// The statement has a name, since the store's reading of its leases drops an unnamed one.
	testkit.Must(t, pool.AcquireFunc(t.Context(), func(conn *pgxpool.Conn) error {
		_, err := conn.Conn().Prepare(t.Context(), "own", "SELECT 1")
		return err
	}))
	l := hourly(t, onPool(t, pool, shortTimeout.WithClock(time.Now)), 2)
	expectAdmitted(t, l, "kai", 1)
	shared, err := pool.Acquire(t.Context())
	testkit.Must(t, err)
	defer shared.Release()
	conn := shared.Conn().PgConn()
	conn.Frontend().SendDescribe(&pgproto3.Describe{ObjectType: 'S', Name: "own"})
	testkit.Must(t, conn.Frontend().Flush())

	open(t, server.URL, longTimeout)
	server.Await(fmt.Sprintf("coalesce(min(state_change) < now() - interval '4.5s', true) FROM pg_stat_activity WHERE pid = %d", conn.PID()))
	expectSQL(t, server, fmt.Sprintf("SELECT count(xact_start) FROM pg_stat_activity WHERE pid = %d", conn.PID()), "1")
}

func TestARoleThatCannotEndStallsIsToldOnce(t *testing.T) {
	t.Parallel()
	for _, privilege := range []string{"EXECUTE ON FUNCTION pg_terminate_backend", "SELECT ON pg_stat_activity"} {
		t.Run(privilege, func(t *testing.T) {
			server := startServer(t, "fsync=on")
			url := createFormat1(t, server)
			server.SQL("REVOKE " + privilege + " FROM PUBLIC")
			var log testkit.Buffer
			options := longTimeout
			options.Logger = slog.New(slog.NewTextHandler(&log, nil))
			l := faulttest.Open(t, open(t, url, options), "p", rollcap.Rule{Limit: 1, Window: time.Millisecond})
			for range 3 { // sweeps go on
				expectAdmitted(t, l, "kai", 0)
				server.Await("count(*) = 0 FROM rollcap_logs")
			}
			if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), privilege) {
				t.Errorf("the log has %q, want one line that names the privilege", log.String())
			}
		})
	}
}

func TestAnInstanceWithAShortTimeoutEndsNoOthersTransaction(t *testing.T) {
	server := startServer(t)
	clock, freeze := freezableClock(time.Now)
	patient := hourly(t, open(t, server.URL, longTimeout.WithClock(clock)), 1)
	open(t, server.URL, pgstore.Options{Timeout: 200 * time.Millisecond})
	otherClient(t, server, "BEGIN; SELECT 'rollcap_logs'")
	thaw := freeze(func() { reserve(t, patient, "kai") })
	defer thaw()
	server.Await("count(*) = 2 FROM pg_stat_activity WHERE state = 'idle in transaction' AND state_change < now() - interval '2.5s'")
}
