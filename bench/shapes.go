package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/keys"
)

// A shape is rules, and a stream of keys for each.
type shape struct {
	name  string
	rules []rollcap.Rule
	keys  []stream
	// folded has each key go through keys.Email, as no peer's does.
	folded bool
	// prefilled has each key spend once beforehand.
	prefilled bool
	// outcome is what nearly all calls get, or nil if that depends on their speed.
	outcome *path
}

const (
	usualShape = "usual: 100k keys, limit 1,000"
	// shapeCalls is how many calls a limiter in memory gets in each round.
	shapeCalls = 1_000_000
)

var admitted = path{name: "allowed", allowed: true}

// shapes returns the suite's rows. The memory store is so much faster that it needs more
// keys to have as many entries expire for each call.
func shapes(memory bool) []shape {
	hourly := func(limit int) []rollcap.Rule { return []rollcap.Rule{{Name: "user", Limit: limit, Window: time.Hour}} }
	scattered := func(s spelling, keys int) stream { return s.stream(keys, func(i int) int { return i * 7919 % keys }) }
	users := func(name string, s spelling, keys int) shape {
		return shape{name: name, rules: hourly(1000), keys: []stream{scattered(s, keys)}, outcome: &admitted}
	}
	// A few keys at a time fill their logs to the limit, and then others do.
	filling := func(name string, limit int) shape {
		few := max(1, 10_000/limit)
		keys := plainEmail.stream(2*shapeCalls, func(i int) int { return i/(few*limit)*few + i%few })
		return shape{name: name, rules: hourly(limit), keys: []stream{keys}, outcome: &admitted}
	}
	unicode, tenTimes := users("Unicode emails", unicodeEmail, loadKeys), users("ten times the keys", plainEmail, scaled(10*loadKeys))
	unicode.folded, tenTimes.prefilled = true, true

	game := users("one hot game, 1M users", plainEmail, 1_000_000)
	game.rules = append(game.rules, rollcap.Rule{Name: "game", Limit: rollcap.MaxLimit, Window: time.Second})
	game.keys = append(game.keys, scattered(shortKey, 1))

	many := shape{name: "16 rules", outcome: &admitted}
	for i := range 16 {
		name := fmt.Sprint("rule", i)
		many.rules = append(many.rules, rollcap.Rule{Name: name, Limit: 1000, Window: time.Hour})
		many.keys = append(many.keys, scattered(spelling{before: name}, loadKeys))
	}
	expiring := 10
	if memory {
		expiring = 2000
	}
	return []shape{
		users(usualShape, plainEmail, loadKeys),
		filling("limit 1", 1), filling("limit 10", 10), filling("limit 1,000", 1000), filling("limit 100,000", 100_000),
		users("keys of 8 bytes", shortKey, loadKeys), users("keys of 1,000 bytes", longKey, loadKeys), unicode,
		many, game,
		{name: "flood on one blocked key", rules: hourly(3), keys: []stream{distinct(1)}, outcome: &refused},
		{name: "full logs that expire constantly", rules: []rollcap.Rule{{Limit: 10, Window: 10 * time.Millisecond}}, keys: []stream{distinct(expiring)}},
		tenTimes, // last, as its keys stay
	}
}

func compareShapes() {
	var own, ratios matrix
	eachBackend(func(_ *testbed, store string, b backend) {
		for _, s := range shapes(store == inMemory) {
			if !selected(store + ", " + s.name) {
				continue
			}
			var names []string
			var rates []throughput
			if store == inMemory {
				names, rates = s.inMemory()
			} else {
				names, rates = s.onStore(b, manyCallers, b.cpuWith(ownCPU))
			}
			for i, r := range rates {
				if s.outcome != nil {
					s.outcome.verify(names[i]+" on "+store+", "+s.name+",", sample{allowed: r.allowed})
				}
			}
			own.set(s.name, store, rates[0].cell())
			best := fastestPeer(rates)
			if best > 0 {
				b := bar{"Library, shared stores, admissions", store, names[best], rates[0].perSecond, rates[best].perSecond}
				ratios.set(s.name, store, b.ratio()+" "+b.Peer)
				if s.name == usualShape && store != inMemory {
					printBar(b)
				}
			}
		}
	})
	own.print("Decisions a second (CPU µs each)")
	fmt.Println()
	ratios.rows = own.rows
	ratios.print("rollcap ÷ the fastest peer")
}

// suits reports whether a peer can take the shape.
func (s shape) suits(p storePeer) bool { return !s.folded && (p.manyRules || len(s.rules) == 1) }

// workload returns calls to a judge with the shape's keys.
func (s shape) workload(name string, decide judge) workload {
	buffers := make([][16]string, fillCallers)
	return workload{name: name, call: func(caller, n int) bool {
		request := buffers[caller][:len(s.keys)]
		for i := range request {
			request[i] = s.keys[i].at(n)
			if s.folded {
				request[i] = must(keys.Email(request[i]))
			}
		}
		return decide(request...).allowed
	}}
}

// fillCallers is enough for a store's largest batches.
const fillCallers = 4 * manyCallers

// onStore measures the shape on rollcap and on each peer that suits it. Only rollcap is
// prefilled. The peers would take too long, and an empty table is to their advantage.
func (s shape) onStore(b backend, callers int, cpu func() time.Duration) (names []string, rates []throughput) {
	l := b.open(s.name, s.rules...)
	defer l.Close()
	workloads := []workload{s.workload("rollcap", judgeOf(l))}
	if s.prefilled {
		workloads[0].makeCalls(fillCallers, s.keys[0].len())
	}
	for _, p := range b.peers {
		if s.suits(p) {
			workloads = append(workloads, s.workload(p.name, p.open(s.rules...)))
		}
	}
	if len(workloads) > 1 {
		defer b.clearPeers()
	}
	for i, e := range workloads {
		names = append(names, e.name)
		workloads[i].cpu = cpu
	}
	return names, interleave(callers, workloads...)
}

// inMemory gives each turn a new limiter, alone in the heap, and one goroutine.
func (s shape) inMemory() (names []string, rates []throughput) {
	plain := s.suits(storePeer{})
	compared := contenders
	if !plain {
		compared = contenders[:1]
	}
	for _, c := range compared {
		names = append(names, c.name)
	}
	return names, takeTurns(len(compared), 0, func(i int) throughput {
		var e workload
		if plain {
			l := compared[i].open(s.rules[0].Limit, s.rules[0].Window)
			defer l.close()
			e.call = func(_, n int) bool { return l.allow(s.keys[0].at(n)) }
		} else {
			l := must(rollcap.New(s.rules...))
			defer l.Close()
			e = s.workload("", judgeOf(l))
		}
		e.cpu = ownCPU
		if s.prefilled {
			e.makeCalls(1, s.keys[0].len())
		}
		runtime.GC()
		return e.timed(func() (calls, allowed int64) {
			for n := range scaled(shapeCalls) {
				calls++
				admitted := e.call(0, n)
				if admitted {
					allowed++
				}
			}
			return calls, allowed
		})
	})
}
