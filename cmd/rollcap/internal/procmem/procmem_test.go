package procmem

import (
	"runtime"
	"strings"
	"testing"
)

const gib = 1 << 30

func TestThereIsAlwaysALimit(t *testing.T) {
	const moreThanAnyMachine = 1 << 50
	if got := Find().bytes; got < 16*mib || got > moreThanAnyMachine {
		t.Errorf("the limit is %d bytes, want the machine's RAM or less", got)
	}
}

func TestTheServersShares(t *testing.T) {
	type mibs struct{ storeCap, storeLoad, connections, heap int64 }
	for _, c := range []struct {
		name          string
		limit         Limit
		maxMemory     int64
		want          mibs
		batchRequests int64
	}{
		{"a tiny container", Limit{bytes: 30 * mib}, 0, mibs{7, 7, 16, 20}, 1000},
		{"a small container", Limit{bytes: 300 * mib}, 0, mibs{75, 236, 100, 200}, 6400},
		{"a large store", Limit{bytes: 300 * mib}, 200 * mib, mibs{200, 236, 50, 250}, 6400},
		{"a store over the limit", Limit{bytes: 300 * mib}, gib, mibs{1024, 240, 16, 270}, 6400},
		{"a large container", Limit{bytes: 30 * gib}, 0, mibs{1024, 24576, 10240, 20480}, 16_000},
		{"a large machine", Limit{bytes: 30 * gib, wholeMachine: true}, 0, mibs{1024, 24576, 512, 20480}, 16_000},
		{"a small machine", Limit{bytes: 900 * mib, wholeMachine: true}, 0, mibs{225, 720, 300, 600}, 16_000},
	} {
		shares := c.limit.serverShares(c.maxMemory)
		got := mibs{shares.StoreCap / mib, shares.StoreLoad / mib, shares.Connections / mib, c.limit.serverHeap(shares.StoreCap) / mib}
		if got != c.want || shares.BatchRequests != c.batchRequests {
			t.Errorf("%s: got %+v and %d requests, want %+v and %d", c.name, got, shares.BatchRequests, c.want, c.batchRequests)
		}
	}
}

func TestTheLocalTableFitsBesideTheOtherShares(t *testing.T) {
	for _, bytes := range []int64{64 * mib, 300 * mib, gib, 30 * gib} {
		limit := Limit{bytes: bytes}
		shares := limit.serverShares(0)
		total := shares.StoreCap + shares.Fallback + shares.Connections
		if shares.Fallback < 4*mib || total > limit.serverHeap(shares.StoreCap) {
			t.Errorf("a limit of %d MiB has the shares %+v", bytes/mib, shares)
		}
	}
}

func TestAReplayMayTakeMostOfAMachine(t *testing.T) {
	for limit, want := range map[Limit]int64{{bytes: 30 * gib}: 20 * gib, {bytes: 30 * gib, wholeMachine: true}: 27 * gib} {
		if got := limit.replayHeap(); got != want {
			t.Errorf("%+v: the heap's limit is %d, want %d", limit, got, want)
		}
	}
}

func TestBlocksFitOnlyBesideTheLiveData(t *testing.T) {
	runtime.GC() // so that the live data has been measured
	for forData, want := range map[int64]int64{gib: 0, 2 * gib: 1, 100 * gib: 99} {
		got, err := Heap{limit: forData, forData: forData}.HowManyFit(gib)
		if got != want || (err != nil) != (want == 0) || err != nil && !strings.Contains(err.Error(), "limit of 1024 MiB") {
			t.Errorf("in %d bytes: %d blocks and error %v, want %d", forData, got, err, want)
		}
	}
}
