//go:build unix

package redisstore_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/redisstore"
)

// A replicated is a store with the policy "p", on a primary with two replicas.
type replicated struct {
	server, replica *redistest.Server
	store           *redisstore.Store
	limiter         *rollcap.Limiter
	// beforeNextBatch is called, and cleared, when a batch for the key "kai" is about to be
	// sent. The store has by then decided how to send it.
	beforeNextBatch atomic.Pointer[func(cmds []redis.Cmder)]
	// waits counts such batches that had a WAIT.
	waits atomic.Int64
}

func startReplicated(t *testing.T, options redisstore.Options) *replicated {
	r := &replicated{server: redistest.Start(t, "repl-diskless-sync no")}
	r.server.StartReplica()
	r.addReplica(t)
	log := open(t, r.server.URL, patient).Key("p", "", "kai")
	client := clientWithHook(t, r.server, sendHook{before: func(key string, cmds []redis.Cmder) {
		if key != log {
			return
		}
		if cmds[len(cmds)-1].Name() == "wait" {
			r.waits.Add(1)
		}
		before := r.beforeNextBatch.Swap(nil)
		if before != nil {
			(*before)(cmds)
		}
	}})
	r.store = keep(t)(redisstore.New(t.Context(), client, options))
	r.limiter = faulttest.Open(t, r.store, "p", hourly(2))
	return r
}

// addReplica returns once any inspection would find that every replica is working.
func (r *replicated) addReplica(t *testing.T) {
	r.replica = r.server.StartReplica()
	testkit.Eventually(t, "the replicas' offsets", func() error {
		info := r.server.Do("info", "replication")
		if strings.Contains(info, ",offset=0,") {
			return errors.New(info)
		}
		return nil
	})
}

// hangAtNextBatch freezes the last replica too late for the store's own checks to notice.
func (r *replicated) hangAtNextBatch() {
	hang := func([]redis.Cmder) { r.replica.Signal(syscall.SIGSTOP) }
	r.beforeNextBatch.Store(&hang)
}

func TestEveryWriteWaitsForEveryReplica(t *testing.T) {
	t.Parallel()
	for _, write := range []string{"allow", "reserve", "refund", "reset"} {
		t.Run(write, func(t *testing.T) {
			t.Parallel()
			r := startReplicated(t, hasty)
			_, reservation, err := r.limiter.Reserve(t.Context(), "kai")
			testkit.Must(t, err)
			r.hangAtNextBatch()
			switch write {
			case "allow":
				_, err = r.limiter.Allow(t.Context(), "kai")
			case "reserve":
				_, _, err = r.limiter.Reserve(t.Context(), "kai")
			case "refund":
				err = reservation.Refund(t.Context())
			case "reset":
				err = r.limiter.Reset(t.Context(), "kai")
			}
			expectError(t, err, rollcap.ErrUnavailable, "")
		})
	}
}

func TestCallsThatWriteNothingNeedNoReplica(t *testing.T) {
	t.Parallel()
	r := startReplicated(t, unhurried)
	expect(t, r.limiter.WithCost(2), true, 0, "kai")
	before := r.waits.Load()
	_, peekErr := r.limiter.Peek(t.Context(), "kai")
	_, listErr := r.limiter.Entries(t.Context(), "kai", "")
	testkit.Must(t, errors.Join(peekErr, listErr))
	if r.waits.Load() != before {
		t.Error("a read waited for the replicas")
	}
	r.hangAtNextBatch()
	expect(t, r.limiter, false, 0, "kai")
}

func TestFailedWaitAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	r := startReplicated(t, patient)
	expect(t, r.limiter, true, 1, "kai")
	spoil := func(cmds []redis.Cmder) { cmds[len(cmds)-1].Args()[1] = "many" }
	r.beforeNextBatch.Store(&spoil)
	_, err := r.limiter.Allow(t.Context(), "kai")
	expectError(t, err, nil, "not an integer")
}

func TestHungReplica(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*redistest.Server){
		"wakes": func(replica *redistest.Server) { replica.Signal(syscall.SIGCONT) },
		"dies":  func(replica *redistest.Server) { replica.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const cause = "1 of 2 Redis replicas"
			r := startReplicated(t, hasty)
			l, lenient := r.limiter, failOpen(t, r.store, hourly(2))
			expect(t, l.WithCost(2), true, 0, "full")

			r.replica.Signal(syscall.SIGSTOP)
			testkit.Eventually(t, "a short count", func() error {
				return mismatch(l.Reset(t.Context(), "bo"), rollcap.ErrUnavailable, cause)
			})
			for range 10 {
				expect(t, lenient, false, 0, "full")
				_, err := l.Allow(t.Context(), "kai")
				expectError(t, err, rollcap.ErrUnavailable, cause)
			}
			if n := r.waits.Load(); n != 0 {
				t.Errorf("%d calls waited for the replica", n)
			}
			expectError(t, l.Reset(t.Context(), "bo"), rollcap.ErrUnavailable, cause)
			// The calls that failed have charged nothing.
			hurried := open(t, r.server.URL+"?replica_wait=false", patient)
			expect(t, faulttest.Open(t, hurried, "p", hourly(2)), true, 1, "kai")

			end(r.replica)
			testkit.Eventually(t, "service", func() error { return l.Reset(t.Context(), "bo") })
			expect(t, l, true, 0, "kai")
			if r.waits.Load() == 0 {
				t.Error("admissions no longer wait for the replicas")
			}
		})
	}
}

func TestLaterReplicaIsAwaited(t *testing.T) {
	t.Parallel()
	r := startReplicated(t, hasty)
	r.addReplica(t)
	testkit.Eventually(t, "an inspection", func() error { return r.store.Ping(t.Context()) })
	r.hangAtNextBatch()
	_, err := r.limiter.Allow(t.Context(), "kai")
	expectError(t, err, rollcap.ErrUnavailable, "")
}

// attachLoadingReplica gives a new server a replica that never finishes loading.
func attachLoadingReplica(server *redistest.Server) {
	server.Do("mset", "a", 1, "b", 2)
	server.AttachReplica("key-load-delay 600000000")
}

func TestLoadingReplicaIsNotAwaited(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "repl-diskless-sync no")
	attachLoadingReplica(server)
	s := openWatched(t, server.URL)
	expect(t, faulttest.Open(t, s, "p", hourly(3)), true, 2, "kai")
	if line := server.Info("slave0"); !strings.Contains(line, "state=online,offset=0,") {
		t.Errorf("the replica is not loading: %s", line)
	}
	testkit.Eventually(t, "a warning", func() error {
		if !strings.Contains(s.log.String(), "acknowledged nothing") {
			return errors.New("there is none")
		}
		return nil
	})
}

// Until a primary has written something, WAIT counts even a replica that is loading.
func TestProbeThatWroteNothingProvesNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "repl-diskless-sync no", "repl-ping-replica-period 3600")
	testkit.Must(t, open(t, server.URL, patient).Close()) // the next store need not write a marker
	attachLoadingReplica(server)
	client := clientWithHook(t, server, sendHook{before: func(key string, cmds []redis.Cmder) {
		if strings.HasSuffix(key, "checkpoints") {
			cmds[0].Args()[1] = "return redis.error_reply('TRYAGAIN the slot is moving')"
		}
	}})
	s := keep(t)(redisstore.New(t.Context(), client, patient))
	expect(t, faulttest.Open(t, s, "p", hourly(3)), true, 2, "kai")
}

func TestIdlePrimarysReplicaIsAwaited(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		server := program.Start(t, "repl-diskless-sync no", "repl-ping-replica-period 3600")
		replica := server.AttachReplica()
		testkit.Eventually(t, "the first sync", func() error {
			if replica.Info("master_link_status") != "up" {
				return errors.New("the link is down")
			}
			return nil
		})
		l := faulttest.Open(t, open(t, server.URL, patient), "p", hourly(3))
		before := calls(server, "wait")
		expect(t, l, true, 2, "kai")
		if calls(server, "wait") == before {
			t.Errorf("%s: the first admission did not wait", program)
		}
	}
}

func TestPingTellsOfAPausedReplicaWithoutTraffic(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		server := program.Start(t)
		replica := server.StartReplica()
		s := open(t, server.URL, hasty)
		replica.Signal(syscall.SIGSTOP)
		expectError(t, s.Ping(t.Context()), rollcap.ErrUnavailable, "")
		testkit.Eventually(t, "the cause", func() error {
			return mismatch(s.Ping(t.Context()), rollcap.ErrUnavailable, "0 of 1 Redis replicas")
		})
		replica.Signal(syscall.SIGCONT)
		testkit.Eventually(t, "service", func() error { return s.Ping(t.Context()) })
		expect(t, faulttest.Open(t, s, "p", hourly(1)), true, 0, "kai")
	}
}

func TestReplicaListedWithoutAnOffsetIsAwaited(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	replica := server.StartReplica()
	s := keep(t)(redisstore.New(t.Context(), editingInfo(t, server, `online,offset=\d+`, "online,offset=0"), hasty))
	l := faulttest.Open(t, s, "p", hourly(1))
	replica.Signal(syscall.SIGSTOP)
	_, err := l.Allow(t.Context(), "kai")
	expectError(t, err, rollcap.ErrUnavailable, "")
}
