//go:build unix

package redisstore_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/redisstore"
)

// A watchedStore is a volatile store and its log.
type watchedStore struct {
	*redisstore.Store
	log *testkit.Buffer
}

func openWatched(t *testing.T, url string) watchedStore {
	log := new(testkit.Buffer)
	options := redisstore.Options{Timeout: patient.Timeout, Volatile: true, Logger: slog.New(slog.NewTextHandler(log, nil))}
	return watchedStore{open(t, url, options), log}
}

// expectLosses has the store look at its servers, and compares what it has found.
func (s watchedStore) expectLosses(t *testing.T, want int64, cause string) {
	t.Helper()
	testkit.Eventually(t, "the servers", func() error { return s.Ping(t.Context()) })
	testkit.Eventually(t, "the count", func() error { // another inspection may be reporting it
		if s.DataLosses() < want {
			return errors.New("no loss is counted")
		}
		return nil
	})
	if got := s.DataLosses(); got != want || !strings.Contains(s.log.String(), cause) {
		t.Fatalf("got %d losses and the log %q, want %d and %q", got, s.log, want, cause)
	}
}

func TestLossesAreReported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setting string
		// before precedes an admission, and lose follows it.
		before []any
		lose   func(*redistest.Server)
		cause  string
	}{
		"flush":             {"appendonly yes", []any{"ping"}, func(s *redistest.Server) { s.Do("flushall") }, "was flushed"},
		"restart":           {"appendonly no", []any{"ping"}, (*redistest.Server).Restart, "without its data"},
		"an older snapshot": {"appendonly no", []any{"save"}, (*redistest.Server).Restart, "older copy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The store may have written a checkpoint after the admission, or not yet.
			for _, idle := range []time.Duration{0, time.Second} {
				server := redistest.Start(t, c.setting)
				stores := []watchedStore{openWatched(t, server.URL), openWatched(t, server.URL)}
				server.Do(c.before...)
				for i, s := range stores {
					expect(t, faulttest.Open(t, s, "p", hourly(1)), true, 0, fmt.Sprint(i))
				}
				time.Sleep(idle)
				c.lose(server)
				for _, s := range append(stores, stores...) {
					s.expectLosses(t, 1, c.cause)
				}
			}
		})
	}
}

func TestEvictionIsReported(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "maxmemory-policy volatile-lru")
	s := openWatched(t, server.URL)
	expect(t, faulttest.Open(t, s, "p", hourly(1)), true, 0, "kai")
	server.Do("config", "set", "maxmemory", "1")
	server.Do("config", "set", "maxmemory", "0")
	testkit.Eventually(t, "the eviction", func() error {
		if s.DataLosses() == 0 || !strings.Contains(s.log.String(), "evicted") {
			return fmt.Errorf("the log has %q", s.log)
		}
		return nil
	})
}

func TestLossOfOneShardIsReported(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	s := openWatched(t, cluster.URL)
	cluster.Shards[2].Do("flushall")
	s.expectLosses(t, 1, cluster.Shards[2].Address)
}

func TestRestartThatKeepsEverythingIsNoLoss(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"appendonly yes", "appendonly no"} {
		server := redistest.Start(t, setting)
		s := openWatched(t, server.URL)
		l := faulttest.Open(t, s, "p", hourly(1))
		for _, reset := range []bool{true, false} {
			expect(t, l, true, 0, "kai")
			if reset {
				testkit.Must(t, l.Reset(t.Context(), "kai"))
			}
			_ = server.Client.Do(t.Context(), "shutdown", "save") // it ends without a reply
			server.Restart()
			s.expectLosses(t, 0, "")
		}
		expect(t, l, false, 0, "kai")
	}
}
