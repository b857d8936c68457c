//go:build unix

package redisstore_test

import (
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

func TestRefundSaysWhichLogsItChanged(t *testing.T) {
	t.Parallel()
	windows := []time.Duration{time.Hour, time.Minute, time.Minute + time.Microsecond, time.Second}
	for _, client := range []redis.UniversalClient{redistest.Start(t).Client, clusterClient(t, redistest.StartCluster(t))} {
		c := new(clock)
		c.Store(time.Now().UnixMicro())
		s := onClock(t, client, c.now, false)
		ticket := store.Ticket(7)
		_, err := s.DoOnWindows(t.Context(), remote.Reserve, &ticket, windows...)
		testkit.Must(t, err)
		c.Add(time.Minute.Microseconds())
		for _, want := range [][]bool{{true, false, true, false}, {false, false, false, false}} {
			got, err := s.DoOnWindows(t.Context(), remote.Refund, &ticket, windows...)
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("got %v, error %v, want %v", got, err, want)
			}
		}
	}
}
