//go:build unix

package redisstore_test

import (
	"fmt"
	"slices"
	"sync"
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
	"github.com/rollcap/rollcap/store/redisstore"
)

func banning(r rollcap.Rule) rollcap.Rule {
	r.Ban = &rollcap.Ban{Lengths: []time.Duration{2 * time.Hour, 24 * time.Hour}}
	return r
}

func chargingAfter(r rollcap.Rule) rollcap.Rule {
	r.ChargeAfter = true
	return r
}

// expectRefused spends once, and wants a refusal with or without a first ban.
func expectRefused(t *testing.T, l *rollcap.Limiter, banned bool, keys ...string) {
	t.Helper()
	d, err := l.Allow(t.Context(), keys...)
	if err != nil || d.Allowed || d.Banned != banned || banned && (d.RetryAfter <= time.Hour || d.RetryAfter > 2*time.Hour) {
		t.Errorf("got %+v, error %v, want a refusal with banned %v", d, err, banned)
	}
}

func expectUnits(t *testing.T, l *rollcap.Limiter, key, rule string, want int) {
	t.Helper()
	got, err := faulttest.Units(t, l, key, rule)
	if err != nil || got != want {
		t.Errorf("key %q has %d units in rule %q, error %v, want %d", key, got, rule, err, want)
	}
}

// logWrites counts the commands by which the servers have changed logs. A short log is
// written by SET alone, and the store's checks of a server use none of these.
func logWrites(servers ...*redistest.Server) (n int) {
	for _, server := range servers {
		n += calls(server, "set") + calls(server, "unlink") + calls(server, "pexpireat")
	}
	return n
}

func TestRefusalDuringABanWritesNothing(t *testing.T) {
	t.Parallel()
	server, cluster := redistest.Start(t), redistest.StartCluster(t)
	for url, servers := range map[string][]*redistest.Server{server.URL: {server}, cluster.URL: cluster.Shards} {
		s := open(t, url, patient)
		for _, rules := range [][]rollcap.Rule{{banning(userRule)}, {banning(userRule), gameRule}} {
			l := faulttest.Open(t, s, fmt.Sprint(len(rules)), rules...)
			keys := func(game int) []string { return []string{"kai", fmt.Sprint(game)}[:len(rules)] }
			expect(t, l, true, 0, keys(0)...)
			expectRefused(t, l, true, keys(1)...)
			s.AwaitBackground()
			before := logWrites(servers...)
			for i := range 10 {
				expectRefused(t, l, true, keys(i)...)
				expectRefused(t, l.WithID(fmt.Sprint(i)), true, keys(i)...)
			}
			if n := logWrites(servers...) - before; n != 0 || before == 0 {
				t.Errorf("%d servers, %d rules: %d writes before the ban, and %d during it", len(servers), len(rules), before, n)
			}
		}
	}
}

func TestIDsAndBansTakeNoFurtherRoundTrip(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, loggingCommands...)
	s := open(t, cluster.URL, patient)
	lone := faulttest.Open(t, s, "lone", banning(hourly(1))).WithID("1")
	pair, key := faulttest.Open(t, s, "p", banning(userRule), gameRule).WithID("1"), straddling(cluster, s, "p")
	var r rollcap.Reservation
	for _, c := range []struct {
		name        string
		scriptCalls int
		call        func() error
	}{
		{"a reservation", 1, func() (err error) { _, r, err = lone.Reserve(t.Context(), "kai"); return err }},
		{"its repeat", 1, func() error { _, _, err := lone.Reserve(t.Context(), "kai"); return err }},
		{"a ban's start", 1, func() error { _, err := lone.Allow(t.Context(), "kai"); return err }},
		{"a settle", 1, func() error { return r.Settle(t.Context(), 3) }},
		{"a refund", 1, func() error { return r.Refund(t.Context()) }},
		{"a reset", 1, func() error { return lone.Reset(t.Context(), "kai") }},
		{"a hold and a confirm in two slots", 4, func() error { _, err := pair.Allow(t.Context(), key, key); return err }},
		{"its repeat", 2, func() error { _, err := pair.Allow(t.Context(), key, key); return err }},
	} {
		before := scriptCalls(cluster)
		testkit.Must(t, c.call())
		s.AwaitBackground()
		if n := scriptCalls(cluster) - before; n != c.scriptCalls {
			t.Errorf("%s took %d script calls, want %d", c.name, n, c.scriptCalls)
		}
	}
}

func TestPendingHoldsStartNoBan(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, "cluster-node-timeout 600000")
	other, s := open(t, cluster.URL, patient), open(t, cluster.URL, unhurried)
	key := straddling(cluster, s, "p")
	testkit.Must(t, other.LeaveHold(t.Context(), "p", "user", key, time.Hour))
	lone, pair := faulttest.Open(t, s, "p", banning(userRule)), faulttest.Open(t, s, "p", banning(userRule), gameRule)
	expect(t, faulttest.Open(t, s, "p", gameRule), true, 0, "full")
	var group sync.WaitGroup
	group.Go(func() { expectRefused(t, lone, false, key) })
	group.Go(func() { expectRefused(t, pair, false, key, key) })
	group.Go(func() { expectRefused(t, pair, false, key, "full") }) // another rule makes this refusal final
	group.Wait()
}

func TestRuleInAnotherSlotThatNeverFitsStartsNoBan(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	s := open(t, cluster.URL, patient)
	key, closed := straddling(cluster, s, "p"), gameRule
	closed.Limit = 0
	lone := faulttest.Open(t, s, "p", banning(userRule))
	expect(t, lone, true, 0, key)
	expectRefused(t, faulttest.Open(t, s, "p", banning(userRule), closed), false, key, key)
	d, err := lone.Peek(t.Context(), key)
	if err != nil || d.Banned {
		t.Errorf("got %+v, error %v, want no ban", d, err)
	}
}

// A troubled is a policy whose keys are in every state, for a server that cannot record.
type troubled struct {
	l           *rollcap.Limiter
	reservation rollcap.Reservation
}

func prepareTroubled(t *testing.T, s *redisstore.Store) (tr troubled) {
	tr.l = faulttest.Open(t, s, "p", banning(userRule), chargingAfter(gameRule))
	expect(t, tr.l.WithID("1"), true, 0, "full", "g")
	expect(t, tr.l, true, 0, "banned", "g")
	expectRefused(t, tr.l, true, "banned", "g")
	_, reservation, err := tr.l.Reserve(t.Context(), "reserved", "g")
	testkit.Must(t, err)
	s.AwaitBackground()
	tr.reservation = reservation
	return tr
}

// verify wants refusals to stay refusals, and whatever would record to fail and change nothing.
func (tr troubled) verify(t *testing.T, kind error) {
	expectRefused(t, tr.l, true, "banned", "g")
	expectRefused(t, tr.l, false, "full", "g")
	_, err := tr.l.WithID("2").Allow(t.Context(), "new", "g")
	expectError(t, err, kind, "")
	_, err = tr.l.WithID("3").Charge(t.Context(), "new", "g")
	expectError(t, err, kind, "")
	expectError(t, tr.reservation.Settle(t.Context(), 5), kind, "")
	expectUnits(t, tr.l, "reserved", "user", 1)
	expectUnits(t, tr.l, "g", "game", 0)
}

// verifyRecovery wants the failed calls to have left no id behind.
func (tr troubled) verifyRecovery(t *testing.T) {
	testkit.Eventually(t, "the settle", func() error { return tr.reservation.Settle(t.Context(), 5, "user") })
	expectUnits(t, tr.l, "reserved", "user", 5)
	expect(t, tr.l.WithID("2"), true, 0, "new", "g")
	expectUnits(t, tr.l, "new", "user", 1)
	expect(t, tr.l.WithID("1"), true, 0, "full", "g")
	expectUnits(t, tr.l, "full", "user", 1)
	expectRefused(t, tr.l, true, "full", "g")
}

func TestModesOnAFullServer(t *testing.T) {
	t.Parallel()
	server, cluster := redistest.Start(t), redistest.StartCluster(t)
	for url, servers := range map[string][]*redistest.Server{server.URL: {server}, cluster.URL: cluster.Shards} {
		setCap := func(bytes int) {
			for _, server := range servers {
				server.Do("config", "set", "maxmemory", bytes)
			}
		}
		tr := prepareTroubled(t, open(t, url, patient))
		setCap(1)
		tr.verify(t, rollcap.ErrMemoryCap)
		d, err := tr.l.WithID("1").Allow(t.Context(), "full", "g")
		if err != nil || !d.Repeated {
			t.Errorf("got %+v, error %v, want a repeat", d, err)
		}
		setCap(0)
		tr.verifyRecovery(t)
	}
}

// hookBatches returns a store that calls and clears before when it is about to send a batch.
func hookBatches(t *testing.T, server *redistest.Server, before *atomic.Pointer[func()]) *redisstore.Store {
	client := clientWithHook(t, server, sendHook{before: func(key string, _ []redis.Cmder) {
		if !beginsBatch(key) {
			return
		}
		if f := before.Swap(nil); f != nil {
			(*f)()
		}
	}})
	return keep(t)(redisstore.New(t.Context(), client, unhurried))
}

func TestModesWhileAReplicaHangs(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	var before atomic.Pointer[func()]
	tr := prepareTroubled(t, hookBatches(t, primary, &before))
	expect(t, tr.l, true, 0, "late", "g")

	// This refusal starts a ban and waits for the replica, which is how the store finds out.
	before.Store(new(func() { replica.Signal(syscall.SIGSTOP) }))
	expectRefused(t, tr.l, true, "late", "g")
	tr.verify(t, rollcap.ErrUnavailable)
	_, err := tr.l.WithID("1").Allow(t.Context(), "full", "g")
	expectError(t, err, rollcap.ErrUnavailable, "")
	replica.Signal(syscall.SIGCONT)
	tr.verifyRecovery(t)
}

func TestRepeatOutlivesAFailover(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			primary := program.Start(t)
			replica := primary.StartReplica()
			var before atomic.Pointer[func()]
			l := faulttest.Open(t, hookBatches(t, primary, &before), "p", hourly(5)).WithID("1")
			careless := faulttest.Open(t, open(t, primary.URL+"?replica_wait=false", patient), "p", hourly(5)).WithID("1")

			// The original comes on another connection, and the replica does not get it.
			var original rollcap.Reservation
			var originalErr error
			before.Store(new(func() {
				replica.Signal(syscall.SIGSTOP)
				_, original, originalErr = careless.Reserve(t.Context(), "kai")
			}))
			_, _, err := l.Reserve(t.Context(), "kai")
			expectError(t, err, rollcap.ErrUnavailable, "replicas")
			testkit.Must(t, originalErr)

			replica.Signal(syscall.SIGCONT)
			testkit.Eventually(t, "the repeat", func() error { _, _, err := l.Reserve(t.Context(), "kai"); return err })
			primary.Kill()
			replica.Do("replicaof", "no", "one")
			promoted := faulttest.Open(t, open(t, replica.URL, patient), "p", hourly(5)).WithID("1")
			d, again, err := promoted.Reserve(t.Context(), "kai")
			if err != nil || !d.Repeated || d.Remaining != 4 || !slices.Equal(marshal(t, again), marshal(t, original)) {
				t.Errorf("got %+v, error %v, want a repeat with the same ticket", d, err)
			}
		})
	}
}

func marshal(t *testing.T, r rollcap.Reservation) []byte {
	data, err := r.MarshalBinary()
	if err != nil {
		t.Error(err)
	}
	return data
}

func TestRetryAfterALostReply(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	relay := testproc.NewRelay(t, server.Address)
	l := faulttest.Open(t, open(t, "redis://"+relay.Address, patient), "p", userRule, chargingAfter(gameRule)).WithID("1")
	expect(t, l, true, 0, "other", "other") // the server now has the script
	var r rollcap.Reservation
	for _, call := range []func() error{
		func() (err error) { _, r, err = l.Reserve(t.Context(), "kai", "g"); return err },
		func() error { return r.Settle(t.Context(), 3, "user") },
		func() error { _, err := l.WithCost(7).Charge(t.Context(), "kai", "g"); return err },
	} {
		relay.LoseReplies(isBatch)
		expectError(t, call(), rollcap.ErrUnavailable, "")
		relay.LoseReplies(nil)
		testkit.Eventually(t, "the retry", call)
	}
	expectUnits(t, l, "kai", "user", 3)
	expectUnits(t, l, "g", "game", 7)
}
