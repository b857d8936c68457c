package memory_test

import (
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/storetest"
)

// newStore has few shards, so that one call's keys often share one.
func newStore(t *testing.T, clock func() time.Time) store.Store {
	s := memory.New(16<<20, clock)
	t.Cleanup(s.Close)
	return s
}

func TestConformanceOnAClock(t *testing.T) {
	storetest.Run(t, storetest.Subject{New: newStore})
}

func TestConformanceWithExplicitTimes(t *testing.T) {
	storetest.Run(t, storetest.Subject{
		ExplicitTimes: true,
		Quick:         testkit.Quick(),
		New: func(t *testing.T, _ func() time.Time) store.Store {
			s := rollcap.NewMemoryStore(rollcap.DefaultMemoryCap)
			t.Cleanup(func() { s.Close() })
			return s
		},
	})
}
