package memory

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

func TestUnusedTablesAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(1<<20, nil)
		defer s.Close()
		for _, policy := range []string{"kept", "spent", "untouched"} {
			l, err := s.Open(t.Context(), policy, []store.Rule{{Window: 20 * time.Minute.Microseconds()}})
			if err == nil && policy != "untouched" {
				err = l.Decide(t.Context(), &store.Call{At: store.Clock, Checks: []store.Check{{Log: store.Log{Key: "k"}, Cost: 1, Limit: 1}}})
			}
			if err != nil {
				t.Fatal(err)
			}
			if policy != "kept" {
				l.Close()
			}
		}
		for _, want := range []int{3, 2, 1, 1} {
			time.Sleep(8 * time.Minute)
			s.mu.Lock()
			if tables := len(*s.tables.Load()); tables != want || len(s.policies) != want {
				t.Errorf("%d tables and %d policies, want %d", tables, len(s.policies), want)
			}
			s.mu.Unlock()
		}
	})
}

// Keys crowd into the last slots, so that probes and removals wrap round.
func TestShardAgreesWithAMap(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			keys := make([]digest, 200)
			for i := range keys {
				keys[i] = newDigest(^(random.Uint64() >> random.IntN(6)), random.Uint64())
			}
			tab := &table{budget: &window.Budget{Max: 1 << 30}}
			sh, want := &newShards(1)[0], map[digest]int64{}
			for range 3000 {
				key := keys[random.IntN(len(keys))]
				if random.IntN(3) == 0 {
					sh.takeOut(key, tab.budget, func(log window.Log) { log.Clear(tab.budget) })
					delete(want, key)
				} else if appendUnit(sh, key, tab.budget) {
					want[key]++
				}
			}
			for _, key := range keys {
				if room, _ := sh.logAt(sh.find(key)).Judge(0, 1, 1000, 1); 1000-room != want[key] {
					t.Errorf("a key has %d units, want %d", 1000-room, want[key])
				}
			}
			if sh.count != len(want) {
				t.Errorf("%d keys, want %d", sh.count, len(want))
			}
		})
	}
}

func TestShardsFillWholeCacheLines(t *testing.T) {
	if size := unsafe.Sizeof(shard{}); unsafe.Sizeof(0) == 8 && size != 128 {
		t.Errorf("a shard has %d bytes, want 128", size)
	}
}
