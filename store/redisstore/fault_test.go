//go:build unix

package redisstore_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/redisstore"
)

// hasty is for tests that wait for a deadline to pass.
var hasty = redisstore.Options{Timeout: 2 * time.Second}

// unhurried is for calls that wait for three quarters of the timeout, and must then be
// answered in the rest.
var unhurried = redisstore.Options{Timeout: 8 * time.Second}

func openForRace(t *testing.T, url string) store.Store { return open(t, url, patient) }

func TestRacer(t *testing.T) { faulttest.Racer(t, openForRace) }

func TestProcessesRace(t *testing.T) {
	t.Parallel()
	t.Run("Redis", func(t *testing.T) { faulttest.Race(t, redistest.Start(t).URL, openForRace) })
	t.Run("Valkey", func(t *testing.T) { faulttest.Race(t, redistest.Valkey.Start(t).URL, openForRace) })
	t.Run("Cluster", func(t *testing.T) { faulttest.Race(t, redistest.StartCluster(t).URL, openForRace) })
}

func TestRollingDeploy(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	faulttest.RollingDeploy(t, open(t, server.URL, patient), open(t, server.URL, patient))
}

// isBatch tells a batch from the store's other scripts, by its first key.
func isBatch(sent []byte) bool {
	return bytes.Contains(sent, []byte("eval")) && !bytes.Contains(sent, []byte("leases\r\n")) &&
		!bytes.Contains(sent, []byte("format\r\n")) && !bytes.Contains(sent, []byte("checkpoints\r\n"))
}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	for _, replicated := range []bool{false, true} { // a lone command, and a pipeline with WAIT
		t.Run(fmt.Sprint("replicated ", replicated), func(t *testing.T) {
			server := redistest.Start(t)
			if replicated {
				server.StartReplica()
			}
			relay := testproc.NewRelay(t, server.Address)
			client := redis.NewClient(&redis.Options{Addr: relay.Address, MaxRetries: 10, MinRetryBackoff: -1})
			defer client.Close()
			s := keep(t)(redisstore.New(t.Context(), client, patient))
			l := faulttest.Open(t, s, "p", hourly(3))
			expect(t, l, true, 2, "kai")

			var sent atomic.Int64
			relay.LoseReplies(func(data []byte) bool { return isBatch(data) && sent.Add(1) == 1 })
			_, err := l.Allow(t.Context(), "kai")
			expectError(t, err, rollcap.ErrUnavailable, "")
			expect(t, l, true, 0, "kai")

			sent.Store(0)
			expectError(t, l.Reset(t.Context(), "kai"), rollcap.ErrUnavailable, "")
			if sent.Load() != 1 {
				t.Errorf("the reset was sent %d times", sent.Load())
			}
			expect(t, l, true, 2, "kai")

			traffic := faulttest.StartTraffic(t, s)
			relay.LoseReplies(func(data []byte) bool { return isBatch(data) && sent.Add(1)%7 == 0 })
			traffic.AwaitAdmissions()
			traffic.AwaitFailures()
			relay.LoseReplies(nil)
			traffic.Verify()
		})
	}
}

func TestFrozenServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	// This client would wait for ever, and ignores contexts.
	client := redis.NewClient(&redis.Options{Addr: server.Address, ReadTimeout: -1})
	defer client.Close()
	own, given := open(t, server.URL, hasty), keep(t)(redisstore.New(t.Context(), client, hasty))
	l := faulttest.Open(t, given, "p", hourly(3))
	traffic := faulttest.StartTraffic(t, own)

	server.Signal(syscall.SIGSTOP)
	traffic.AwaitFailures()
	results := make(chan error)
	for _, call := range []func() error{
		func() error { _, err := l.Allow(t.Context(), "kai"); return err },
		func() error { return given.Ping(t.Context()) },
		func() error { _, err := given.Open(t.Context(), "q", []store.Rule{{Window: 1000}}); return err },
		func() error { _, err := redisstore.New(t.Context(), client, hasty); return err },
		func() error { _, err := redisstore.Open(t.Context(), server.URL, hasty); return err },
	} {
		go func() { results <- call() }()
	}
	for range 5 {
		expectError(t, <-results, rollcap.ErrUnavailable, "")
	}
	server.Signal(syscall.SIGCONT)
	traffic.Verify()
}

func TestFlushedScriptsAreInvisible(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	traffic := faulttest.StartTraffic(t, open(t, server.URL, patient))
	for range 3 {
		server.Do("script", "flush")
		traffic.AwaitAdmissions()
	}
	traffic.Verify()
	if traffic.Failures() != 0 || calls(server, "wait") != 0 {
		t.Errorf("%d calls failed, and %d waited for replicas that are not there", traffic.Failures(), calls(server, "wait"))
	}
}

func TestRestartWithASyncedLog(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "appendonly yes", "appendfsync always")
	traffic := faulttest.StartTraffic(t, open(t, server.URL, patient))
	server.Kill()
	traffic.AwaitFailures()
	server.Restart()
	traffic.Verify()
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	sentinel := primary.StartSentinel()
	expectRefusal(t, "redis://"+sentinel.Address, patient, rollcap.ErrInvalid, "is a Sentinel")
	expectRefusal(t, sentinel.URL+"x", patient, nil, "no primary of that name")
	traffic := faulttest.StartTraffic(t, open(t, sentinel.URL, patient))
	primary.Kill()
	sentinel.Do("sentinel", "set", "main", "down-after-milliseconds", 2000, "failover-timeout", 5000)
	traffic.AwaitFailures()
	traffic.Verify()
	if role := replica.Info("role"); role != "master" {
		t.Errorf("the replica is a %s", role)
	}
}

func TestFullServer(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		server := program.Start(t)
		s := open(t, server.URL, patient)
		one, two := hourly(1), hourly(2)
		one.Name, two.Name = "one", "two"
		l := failOpen(t, s, one, two)
		expect(t, l, true, 0, "kai", "g")
		_, reservation, err := l.Reserve(t.Context(), "ana", "h")
		testkit.Must(t, err)

		server.Do("config", "set", "maxmemory", "1")
		_, err = l.Allow(t.Context(), "bo", "g")
		expectError(t, err, rollcap.ErrMemoryCap, "maxmemory")
		expect(t, l, false, 0, "kai", "g")
		testkit.Must(t, errors.Join(reservation.Refund(t.Context()), l.Reset(t.Context(), "kai", "one"), open(t, server.URL, patient).Ping(t.Context())))

		server.Do("config", "set", "maxmemory", "0")
		expect(t, l, true, 0, "bo", "g")
		expect(t, l, true, 0, "kai", "h")
		expect(t, l, true, 0, "ana", "h")
	}
}
