package main

import (
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/rollcap/rollcap"
)

// liveHeap collects twice, since a sync.Pool survives one collection.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func measureMemory() {
	printHeader("Keys", "Entries each", "Contender", "Bytes a key", "Bytes an entry")
	for _, c := range contenders {
		printHeap(c, 1_000_000, 3)
	}
	for _, size := range [][2]int{{700_000, 3}, {1_400_000, 3}, {1_000_000, 10}, {100_000, 100}, {1000, 10_000}, {100, 100_000}} {
		printHeap(contenders[0], size[0], size[1])
	}
	for _, entries := range []int{1, 3} {
		printHeap(contender{"rollcap, reserved", openReserving}, 1_000_000, entries)
	}
}

// openReserving returns a limiter whose admissions are reservations that nobody refunds.
func openReserving(limit int, window time.Duration) limiter {
	l := must(rollcap.New(rollcap.Rule{Limit: limit, Window: window}))
	reserve := func(key string) bool {
		d, _, err := l.Reserve(ctx, key)
		exitOn(err)
		return d.Allowed
	}
	return limiter{allow: reserve, close: func() { exitOn(l.Close()) }}
}

// printHeap gives each contender keys of its own, as a server would: one that
// keeps their text pays for it.
func printHeap(c contender, keys, entries int) {
	keys = scaled(keys)
	all := distinct(keys)
	before := liveHeap()
	l := c.open(entries, time.Hour)
	defer l.close()
	for i := range keys * entries {
		l.allow(strings.Clone(all.key(i % keys)))
	}
	perKey := (liveHeap() - before) / float64(keys)
	runtime.KeepAlive(all)
	runtime.KeepAlive(l.allow)
	printRow(fmt.Sprint(keys), fmt.Sprint(entries), c.name, fixed(perKey, 1), fixed(perKey/float64(entries), 1))
}

// A growth is what is measured while 10M keys arrive, fall idle and are reclaimed. The
// slowest call stands in for the longest time that a lock is held, which the public API
// does not show.
type growth struct{ slowestGrowing, slowestSweeping, heap, returned float64 }

func measureGrowth() {
	printHeader("Slowest call while growing, ms", "Slowest call while sweeping, ms", "Heap at 10M keys, MB", "Returned")
	g := growAndIdle(scaled(10_000_000), 12*time.Second)
	printRow(fixed(g.slowestGrowing, 2), fixed(g.slowestSweeping, 2), fixed(g.heap/1e6, 0), fixed(100*g.returned, 2)+"%")
}

func growAndIdle(keys int, window time.Duration) (g growth) {
	all := distinct(keys)
	before := liveHeap()
	store := rollcap.NewMemoryStore(rollcap.DefaultMemoryCap)
	defer store.Close()
	l := must(rollcap.Open(ctx, rollcap.Config{Name: "growth", Rules: []rollcap.Rule{{Limit: 3, Window: window}}, Store: store}))

	start := time.Now()
	g.slowestGrowing = slowest(func(i int) bool { return allowUser(l, all.key(i)) && i+1 < keys })
	g.heap = liveHeap() - before
	if time.Since(start) > window {
		exitOn(fmt.Errorf("keys expired before all %d had arrived", keys))
	}
	// Peeks take every lock in turn, and keep no key from expiring.
	g.slowestSweeping = slowest(func(i int) bool {
		must(l.Peek(ctx, all.key(i%keys)))
		return store.Bytes() > 0 && time.Since(start) < 4*window
	})
	g.returned = 1 - (liveHeap()-before)/g.heap
	runtime.KeepAlive(all)
	return g
}

// slowest repeats call while it returns true, and gives the longest in milliseconds.
func slowest(call func(i int) bool) float64 {
	var longest time.Duration
	start := time.Now()
	for i, more, last := 0, true, time.Duration(0); more; i++ {
		more = call(i)
		now := time.Since(start)
		longest = max(longest, now-last)
		last = now
	}
	return longest.Seconds() * 1000
}
