//go:build unix

package redisstore_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/redisstore"
	"github.com/rollcap/rollcap/store/storetest"
)

func conform(t *testing.T, client redis.UniversalClient, tinyRuns, quick bool, servers ...*redistest.Server) {
	storetest.Run(t, storetest.Subject{
		Sharded: len(servers) > 1,
		Quick:   quick,
		New: func(t *testing.T, clock func() time.Time) store.Store {
			for _, server := range servers {
				server.Do("flushall")
			}
			// However the clock jumps, no id outlives this, so no live request looks dead.
			options := redisstore.Options{Timeout: 2 * time.Hour}
			return keep(t)(redisstore.NewOnClock(t.Context(), client, options, clock, tinyRuns))
		},
	})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		program         redistest.Program
		tinyRuns, quick bool
	}{
		"Redis":      {redistest.Redis, false, testkit.Quick()},
		"Valkey":     {redistest.Valkey, false, true}, // TestBatchesAgainstAModel tries the script on it at length
		"deep trees": {redistest.Redis, true, testkit.Quick()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := c.program.Start(t)
			conform(t, server.Client, c.tinyRuns, c.quick, server)
		})
	}
	t.Run("Cluster", func(t *testing.T) {
		t.Parallel()
		cluster := redistest.StartCluster(t)
		conform(t, clusterClient(t, cluster), false, testkit.Quick(), cluster.Shards...)
	})
}
