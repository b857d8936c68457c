//go:build unix

package redisstore_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/redisstore"
)

// A puppet is an instance whose round trips a test directs anew for each request.
type puppet struct {
	instance
	choose atomic.Pointer[func(address string) fate]
}

func (p *puppet) direct(choose func(address string) fate) { p.choose.Store(&choose) }

// A releaseRig has requests fail while they have holds in a moving slot. The logs of rules
// a and b lie in that slot, which goes from the first shard to the third. That of c lies on
// the second shard.
type releaseRig struct {
	t                       *testing.T
	cluster                 *redistest.Cluster
	owner, duplicate, judge puppet
	// skipped is how far the instances' clock is ahead.
	skipped  atomic.Int64
	kind     string
	requests int
	// heldBeforeMove has the slot begin to move only once the holds are taken.
	heldBeforeMove bool
}

func startReleaseRig(t *testing.T, kind string, heldBeforeMove bool) *releaseRig {
	g := &releaseRig{t: t, cluster: redistest.StartCluster(t, "cluster-node-timeout 600000"), kind: kind, heldBeforeMove: heldBeforeMove}
	clock := func() time.Time { return time.Now().Add(time.Duration(g.skipped.Load())) }
	for _, p := range []*puppet{&g.owner, &g.duplicate, &g.judge} {
		p.direct(sound)
		client := faultyClient(t, g.cluster, func(address string) fate { return (*p.choose.Load())(address) })
		options := redisstore.Options{Timeout: patient.Timeout, ClusterSlots: 3}
		p.instance = newInstance(t, keep(t)(redisstore.NewOnClock(t.Context(), client, options, clock, false)))
	}
	// This loads the script, so that later round trips can be counted.
	expect(t, g.owner.upFront, true, 0, spreadKeys(g.cluster, g.owner.store, "p", "first")...)
	g.owner.store.AwaitBackground()
	return g
}

// age makes the holds so old that a duplicate does not wait for them.
func (g *releaseRig) age() { g.skipped.Add(int64(patient.Timeout / 4)) }

// fail sends a new request that fails in rule c. Its release starts when the returned function
// is called, and has round trips for as long as goesOn says so.
func (g *releaseRig) fail() (r *retried, release func(goesOn func() bool)) {
	s, shards := g.owner.store, g.cluster.Shards
	g.requests++
	r = &retried{kind: g.kind, keys: keysOnShards(g.cluster, s, "p", fmt.Sprint("request ", g.requests), 0, 0, 1)}
	logOfB := s.Key("p", "b", r.keys[1])
	slot := slotOf(g.cluster, logOfB)
	if g.heldBeforeMove {
		shards[0].Do("cluster", "setslot", slot, "stable")
	} else {
		g.cluster.Migrate(slot, shards[0], shards[2])
	}

	resumed := make(chan func() bool, 1)
	awaitRelease := sync.OnceValue(func() func() bool { return <-resumed })
	var tripsForC, otherTrips atomic.Int64
	g.owner.direct(func(address string) fate {
		// If the slot is moving already, c is held and released before the slots are taken in turn.
		if address == shards[1].Address {
			if g.heldBeforeMove || tripsForC.Add(1) > 2 {
				return neverSent
			}
			return delivered
		}
		isRelease := g.heldBeforeMove && otherTrips.Add(1) > 1 || tripsForC.Load() > 2
		if isRelease && !awaitRelease()() {
			return neverSent
		}
		return delivered
	})
	s.StopPeeking()
	if err := r.send(g.t, g.owner.instance, g.kind); err == nil {
		g.t.Error("the request did not fail")
	}
	if g.heldBeforeMove {
		g.cluster.Migrate(slot, shards[0], shards[2]).MoveKey(logOfB)
	}
	g.age()
	return r, func(goesOn func() bool) {
		resumed <- goesOn
		s.AwaitBackground()
	}
}

// finish retries a request, and wants it charged once.
func (g *releaseRig) finish(r *retried) {
	g.age()
	testkit.Must(g.t, r.send(g.t, g.judge.instance, r.kind))
	g.judge.store.AwaitBackground()
	r.verify(g.t, g.judge.instance)
}

func (g *releaseRig) countsInA(r *retried) bool {
	d, err := g.judge.upFront.Peek(g.t.Context(), r.keys[0], "unused", "unused")
	return err == nil && !d.Allowed
}

// stopRelease lets a release have so many round trips, for each number until they are enough.
func (g *releaseRig) stopRelease() {
	for trips, left := int64(0), int64(-1); left < 0 && !g.t.Failed(); trips++ {
		r, release := g.fail()
		var made atomic.Int64
		release(func() bool { return made.Add(1) <= trips })
		left = trips - made.Load()
		g.finish(r)
	}
}

// A meeting is how a release and a duplicate of its request run into each other.
type meeting struct {
	// releaseStops has the release stop once it has taken the entry of rule a.
	releaseStops bool
	// releaseFirst has it run before the duplicate, and not at the duplicate's turning point.
	releaseFirst bool
	// duplicateDies has the duplicate stop at its turning point.
	duplicateDies bool
}

// meet plays a meeting with the turning point before each of the duplicate's round trips.
func (g *releaseRig) meet(m meeting) {
	for trips, left := int64(0), int64(-1); left < 0 && !g.t.Failed(); trips++ {
		r, release := g.fail()
		g.skipped.Add(int64(patient.Timeout)) // the holds are then no longer pending
		goesOn := func() bool { return !m.releaseStops || g.countsInA(r) }
		runRelease := sync.OnceFunc(func() { release(goesOn) })
		if m.releaseFirst {
			runRelease()
		}
		var made atomic.Int64
		g.duplicate.direct(func(string) fate {
			if made.Add(1) <= trips {
				return delivered
			}
			runRelease()
			if m.duplicateDies {
				return neverSent
			}
			return delivered
		})
		g.duplicate.store.StopPeeking()
		_ = r.send(g.t, g.duplicate.instance, r.kind)
		g.duplicate.store.AwaitBackground()
		runRelease()
		left = trips - made.Load()
		g.finish(r)
	}
}

func TestReleaseInAMovingSlot(t *testing.T) {
	t.Parallel()
	meetings := []meeting{
		{},
		{duplicateDies: true},
		{releaseStops: true},
		{releaseStops: true, releaseFirst: true, duplicateDies: true},
	}
	for _, kind := range []string{"reserve", "allow"}[:testkit.Size(1, 2)] {
		for _, heldBeforeMove := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, " held before the move ", heldBeforeMove), func(t *testing.T) {
				t.Parallel()
				g := startReleaseRig(t, kind, heldBeforeMove)
				g.stopRelease()
				for _, m := range meetings {
					t.Logf("meeting %+v", m)
					g.meet(m)
				}
			})
		}
	}
}

func TestRetryNeedsRoomForAMissingEntry(t *testing.T) {
	t.Parallel()
	g := startReleaseRig(t, "allow", true)
	r, release := g.fail()
	release(func() bool { return g.countsInA(r) })
	l := g.judge.upFront
	expect(t, l, true, 0, r.keys[0], "other", "other")
	g.judge.store.AwaitBackground()

	expect(t, l.WithID("1"), false, 0, r.keys...)
	testkit.Must(t, l.Reset(t.Context(), r.keys[0], "a"))
	g.finish(r)
}

// A request confirms its holds before it evicts a duplicate's. If that fails at home, it must
// not have confirmed another slot, whose entries would then pass for an earlier use of the id.
func TestEvictionFailsAtHome(t *testing.T) {
	t.Parallel()
	g := startReleaseRig(t, "reserve", false)
	home, last := g.cluster.Shards[0].Address, g.cluster.Shards[2].Address
	send := func(p *puppet, r *retried, isLost func(address string) bool) {
		p.direct(func(address string) fate {
			if isLost(address) {
				return neverSent
			}
			return delivered
		})
		p.store.StopPeeking()
		_ = r.send(t, p.instance, r.kind)
		p.store.AwaitBackground()
	}
	for lost, trips := int64(1), int64(1); lost <= trips+1 && !t.Failed(); lost++ {
		r := &retried{kind: g.kind, keys: spreadKeys(g.cluster, g.owner.store, "p", fmt.Sprint("request ", lost))}
		var toLast, toHome atomic.Int64
		send(&g.owner, r, func(address string) bool { return address != last || toLast.Add(1) > 1 })
		g.age()
		send(&g.duplicate, r, func(address string) bool { return address == home && toHome.Add(1) == lost })
		trips = toHome.Load()
		g.finish(r)
	}
}

// An id is sent again before each round trip of its refund, which then goes on or stops for
// good. The request must be admitted, and counted once.
func TestIDSentAgainDuringItsRefund(t *testing.T) {
	t.Parallel()
	for _, then := range []fate{delivered, neverSent} {
		g := startReleaseRig(t, "reserve", true)
		for trips, left := int64(0), int64(-1); left < 0 && !t.Failed(); trips++ {
			r := g.reserveAndMove(fmt.Sprint("request ", trips))
			var again rollcap.Decision
			sendAgain := sync.OnceFunc(func() {
				g.age()
				again = g.expectAdmission(r)
			})
			var made atomic.Int64
			g.owner.direct(func(string) fate {
				if made.Add(1) <= trips {
					return delivered
				}
				sendAgain()
				return then
			})
			_ = r.send(t, g.owner.instance, "refund")
			left = trips - made.Load()
			sendAgain()

			// The refund takes a repeat with it, and leaves a new request alone.
			testkit.Must(t, r.send(t, g.judge.instance, "refund"))
			r.expectUnits(t, g.judge.upFront, map[bool]int{true: 0, false: 1}[again.Repeated])
		}
	}
}

// reserveAndMove makes a reservation in one slot, and then moves one of its logs.
func (g *releaseRig) reserveAndMove(name string) *retried {
	p, shards := &g.judge, g.cluster.Shards
	r := &retried{kind: "reserve", keys: keysOnShards(g.cluster, p.store, "p", name, 0, 0, 0)}
	log := p.store.Key("p", "b", r.keys[1])
	slot := slotOf(g.cluster, log)
	shards[0].Do("cluster", "setslot", slot, "stable")
	testkit.Must(g.t, r.send(g.t, p.instance, r.kind))
	g.cluster.Migrate(slot, shards[0], shards[2]).MoveKey(log)
	return r
}

// expectAdmission has the duplicate send a reservation again, and wants one unit in each log.
func (g *releaseRig) expectAdmission(r *retried) rollcap.Decision {
	d, _, err := g.duplicate.upFront.WithID("1").Reserve(g.t.Context(), r.keys...)
	if err != nil || !d.Allowed {
		g.t.Errorf("%q got %+v, error %v, want an admission", r.keys, d, err)
	}
	g.duplicate.store.AwaitBackground()
	r.expectUnits(g.t, g.judge.upFront, 1)
	return d
}

// A refund reaches its shards at different times. An id that is sent again between those must
// end up counted in all its rules or in none.
func TestIDSentAgainBetweenTheShardsOfItsRefund(t *testing.T) {
	t.Parallel()
	g := startReleaseRig(t, "reserve", false)
	for _, slow := range g.cluster.Shards {
		r := &retried{kind: "reserve", keys: spreadKeys(g.cluster, g.owner.store, "p", slow.Address)}
		testkit.Must(t, r.send(t, g.judge.instance, r.kind))
		g.judge.store.AwaitBackground()

		var again rollcap.Decision
		sendAgain := sync.OnceFunc(func() {
			time.Sleep(200 * time.Millisecond) // for the refund to reach the other shards, if it is going to
			again, _, _ = g.duplicate.upFront.WithID("1").Reserve(t.Context(), r.keys...)
			g.duplicate.store.AwaitBackground()
		})
		g.owner.direct(func(address string) fate {
			if address == slow.Address {
				sendAgain()
			}
			return delivered
		})
		testkit.Must(t, r.send(t, g.owner.instance, "refund"))
		r.expectUnits(t, g.judge.upFront, map[bool]int{true: 0, false: 1}[again.Repeated || !again.Allowed])
	}
}

// A refund does not know which of its logs are shadows, and a shadow's slot is no home.
func TestRefundGoesHomeFirstPastAShadow(t *testing.T) {
	t.Parallel()
	g := startReleaseRig(t, "reserve", false)
	r := &retried{keys: spreadKeys(g.cluster, g.owner.store, "p", "kai")}
	reserve := func(p *puppet) (result rollcap.Result) {
		checks := []rollcap.Check{{Rule: "a", Key: r.keys[0], Cost: 1, Shadow: true}, {Rule: "b", Key: r.keys[1], Cost: 1}, {Rule: "c", Key: r.keys[2], Cost: 1}}
		if err := p.upFront.WithID("1").Do(t.Context(), rollcap.Request{Checks: checks, Reserve: true}, &result); err != nil {
			t.Error(err)
		}
		p.store.AwaitBackground()
		return result
	}
	reservation := marshal(t, reserve(&g.judge).Reservation)

	sendAgain := sync.OnceFunc(func() {
		time.Sleep(200 * time.Millisecond) // for the refund to reach the other shards, if it is going to
		if !reserve(&g.duplicate).Repeated {
			t.Error("the id is no repeat, although its home has not been refunded")
		}
	})
	g.owner.direct(func(address string) fate {
		if address == g.cluster.Shards[1].Address {
			sendAgain()
		}
		return delivered
	})
	testkit.Must(t, g.owner.upFront.Refund(t.Context(), reservation))
	r.expectUnits(t, g.judge.upFront, 0)
}
