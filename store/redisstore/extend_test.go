//go:build unix

package redisstore_test

import (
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
	"github.com/rollcap/rollcap/store/redisstore"
)

func openHourly(t *testing.T, s *redisstore.Store) error {
	_, err := rollcap.Open(t.Context(), rollcap.Config{Name: "p", Rules: []rollcap.Rule{{Limit: 1000, Window: time.Hour}}, Store: s})
	return err
}

func TestALongerWindowExtendsEveryFormOfLog(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := open(t, server.URL, redisstore.Options{Timeout: time.Minute})
	l := faulttest.Open(t, s, "p", rollcap.Rule{Limit: 1000, Window: 10 * time.Minute})
	spend := func(l *rollcap.Limiter, key string) {
		_, err := l.Allow(t.Context(), key)
		testkit.Must(t, err)
	}
	reserve := func(key string) rollcap.Reservation {
		_, r, err := l.Reserve(t.Context(), key)
		testkit.Must(t, err)
		return r
	}
	spend(l, "plain")
	spend(l.WithCost(50), "weighted")
	reserve("reserved")
	for range 200 {
		spend(l, "long")
	}
	for range 128 {
		spend(l, "all sealed")
	}
	testkit.Must(t, reserve("all sealed").Refund(t.Context()))
	server.Do("set", s.Key("p", "", "damaged"), "text", "ex", 600)
	server.Do("rpush", s.Key("p", "", "list"), "text")

	testkit.Must(t, openHourly(t, s))
	for _, key := range []string{"plain", "weighted", "reserved", "long", "all sealed"} {
		if left := server.Client.PTTL(t.Context(), s.Key("p", "", key)).Val(); left < 50*time.Minute || left > time.Hour+time.Second {
			t.Errorf("the log %q expires in %v, want nearly an hour", key, left)
		}
	}
}

func TestALongerWindowIsNotOpenedUntilTheReplicasHaveIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	replica := server.StartReplica()
	s := open(t, server.URL, redisstore.Options{Timeout: 2 * time.Second})
	expect(t, faulttest.Open(t, s, "p", rollcap.Rule{Limit: 1, Window: 10 * time.Minute}), true, 0, "kai")

	replica.Signal(syscall.SIGSTOP)
	if err := openHourly(t, s); !errors.Is(err, rollcap.ErrUnavailable) {
		t.Errorf("got error %v beside a paused replica, want an outage", err)
	}
	replica.Signal(syscall.SIGCONT)
	testkit.Eventually(t, "the longer window", func() error { return openHourly(t, s) })
	if left := replica.Client.PTTL(t.Context(), s.Key("p", "", "kai")).Val(); left < 50*time.Minute {
		t.Errorf("on the replica the log expires in %v, want nearly an hour", left)
	}
}

func TestALongerWindowOpensOnADistantClusterWithManySlots(t *testing.T) {
	t.Parallel()
	var delay atomic.Int64
	cluster := redistest.StartCluster(t)
	client := wrappingScripts(t, cluster, func(_ redis.Cmder, send func() error) error {
		time.Sleep(time.Duration(delay.Load()))
		return send()
	})
	l := faulttest.Open(t, open(t, cluster.URL+"?cluster_slots=256", patient), "p", rollcap.Rule{Limit: 1, Window: 10 * time.Minute})
	for key := range 600 {
		expect(t, l, true, 0, fmt.Sprint(key))
	}
	s := keep(t)(redisstore.New(t.Context(), client, redisstore.Options{ClusterSlots: 256, Timeout: 2 * time.Second}))
	delay.Store(int64(35 * time.Millisecond)) // a primary's slots together take more than the timeout
	testkit.Must(t, openHourly(t, s))
}
