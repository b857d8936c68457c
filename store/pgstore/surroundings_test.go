//go:build unix

package pgstore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store/pgstore"
)

// exercise writes, changes and removes rows in every table that calls use.
func exercise(t *testing.T, s *pgstore.Store, key string) {
	t.Helper()
	l := hourly(t, s, 1000)
	first := reserve(t, l, key)
	concurrently(199, func(int) { reserve(t, l, key) })
	testkit.Must(t, first.Refund(t.Context()))
	expectRefused(t, l.WithCost(900), key)
	expectAdmitted(t, l, key, 800)
	testkit.Must(t, l.Reset(t.Context(), key))
	sweepAll(t, s, time.Now().Add(2*time.Hour))
}

// createFormat1 makes the tables as the first release did, and a role with no more
// than their grants. It returns the role's URL.
func createFormat1(t *testing.T, server *pgtest.Server) string {
	t.Helper()
	schema, err := os.ReadFile("testdata/format1/schema.sql")
	testkit.Must(t, err)
	server.SQL(string(schema) + `INSERT INTO rollcap_meta VALUES (1, 'none');
		REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		CREATE ROLE app LOGIN PASSWORD '` + pgtest.Password + `';
		GRANT SELECT ON rollcap_meta TO app;
		GRANT SELECT, INSERT, UPDATE, DELETE ON rollcap_logs, rollcap_parts, rollcap_leases TO app`)
	return strings.Replace(server.URL, pgtest.User, "app", 1)
}

func TestAPublicationOfAllTables(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]func(*testing.T, *pgtest.Server) string{
		"new tables": func(_ *testing.T, server *pgtest.Server) string { return server.URL },
		"format 1":   createFormat1,
	} {
		t.Run(name, func(t *testing.T) {
			server := startServer(t, "wal_level=logical")
			server.SQL("CREATE PUBLICATION everything FOR ALL TABLES")
			exercise(t, open(t, create(t, server), longTimeout), "kai")
			expectSQL(t, server, countRows, "0 0")
		})
	}
}

func TestTheTablesGrantsAreEnoughToPassALock(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, createFormat1(t, server), shortTimeout), 10)
	expectAdmitted(t, l, "kai", 9)
	for _, lock := range []string{"SELECT FROM rollcap_logs FOR UPDATE", "SELECT pg_advisory_xact_lock(high) FROM rollcap_logs"} {
		holder := otherClient(t, server, "BEGIN;"+lock)
		_, err := l.Allow(t.Context(), "kai")
		if !strings.Contains(fmt.Sprint(err), "another transaction has locked") {
			t.Errorf("%s: got error %v", lock, err)
		}
		holder.Close(t.Context())
	}
	expectAdmitted(t, l, "kai", 8)
}

func TestPgStatStatementsGetsFewEntries(t *testing.T) {
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		server.SQL("CREATE EXTENSION pg_stat_statements")
		s := open(t, url, longTimeout)
		exercise(t, s, "long")
		l := hourly(t, s, 2)
		for key := range 200 {
			expectAdmitted(t, l, fmt.Sprint(key), 1)
			expectAdmitted(t, l, fmt.Sprint(key), 0)
		}
		expectSQL(t, server, "SELECT count(*) BETWEEN 20 AND 100 FROM pg_stat_statements", "t")
	}, "shared_preload_libraries=pg_stat_statements")
}

func TestAMissingGrantIsNamedAtStart(t *testing.T) {
	server := startServer(t)
	url := createFormat1(t, server)
	for revoke, want := range map[string]string{
		"EXECUTE ON ROUTINE rollcap_put_parts":     "GRANT EXECUTE ON ROUTINE rollcap_put_parts TO app;",
		"EXECUTE ON ALL ROUTINES IN SCHEMA public": "GRANT EXECUTE ON ROUTINE rollcap_now, ",
		"USAGE ON LANGUAGE plpgsql":                "GRANT USAGE ON LANGUAGE plpgsql TO app;",
	} {
		server.SQL("REVOKE " + revoke + " FROM PUBLIC, app")
		err := tryOpen(t, url, longTimeout)
		expectFault(t, err, want)
		if t.Failed() {
			return
		}
		_, grants, _ := strings.Cut(err.Error(), "GRANT")
		server.SQL("GRANT" + grants)
		exercise(t, open(t, url, longTimeout), revoke)
	}
	server.SQL("DROP PROCEDURE rollcap_drop_logs")
	expectFault(t, tryOpen(t, url, longTimeout), "rollcap_drop_logs is missing")
}

func TestTheSettingsOfLibpq(t *testing.T) {
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		for _, settings := range []string{
			"keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5",
			"keepalives=0",
			"tcp_user_timeout=5000",
			"gssencmode=disable&sslcompression=0&load_balance_hosts=disable",
			"ssl_min_protocol_version=TLSv1.2",
			"client_encoding=auto",
			"hostaddr=127.0.0.1",
		} {
			if err := tryOpen(t, url+"&"+settings, longTimeout); err != nil {
				t.Errorf("%s: %v", settings, err)
			}
		}
		open(t, url+"&fallback_application_name=shop", longTimeout)
		server.Await("count(*) > 0 FROM pg_stat_activity WHERE application_name = 'shop'")
		expectFault(t, tryOpen(t, url+"&pgbouncer=true", longTimeout), "pgbouncer")
	})
}

// The context outlasts the wait for one host, but not that for the tables.
func TestAHangingServerIsAnOutageAtStart(t *testing.T) {
	directAndPooled(t, func(t *testing.T, server *pgtest.Server, url string) {
		testkit.Must(t, tryOpen(t, url, longTimeout))
		server.Freeze()
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
		defer cancel()
		_, err := pgstore.Open(ctx, url, pgstore.Options{})
		expectUnavailable(t, err)
		if ctx.Err() != nil {
			t.Error("Open waited for its context")
		}
	})
}

func TestAHangingHostIsPassedOver(t *testing.T) {
	server := startServer(t)
	silent := testproc.Listen(t).Addr().String()
	testkit.Must(t, tryOpen(t, pgtest.URL(silent+","+server.Address), pgstore.Options{}))
}

func TestAServerOfAnotherKindIsNotAnOutage(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	// The line feed ends what the web server takes for a request.
	err := tryOpen(t, pgtest.URL(web.Listener.Addr().String())+"&application_name=%0A", longTimeout)
	expectFault(t, err, "PostgreSQL")
}

func TestAFullDiskIsTheCap(t *testing.T) {
	server := startServer(t)
	l := hourly(t, open(t, server.URL, longTimeout), 1)
	server.SQL(`CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER fill BEFORE INSERT ON rollcap_logs EXECUTE FUNCTION fill()`)
	_, err := l.Allow(t.Context(), "kai")
	if !errors.Is(err, rollcap.ErrMemoryCap) || errors.Is(err, rollcap.ErrUnavailable) {
		t.Errorf("got error %v, want ErrMemoryCap alone", err)
	}
}

func TestFsyncOffIsLogged(t *testing.T) {
	var log testkit.Buffer
	options := longTimeout
	options.Logger = slog.New(slog.NewTextHandler(&log, nil))
	open(t, startServer(t, "fsync=on").URL, options)
	if log.String() != "" {
		t.Errorf("with fsync on, the log has %q", log.String())
	}
	open(t, pgtest.Start(t, "fsync=off").URL, options)
	if !strings.Contains(log.String(), "fsync off") {
		t.Errorf("with fsync off, the log has %q", log.String())
	}
}

func TestACommitThatNoStandbyConfirmedIsNoAdmission(t *testing.T) {
	server := startServer(t)
	l := faulttest.Open(t, open(t, server.URL, longTimeout), "p", rollcap.Rule{Limit: 1_000_000, Window: time.Hour})
	server.SQL("ALTER SYSTEM SET synchronous_standby_names = 'standby'")
	server.SQL("SELECT pg_reload_conf()")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		var err error
		for err == nil { // calls succeed until the setting applies
			_, err = l.Allow(ctx, "kai")
		}
		result <- err
	}()
	server.Await("bool_or(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	if err := <-result; !errors.Is(err, rollcap.ErrUnavailable) || !strings.Contains(err.Error(), "standby") {
		t.Errorf("got error %v, want ErrUnavailable for the standby", err)
	}
}
