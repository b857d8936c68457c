package main

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/pgstore"
	"github.com/rollcap/rollcap/store/redisstore"
)

// A sharedLoad is a call with or without a feature. Those that come back to a few keys find
// them as a first call left them: full, or with the id.
type sharedLoad struct {
	feature
	returns bool
	allowed bool
}

var sharedLoads = []sharedLoad{
	{feature{name: "allowed"}, false, true},
	{feature{name: "allowed, a new id", id: true}, false, true},
	{feature{name: "allowed, a repeat", id: true}, true, true},
	{feature{name: "allowed, a ban rule", ban: true}, false, true},
	{feature{name: "refused"}, true, false},
	{feature{name: "refused during a ban", ban: true}, true, false},
}

// compareSharedFeatures measures what an id and a ban add to Allow on Redis and PostgreSQL.
// A lone caller's round trips are counted at a relay, which the timed calls do not pass.
func compareSharedFeatures() {
	printHeader("Store", "Call", "Round trips", "Decisions/s", "Server CPU µs each", "Time ÷ plain")
	for _, kind := range []struct {
		name  string
		start func(*testbed) (backend, *testproc.Relay, store.Store)
	}{{"Redis", relayedRedis}, {"PostgreSQL", relayedPostgres}} {
		if !selected(kind.name) {
			continue
		}
		s := newTestbed()
		direct, relay, relayed := kind.start(s)
		var workloads []workload
		for _, load := range sharedLoads {
			workloads = append(workloads, load.on(direct))
		}
		var plain throughput
		for i, r := range interleave(manyCallers, workloads...) {
			load := sharedLoads[i]
			path{name: load.name, allowed: load.allowed}.verify(kind.name, sample{allowed: r.allowed})
			if !load.id && !load.ban {
				plain = r
			}
			trips := roundTrips(relay, load.on(backend{store: relayed}))
			printRow(kind.name, load.name, fixed(trips, 0), fixed(r.perSecond, 0), fixed(r.cpuMicros, 1), fixed(plain.perSecond/r.perSecond, 2))
		}
		s.close()
	}
}

func relayedRedis(s *testbed) (backend, *testproc.Relay, store.Store) {
	servers := startRedis(s)
	relay := testproc.NewRelay(s, servers.shards[0].Address)
	relayed := must(redisstore.Open(ctx, "redis://"+relay.Address, redisstore.Options{Timeout: time.Minute}))
	s.Cleanup(func() { relayed.Close() })
	return servers.backend(s), relay, relayed
}

func relayedPostgres(s *testbed) (backend, *testproc.Relay, store.Store) {
	p := startPostgres(s)
	relay := testproc.NewRelay(s, p.server.Address)
	relayed := must(pgstore.Open(ctx, pgtest.URL(relay.Address), pgstore.Options{Timeout: time.Minute}))
	s.Cleanup(func() { relayed.Close() })
	return p.backend, relay, relayed
}

// sharedPolicies numbers the policies, so that none finds another's keys.
var sharedPolicies int

func (load sharedLoad) on(b backend) workload {
	rule, keys := roomyRule, spread{keys: loadKeys}.stream()
	if load.returns {
		rule, keys = fullRule, distinct(scaled(blockedKeys))
	}
	if load.ban {
		rule.Ban = &rollcap.Ban{Lengths: []time.Duration{time.Hour, 24 * time.Hour}}
	}
	sharedPolicies++
	l := b.open("features"+strconv.Itoa(sharedPolicies), rule)
	w := workload{load.name, func(_, n int) bool {
		var id string
		if load.id && load.returns {
			id = "the same"
		} else if load.id {
			id = strconv.Itoa(n)
		}
		return must(l.WithID(id).Allow(ctx, keys.at(n))).Allowed
	}, b.cpu}
	if load.returns {
		w.makeCalls(manyCallers, 2*keys.len()) // the second call on a key starts its ban
	}
	return w
}

// roundTrips returns the median of how often a lone call sends to the server. The median
// leaves out what the store sends in the background.
func roundTrips(relay *testproc.Relay, w workload) float64 {
	var sent atomic.Int64
	relay.LoseReplies(func([]byte) bool { sent.Add(1); return false })
	defer relay.LoseReplies(nil)
	trips := make([]int64, 101)
	for n := range trips {
		before := sent.Load()
		w.call(0, n)
		trips[n] = sent.Load() - before
	}
	return median(trips, func(n int64) float64 { return float64(n) })
}
