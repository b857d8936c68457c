//go:build unix

package pgstore_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/pgstore"
	"github.com/rollcap/rollcap/store/storetest"
)

func TestConformance(t *testing.T) {
	url := startServer(t).URL
	conform(t, testkit.Quick(), func(t *testing.T, options pgstore.Options) *pgstore.Store { return open(t, url, options) })
}

// On the application's pool, the store calls its routines.
func TestConformanceOnAPool(t *testing.T) { conformOnPool(t, startServer(t).URL, testkit.Quick()) }

// The store sends the same messages as on a pool, so the quick suite is enough.
func TestConformanceThroughPgBouncer(t *testing.T) {
	testkit.Long(t)
	conformOnPool(t, startServer(t).Bouncer(), true)
}

func conformOnPool(t *testing.T, url string, quick bool) {
	pool := newPool(t, url)
	conform(t, quick, func(t *testing.T, options pgstore.Options) *pgstore.Store { return onPool(t, pool, options) })
}

func conform(t *testing.T, quick bool, open func(*testing.T, pgstore.Options) *pgstore.Store) {
	var stores atomic.Int64
	storetest.Run(t, storetest.Subject{Quick: quick, New: func(t *testing.T, clock func() time.Time) store.Store {
		return prefixed{open(t, longTimeout.WithClock(clock)), stores.Add(1)}
	}})
}

// A prefixed store puts its id before each policy's name. That makes it as good as
// empty, much sooner than new tables would. The store is embedded, because the suite
// skips the tests of any optional interface that it does not find.
type prefixed struct {
	*pgstore.Store
	id int64
}

func (a prefixed) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	return a.Store.Open(ctx, fmt.Sprint(a.id, " ", policy), rules)
}

func openRacer(t *testing.T, url string) store.Store { return open(t, url, longTimeout) }

func TestRacer(t *testing.T) { faulttest.Racer(t, openRacer) }

// The racers also create the tables, and every key, at the same time.
func TestProcessesAdmitExactlyTheLimit(t *testing.T) {
	server := startServer(t, "default_transaction_isolation=repeatable read")
	faulttest.Race(t, server.URL, openRacer)
	expectSQL(t, server, "SELECT deadlocks FROM pg_stat_database WHERE datname = 'postgres'", "0")
}

func TestProcessesAdmitExactlyTheLimitThroughPgBouncer(t *testing.T) {
	faulttest.Race(t, startServer(t, "default_transaction_isolation=serializable").Bouncer(), openRacer)
}

func TestRollingDeploy(t *testing.T) {
	url := startServer(t).URL
	faulttest.RollingDeploy(t, open(t, url, longTimeout), open(t, url, longTimeout))
}
