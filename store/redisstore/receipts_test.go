//go:build unix

package redisstore_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/redisstore"
)

// beginsBatch reports whether a script call's first key is a log, or the one that a call
// across slots declares.
var beginsBatch = regexp.MustCompile(`^rollcap:(\{\w+\})?([\w-]{22})?$`).MatchString

// A fate is what becomes of a round trip.
type fate int

const (
	delivered fate = iota
	replyLost
	neverSent
)

// A faultHook chooses the fate of each round trip that has a batch, from its server's address.
type faultHook struct {
	noHook
	address string
	choose  func(address string) fate
}

func (h faultHook) send(send func() error, cmds ...redis.Cmder) error {
	isBatch := func(cmd redis.Cmder) bool {
		return strings.HasPrefix(cmd.Name(), "eval") && beginsBatch(cmd.Args()[3].(string))
	}
	if !slices.ContainsFunc(cmds, isBatch) {
		return send()
	}
	switch h.choose(h.address) {
	case delivered:
		return send()
	case replyLost:
		_ = send()
	}
	for _, cmd := range cmds {
		cmd.SetErr(io.ErrUnexpectedEOF)
	}
	return io.ErrUnexpectedEOF
}

func (h faultHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return h.send(func() error { return next(ctx, cmd) }, cmd)
	}
}

func (h faultHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return h.send(func() error { return next(ctx, cmds) }, cmds...)
	}
}

// An instance has a store with a slot on each shard, and two policies of three rules.
type instance struct {
	store *redisstore.Store
	// upFront is for admissions, and afterwards for charges.
	upFront, afterwards *rollcap.Limiter
}

var threeRules = []string{"a", "b", "c"}

func faultyClient(t *testing.T, cluster *redistest.Cluster, choose func(address string) fate) *redis.ClusterClient {
	client := clusterClient(t, cluster)
	client.OnNewNode(func(node *redis.Client) { node.AddHook(faultHook{address: node.Options().Addr, choose: choose}) })
	return client
}

func startInstance(t *testing.T, cluster *redistest.Cluster, timeout time.Duration, choose func(address string) fate) instance {
	client := faultyClient(t, cluster, choose)
	return newInstance(t, keep(t)(redisstore.New(t.Context(), client, redisstore.Options{Timeout: timeout, ClusterSlots: 3})))
}

func newInstance(t *testing.T, s *redisstore.Store) instance {
	var upFront, afterwards []rollcap.Rule
	for _, name := range threeRules {
		// A second charge would be refused.
		rule := rollcap.Rule{Name: name, Limit: 1, Window: time.Hour}
		upFront, afterwards = append(upFront, rule), append(afterwards, chargingAfter(rule))
	}
	return instance{s, faulttest.Open(t, s, "p", upFront...), faulttest.Open(t, s, "q", afterwards...)}
}

func sound(string) fate { return delivered }

// A retried is one request, which any instance may send again.
type retried struct {
	kind string
	keys []string
	// reservation is the one to settle or refund, or the first that a reserve has returned.
	reservation atomic.Pointer[[]byte]
}

var retriedKinds = []string{"allow", "reserve", "charge", "settle", "refund"}

func (r *retried) prepare(t *testing.T, in instance) {
	if r.kind == "settle" || r.kind == "refund" {
		testkit.Eventually(t, "the reservation", func() error { return r.send(t, in, "reserve") })
		in.store.AwaitBackground()
	}
}

// send fails the test if the request is refused, or gets another ticket than before.
func (r *retried) send(t *testing.T, in instance, kind string) error {
	return r.sendUntil(t.Context(), t, in, kind)
}

func (r *retried) sendUntil(ctx context.Context, t *testing.T, in instance, kind string) (err error) {
	l, d := in.upFront.WithID("1"), rollcap.Decision{Allowed: true}
	var reservation rollcap.Reservation
	switch kind {
	case "allow":
		d, err = l.Allow(ctx, r.keys...)
	case "charge":
		d, err = in.afterwards.WithID("1").Charge(ctx, r.keys...)
	case "reserve":
		d, reservation, err = l.Reserve(ctx, r.keys...)
		data := marshal(t, reservation)
		if d.Allowed && !r.reservation.CompareAndSwap(nil, &data) && !slices.Equal(data, *r.reservation.Load()) {
			t.Errorf("the reservations of %q differ", r.keys)
		}
	case "settle":
		reservation, _ = l.UnmarshalReservation(*r.reservation.Load())
		err = reservation.Settle(ctx, 5)
	case "refund":
		err = l.Refund(ctx, *r.reservation.Load())
	}
	if err == nil && !d.Allowed {
		t.Errorf("%s of %q was refused", kind, r.keys)
	}
	return err
}

// retryInHaste gives up at ever later points of the request, often while a step is being sent.
func (r *retried) retryInHaste(t *testing.T, in instance) {
	for timeout := time.Millisecond; timeout < hasty.Timeout; timeout *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		err := r.sendUntil(ctx, t, in, r.kind)
		cancel()
		if err == nil {
			return
		}
	}
	r.retry(t, in)
}

func (r *retried) retry(t *testing.T, in instance) {
	var err error
	for began := time.Now(); time.Since(began) < patient.Timeout; {
		err = r.send(t, in, r.kind)
		if err == nil {
			return
		}
	}
	t.Errorf("%s of %q: %v", r.kind, r.keys, err)
}

func (r *retried) expectUnits(t *testing.T, l *rollcap.Limiter, want int) {
	t.Helper()
	for i, rule := range threeRules {
		expectUnits(t, l, r.keys[i], rule, want)
	}
}

// verify wants exactly one charge, which a reservation's one ticket takes back.
func (r *retried) verify(t *testing.T, in instance) {
	switch r.kind {
	case "allow":
		r.expectUnits(t, in.upFront, 1)
	case "charge":
		r.expectUnits(t, in.afterwards, 1)
	case "settle":
		r.expectUnits(t, in.upFront, 5)
	case "reserve":
		r.expectUnits(t, in.upFront, 1)
		if r.reservation.Load() != nil {
			testkit.Must(t, r.send(t, in, "refund"))
		}
		fallthrough
	case "refund":
		r.expectUnits(t, in.upFront, 0)
	}
}

// spreadKeys returns new keys whose logs lie on the first, second and third shard.
func spreadKeys(c *redistest.Cluster, s *redisstore.Store, policy, prefix string) []string {
	return keysOnShards(c, s, policy, prefix, 0, 1, 2)
}

// keysOnShards returns a new key for each rule, whose log lies on the shard given for it.
func keysOnShards(c *redistest.Cluster, s *redisstore.Store, policy, prefix string, shards ...int) (keys []string) {
	for n, rule := range threeRules {
		for i := 0; len(keys) == n; i++ {
			if key := fmt.Sprint(prefix, " ", i); slotOf(c, s.Key(policy, rule, key))*3/16384 == shards[n] {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// A death is the point at which a client stops for good: when it has had so many round
// trips. It never reaches one shard, if that is set.
type death struct {
	tripsLeft atomic.Int64
	unreached string
}

func TestClientDiesBetweenSlots(t *testing.T) {
	t.Parallel()
	for _, moving := range []bool{false, true} {
		t.Run(fmt.Sprint("moving ", moving), func(t *testing.T) {
			t.Parallel()
			cluster := redistest.StartCluster(t, "cluster-node-timeout 600000")
			var current atomic.Pointer[death]
			dying := startInstance(t, cluster, patient.Timeout, func(address string) fate {
				if d := current.Load(); address == d.unreached || d.tripsLeft.Add(-1) < 0 {
					return neverSent
				}
				return delivered
			})
			survivor := startInstance(t, cluster, 2*hasty.Timeout, sound)
			if moving {
				for i, key := range spreadKeys(cluster, dying.store, "p", "slot")[:2] {
					cluster.Migrate(slotOf(cluster, dying.store.Key("p", threeRules[i], key)), cluster.Shards[i], cluster.Shards[2])
				}
			}

			var all []*retried
			die := func(kind, unreached string, trips int64) (tripsLeft int64) {
				policy := map[bool]string{false: "p", true: "q"}[kind == "charge"]
				r := &retried{kind: kind, keys: spreadKeys(cluster, dying.store, policy, fmt.Sprint(kind, " ", trips, " ", unreached))}
				r.prepare(t, survivor)
				d := &death{unreached: unreached}
				d.tripsLeft.Store(trips)
				current.Store(d)
				dying.store.StopPeeking()
				_ = r.send(t, dying, kind)
				dying.store.AwaitBackground()
				all = append(all, r)
				return d.tripsLeft.Load()
			}
			for _, kind := range retriedKinds {
				for trips, left := int64(1), int64(-1); left < 0; trips++ {
					left = die(kind, "", trips)
				}
				for _, shard := range cluster.Shards {
					die(kind, shard.Address, 2)
				}
			}

			var group sync.WaitGroup
			for _, r := range all {
				group.Go(func() {
					if r.kind == "refund" {
						expectNoFreeAdmission(t, survivor, r)
					}
					r.retry(t, survivor)
					r.retry(t, survivor)
				})
			}
			group.Wait()
			for _, r := range all {
				r.verify(t, survivor)
			}
		})
	}
}

// expectNoFreeAdmission sends again a reservation whose refund may have failed midway. It may
// be refused, but if it is admitted, every rule must count it.
func expectNoFreeAdmission(t *testing.T, in instance, r *retried) {
	d, reservation, err := in.upFront.WithID("1").Reserve(t.Context(), r.keys...)
	if d.Allowed {
		r.expectUnits(t, in.upFront, 1)
		err = reservation.Refund(t.Context())
	}
	if err != nil {
		t.Error(err)
	}
}

func TestRacingRetriesAreChargedOnce(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			cluster := program.StartCluster(t, "cluster-node-timeout 600000")
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(1, 0))
			flaky := func(string) fate {
				mu.Lock()
				defer mu.Unlock()
				if n := random.IntN(40); n < 2 {
					return replyLost + fate(n)
				}
				return delivered
			}
			instances := []instance{startInstance(t, cluster, hasty.Timeout, flaky), startInstance(t, cluster, hasty.Timeout, flaky)}
			judge := startInstance(t, cluster, patient.Timeout, sound)

			round := 0
			race := func(meanwhile func()) {
				all := make([]*retried, testkit.Size(100, 250))
				for i := range all {
					kind := retriedKinds[i%4]
					key := fmt.Sprint(kind, " ", round, " ", i)
					all[i] = &retried{kind: kind, keys: []string{key, key, key}}
					all[i].prepare(t, judge)
				}
				var group sync.WaitGroup
				for some := range slices.Chunk(all, len(all)/50) {
					for _, in := range instances {
						group.Go(func() {
							for _, r := range some {
								r.retryInHaste(t, in)
							}
						})
					}
				}
				meanwhile()
				group.Wait()
				for _, in := range instances {
					in.store.AwaitBackground()
				}
				for _, r := range all {
					r.verify(t, judge)
				}
				round++
			}
			race(func() {})
			slot := slotOf(cluster, judge.store.Key("p", "a", keyOn(cluster, judge.store, "a", 0)))
			migration := cluster.Migrate(slot, cluster.Shards[0], cluster.Shards[1])
			race(func() { migration.Move(50) })
			race(migration.Finish)
		})
	}
}

func TestBansWhileASlotMoves(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	s := open(t, cluster.URL+"?cluster_slots=1", patient)
	l := faulttest.Open(t, s, "p", banning(hourly(1)))
	expect(t, l.WithID("1"), true, 0, "kai")
	migration := cluster.Migrate(slotOf(cluster, s.Key("p", "", "kai")), cluster.Shards[0], cluster.Shards[1])
	for range 2 {
		var group sync.WaitGroup
		for i := range 8 {
			group.Go(func() { expectRefused(t, l.WithID(strings.Repeat("x", i)), true, "kai") })
		}
		group.Wait()
		expect(t, l.WithID("1"), true, 0, "kai")
		testkit.Must(t, l.Reset(t.Context(), "kai"))
		expect(t, l, true, 0, "kai")
		s.AwaitBackground()
		migration.Move(1)
	}
	expectRefused(t, l, true, "kai")
	migration.Finish()
	expectRefused(t, l, true, "kai")
}

// A receipt in a moving slot may expire just after a duplicate has taken its entry over.
func TestReceiptGoesWhileItIsAdopted(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, "cluster-node-timeout 600000")
	source, target := cluster.Shards[0], cluster.Shards[1]
	s := open(t, cluster.URL+"?cluster_slots=1", patient)
	l, log := faulttest.Open(t, s, "p", hourly(5)), s.Key("p", "", "kai")
	expect(t, l, true, 4, "kai")
	cluster.Migrate(slotOf(cluster, log), source, target) // the log stays, and receipts go to the target

	// allow sends the request. Once that has changed the log, then decides each round trip.
	allow := func(then func() fate) {
		before, client := source.Do("get", log), clusterClient(t, cluster)
		client.OnNewNode(func(node *redis.Client) {
			node.AddHook(faultHook{choose: func(string) fate {
				if source.Client.Get(t.Context(), log).Val() == before {
					return delivered
				}
				return then()
			}})
		})
		own := keep(t)(redisstore.New(t.Context(), client, redisstore.Options{Timeout: 4 * hasty.Timeout, ClusterSlots: 1}))
		expect(t, faulttest.Open(t, own, "p", hourly(5)).WithID("1"), true, 3, "kai")
		own.AwaitBackground()
	}
	allow(func() fate { return neverSent })
	allow(sync.OnceValue(func() fate {
		pipe := target.Client.Pipeline()
		for _, key := range target.Client.Keys(t.Context(), "*").Val() {
			if beginsBatch(key) {
				pipe.Do(t.Context(), "asking")
				pipe.Del(t.Context(), key)
			}
		}
		sent, err := pipe.Exec(t.Context())
		if err != nil || len(sent) != 2 {
			t.Errorf("deleting the receipt: %v, error %v", sent, err)
		}
		return delivered
	}))
	expectUnits(t, l, "kai", "", 2)
}
