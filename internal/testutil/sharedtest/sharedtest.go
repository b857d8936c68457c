//go:build unix

// Package sharedtest runs one test on each kind of shared store, with real servers.
// Start at [Each].
package sharedtest

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/pgstore"
	"github.com/rollcap/rollcap/store/redisstore"
)

// A Server is an empty Redis, Redis Cluster or PostgreSQL.
type Server struct {
	URL string
	// Address is the HOST:PORT in URL.
	Address string
	// Stop ends the server, and Resume starts it on its data.
	Stop, Resume func()
	// EndLeases does what ten minutes without an instance would.
	EndLeases func()
	// Empty deletes every log and note.
	Empty func()
	// CountLogs returns how many logs are stored.
	CountLogs func() int
	// CountLogsAfter returns how many of those will not have expired after so long.
	CountLogsAfter func(time.Duration) int
	// Dump returns all that is stored, uncompressed.
	Dump func() string
}

// Each runs a test on each kind of server, in parallel.
func Each(t *testing.T, test func(t *testing.T, server Server)) {
	for name, start := range map[string]func(*testing.T) Server{"Redis": Redis, "Cluster": cluster, "PostgreSQL": Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// Redis starts one Redis server.
func Redis(t *testing.T) Server { return onRedis(redistest.Start(t)) }

func cluster(t *testing.T) Server { return onRedis(redistest.StartCluster(t).Shards...) }

func onRedis(shards ...*redistest.Server) Server {
	onEach := func(do func(*redistest.Server)) func() {
		return func() {
			for _, shard := range shards {
				do(shard)
			}
		}
	}
	logs := "rollcap:*" + strings.Repeat("?", 22) // no other name is so long
	const dropLeases = "#!lua flags=allow-cross-slot-keys\nfor _, key in ipairs(redis.call('KEYS', 'rollcap:*leases')) do redis.call('DEL', key) end return 1"
	return Server{
		URL: shards[0].URL, Address: shards[0].Address,
		Stop:      onEach(func(s *redistest.Server) { s.Kill() }),
		Resume:    onEach((*redistest.Server).Restart),
		EndLeases: onEach(func(s *redistest.Server) { s.Do("eval", dropLeases, 0) }),
		Empty:     onEach(func(s *redistest.Server) { s.Do("flushall") }),
		Dump: func() (dump string) {
			ctx := context.Background()
			for _, shard := range shards {
				for _, key := range shard.Client.Keys(ctx, "*").Val() { // each is a string or a hash
					dump += fmt.Sprintln(key, shard.Client.Get(ctx, key).Val(), shard.Client.HGetAll(ctx, key).Val())
				}
			}
			return dump
		},
		CountLogs: func() (n int) {
			for _, shard := range shards {
				n += len(shard.Client.Keys(context.Background(), logs).Val())
			}
			return n
		},
		CountLogsAfter: func(wait time.Duration) (n int) {
			ctx := context.Background()
			for _, shard := range shards {
				for _, key := range shard.Client.Keys(ctx, logs).Val() {
					if shard.Client.PTTL(ctx, key).Val() > wait {
						n++
					}
				}
			}
			return n
		},
	}
}

// Postgres starts a PostgreSQL server.
func Postgres(t *testing.T) Server {
	s := pgtest.Start(t)
	countLogs := func(condition string) int {
		n, err := strconv.Atoi(s.SQL("SELECT count(*) FROM rollcap_logs WHERE " + condition))
		testkit.Must(t, err)
		return n
	}
	return Server{
		URL: s.URL, Address: s.Address, Stop: s.Stop, Resume: s.Resume,
		EndLeases: func() { s.SQL("DELETE FROM rollcap_leases") },
		Empty:     func() { s.SQL("DELETE FROM rollcap_logs; DELETE FROM rollcap_parts") },
		Dump: func() string {
			return s.SQL(`SELECT string_agg(text, ' ') FROM (SELECT t::text FROM rollcap_meta t UNION ALL SELECT t::text FROM rollcap_leases t
				UNION ALL SELECT t::text || encode(data, 'escape') FROM rollcap_logs t UNION ALL SELECT t::text || encode(data, 'escape') FROM rollcap_parts t) rows (text)`)
		},
		CountLogs: func() int { return countLogs("true") },
		CountLogsAfter: func(wait time.Duration) int {
			return countLogs(fmt.Sprint("expires > rollcap_now() + ", wait.Microseconds()))
		},
	}
}

// A Store is an instance's connection to a server.
type Store interface {
	store.Store
	store.Notebook
	store.RecordKeeper
	io.Closer
}

// Open connects to the server, with a timeout that a busy machine does not reach.
func (s Server) Open(t *testing.T) (opened Store) {
	t.Helper()
	var err error
	if strings.HasPrefix(s.URL, "redis") {
		opened, err = redisstore.Open(t.Context(), s.URL, redisstore.Options{Timeout: timeout})
	} else {
		opened, err = pgstore.Open(t.Context(), s.URL, pgstore.Options{Timeout: timeout})
	}
	testkit.Must(t, err)
	t.Cleanup(func() { opened.Close() })
	return opened
}

const timeout = 20 * time.Second
