package memory

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

func openLedger(t *testing.T, s *Store, policy string, rules ...store.Rule) *Ledger {
	t.Helper()
	l, err := s.Open(t.Context(), policy, rules)
	if err != nil {
		t.Fatal(err)
	}
	return l.(*Ledger)
}

// useUpSplitTables makes the store's next tables start with one shard.
func useUpSplitTables(t *testing.T, s *Store) {
	for i := range alwaysSplitTables {
		openLedger(t, s, "filler", store.Rule{Name: fmt.Sprint(i), Window: 1})
	}
}

func TestQuietPoliciesTakeLittleMemory(t *testing.T) {
	const policies = 3000
	heap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, s := heap(), New(1<<30, nil)
	defer s.Close()
	for i := range policies {
		call := store.Call{At: store.Clock, Checks: []store.Check{{Log: store.Log{Key: "kai"}, Cost: 1, Limit: 1}}}
		if err := openLedger(t, s, fmt.Sprint(i), store.Rule{Window: time.Hour.Microseconds()}).Decide(t.Context(), &call); err != nil {
			t.Fatal(err)
		}
	}
	if each := (heap() - before) / policies; each > 3<<10 {
		t.Errorf("a policy with one key takes %d bytes", each)
	}
}

// Callers take every way in, while the table's shards are replaced under them.
func TestReshardingLosesNothing(t *testing.T) {
	const keys, rounds, limit = 300, 20, 1000
	var now atomic.Int64
	s := New(16<<20, func() time.Time { return time.UnixMicro(now.Add(1)) })
	defer s.Close()
	useUpSplitTables(t, s)
	rule := store.Rule{Name: "r", Limit: limit, Window: time.Hour.Microseconds()}
	l := openLedger(t, s, "p", rule)
	decide := func(op store.Op, keys ...string) (room int64) {
		call := store.Call{At: store.Clock, Op: op}
		for _, key := range keys {
			call.Checks = append(call.Checks, store.Check{Log: store.Log{Key: key}, Cost: 1, Limit: limit})
		}
		if err := l.Decide(t.Context(), &call); err != nil {
			t.Error(err)
		}
		return call.Checks[0].Room
	}
	ways := []func(key string) bool{
		func(key string) bool { _, outcome := l.SpendOne(key, 1, nil); return outcome == Decided },
		func(key string) bool { decide(store.Spend, key); return true },
		func(key string) bool { decide(store.Reserve, key, "other"+key, "third"+key); return true },
	}
	var callers sync.WaitGroup
	var finished atomic.Int32
	for _, spend := range ways {
		callers.Go(func() {
			defer finished.Add(1)
			for i := range keys * rounds {
				if key := fmt.Sprint(i % keys); !spend(key) {
					decide(store.Spend, key)
				}
			}
		})
	}
	for i := 0; int(finished.Load()) < len(ways); i++ {
		l.first.table.reshard([]int{1, 16}[i%2], false, func(int) bool { return true })
		runtime.Gosched()
	}
	callers.Wait()
	for key := range keys {
		if used := limit - decide(store.Peek, fmt.Sprint(key)); used != int64(rounds*len(ways)) {
			t.Fatalf("a key has %d units, want %d", used, rounds*len(ways))
		}
	}
	now.Add(2 * rule.Window)
	s.sweep()
	if s.Bytes() != 0 {
		t.Errorf("%d bytes are left", s.Bytes())
	}
}

func TestATableSplitsWhenCrowdedAndMergesWhenQuiet(t *testing.T) {
	var now atomic.Int64
	s := NewDigested(16<<20, func() time.Time { return time.UnixMicro(now.Load()) })
	defer s.Close()
	useUpSplitTables(t, s)
	called, restored := openLedger(t, s, "p", store.Rule{Name: "called", Window: 1000}), s.Table("restored", 1000)
	expectShards := func(want int) {
		t.Helper()
		for _, tab := range []*table{called.first.table, restored.table} {
			if got := len(*tab.shards.Load()); got != want {
				t.Errorf("%s has %d shards, want %d", tab.name.rule, got, want)
			}
		}
	}
	expectShards(1)
	for i := range 4 * splitKeys {
		key := fmt.Sprintf("%016d", i)
		restored.Restore(Digest([]byte(key)), window.Entry{Units: 1})
		call := store.Call{At: store.Clock, Checks: []store.Check{{Log: store.Log{Key: key}, Cost: 1, Limit: 1}}}
		if err := called.Decide(t.Context(), &call); err != nil {
			t.Fatal(err)
		}
	}
	s.sweep()
	expectShards(16)
	now.Add(1000)
	s.sweep()
	expectShards(1)
}

func TestOnlyAPolicyWithoutANameTakesTheWholeCap(t *testing.T) {
	const maxBytes = 1 << 20
	for policy, wantWhole := range map[string]bool{"": true, "p": false} {
		s := New(maxBytes, nil)
		defer s.Close()
		l := openLedger(t, s, policy, store.Rule{Window: time.Hour.Microseconds()})
		for i := range maxBytes / 32 {
			_ = l.Decide(t.Context(), &store.Call{At: store.Clock, Checks: []store.Check{{Log: store.Log{Key: fmt.Sprint(i)}, Cost: 1, Limit: 1}}})
		}
		if whole := s.Bytes() > maxBytes*3/4; whole != wantWhole || s.Bytes() > maxBytes {
			t.Errorf("policy %q took %d bytes of %d", policy, s.Bytes(), maxBytes)
		}
	}
}
