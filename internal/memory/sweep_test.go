package memory

import (
	"runtime"
	"sync"
	"testing"

	"github.com/rollcap/rollcap/internal/window"
)

const sweptWindow = 8000

func newSwept() (*table, *shard) {
	tab := &table{budget: &window.Budget{Max: 1 << 30}, space: &space{}}
	tab.retention.Store(sweptWindow)
	return tab, &newShards(1)[0]
}

func recordAt(t *testing.T, tab *table, sh *shard, key digest, at int64) {
	t.Helper()
	sh.now = at
	if !appendUnit(sh, key, tab.budget) {
		t.Fatal("the budget is spent")
	}
}

// A call that read the clock before the sweep may lock the shard after it, and at
// its own time would miss entries that still counted.
func TestNoCallIsJudgedBeforeASweep(t *testing.T) {
	tab, sh := newSwept()
	recordAt(t, tab, sh, newDigest(1, 1), 0)
	tab.sweep(sh, sweptWindow, routine)
	if sh.count != 0 || sh.now != sweptWindow {
		t.Errorf("the shard has %d keys at the time %d", sh.count, sh.now)
	}
}

func TestASweepShrinksALogThatHasThinned(t *testing.T) {
	tab, sh := newSwept()
	const entries = 900
	for at := range int64(entries) {
		recordAt(t, tab, sh, newDigest(1, 1), at)
	}
	full := tab.budget.Used()
	tab.sweep(sh, sweptWindow+entries-2, routine)
	if sh.count != 1 || tab.budget.Used() > full/4 {
		t.Errorf("%d keys take %d bytes with one entry, and took %d with %d", sh.count, tab.budget.Used(), full, entries)
	}
}

func TestAShardOfALargeStoreRestsBetweenSweeps(t *testing.T) {
	tab, sh := newSwept()
	recordAt(t, tab, sh, newDigest(1, 1), 0)
	recordAt(t, tab, sh, newDigest(1, 1), 1)
	tab.space.used.Store(1 << 29)
	tab.sweep(sh, sweptWindow, routine)
	const rested = sweptWindow + sweptWindow/8
	if tab.due(sh, rested-1, routine) || !tab.due(sh, rested, routine) {
		t.Error("the rest must end after an eighth of the window")
	}
}

func TestAKeyThatMovesBehindASweepStaysDue(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // the reset then runs between two steps
	tab, sh := newSwept()
	sh.slots = make([]slot, 2*sweepStep)
	homed := func(slot, lo uint64) digest { return newDigest(slot*(1<<63/sweepStep), lo) }
	for slot := range uint64(sweepStep) {
		recordAt(t, tab, sh, homed(slot, 0), 100)
	}
	const oldest = 50
	recordAt(t, tab, sh, homed(sweepStep-1, 1), oldest) // spills into the second step
	sh.earliest.Store(oldest)

	var reset sync.WaitGroup
	reset.Go(func() {
		sh.mu.Lock()
		defer sh.mu.Unlock()
		sh.takeOut(homed(sweepStep-1, 0), tab.budget, func(log window.Log) { log.Clear(tab.budget) })
	})
	tab.sweep(sh, 100, routine)
	reset.Wait()
	if sh.earliest.Load() > oldest {
		t.Errorf("the shard's earliest time is %d, after an entry at %d", sh.earliest.Load(), oldest)
	}
}

func appendUnit(sh *shard, key digest, budget *window.Budget) bool {
	slot, head := sh.find(key)
	return sh.append(key, slot, head, window.Entry{At: sh.now, Units: 1}, budget)
}
