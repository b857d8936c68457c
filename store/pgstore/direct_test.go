//go:build unix

package pgstore_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/pgstore"
)

func ownPool(t *testing.T, pool *pgxpool.Pool, options pgstore.Options) *pgstore.Store {
	t.Helper()
	s, err := pgstore.OwnPool(t.Context(), pool, options)
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestOnlyADirectConnectionDoesWithoutTheRoutines(t *testing.T) {
	server := startServer(t)
	direct := open(t, server.URL, longTimeout)
	others := []*pgstore.Store{
		open(t, server.Bouncer(), longTimeout),
		open(t, server.Bouncer("pool_mode=session"), longTimeout),
		open(t, server.URL+withoutPreparing, longTimeout),
		onPool(t, newPool(t, server.URL), longTimeout),
	}
	server.SQL("DROP PROCEDURE rollcap_lock, rollcap_add_logs, rollcap_put_logs, rollcap_drop_logs")
	exercise(t, direct, "kai")
	for _, s := range others {
		expectFault(t, s.Ping(t.Context()), "rollcap_lock")
	}
}

func TestAPoolersConnectionsAreLeftAsTheyWere(t *testing.T) {
	url := startServer(t).Bouncer()
	exercise(t, open(t, url+"&pool_max_conns=1", longTimeout.WithClock(time.Now)), "kai")
	var left int
	err := newPool(t, url+withoutPreparing).QueryRow(t.Context(),
		"SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name ~ 'timeout|enable|plan|jit') + count(*) FROM pg_prepared_statements").Scan(&left)
	if left != 0 || err != nil {
		t.Errorf("%d settings and statements are left, error %v", left, err)
	}
}

func TestLosingItsStatementsFailsNoCall(t *testing.T) {
	pool := newPool(t, startServer(t).URL+"&pool_max_conns=1")
	l := hourly(t, ownPool(t, pool, longTimeout), 10)
	for room := 9; room > 5; room-- {
		expectAdmitted(t, l, "kai", room)
		_, err := pool.Exec(t.Context(), "DEALLOCATE ALL")
		testkit.Must(t, err)
	}
}

func TestPlansMadeOnEmptyTablesReadFewRows(t *testing.T) {
	server := startServer(t, "autovacuum=off")
	s := open(t, server.URL+"&pool_max_conns=1", longTimeout.WithClock(time.Now))
	server.SQL("VACUUM ANALYZE")
	l := hourly(t, s, 1000)
	use := func(key string) {
		exercise(t, s, key)
		concurrently(50, func(i int) {
			reserve(t, l, fmt.Sprint(key, i))
			reserve(t, l, fmt.Sprint(key, i))
			testkit.Must(t, l.Reset(t.Context(), fmt.Sprint(key, i)))
		})
	}
	use("before")
	server.SQL(`INSERT INTO rollcap_logs SELECT i, i, 9e18, 9e18, 0, 0, '' FROM generate_series(1, 20000) i;
		INSERT INTO rollcap_parts SELECT i, i, i, i, 9e18, 1, '' FROM generate_series(1, 20000) i`)
	use("after")
	testkit.Must(t, s.Close())
	server.Await("count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'")
	expectSQL(t, server, `SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + sum(idx_tup_read) BETWEEN 1 AND 19999
		FROM pg_stat_user_indexes`, "t")
}
