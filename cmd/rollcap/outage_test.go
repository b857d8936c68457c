//go:build unix

package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// A tally counts one kind of answer.
type tally struct{ allowed, refused atomic.Int64 }

func awaitCount(t *testing.T, what string, count *atomic.Int64, least int64) {
	t.Helper()
	testkit.Eventually(t, what, func() error {
		if got := count.Load(); got < least {
			return fmt.Errorf("there are %d, want %d", got, least)
		}
		return nil
	})
}

func TestALocalPolicyLimitsWhileRedisIsDownAndRecovers(t *testing.T) {
	t.Parallel()
	type outage struct{ begin, end func(*redistest.Server) }
	for name, outage := range map[string]outage{
		"stopped": {func(r *redistest.Server) { r.Kill() }, (*redistest.Server).Restart},
		"frozen":  {func(r *redistest.Server) { r.Signal(syscall.SIGSTOP) }, func(r *redistest.Server) { r.Signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const limit, users, callers = 50, 4, 8
			redis := redistest.Start(t)
			s := serve(t, t.TempDir(), "--store", redis.URL, "--store-timeout", "2s", "--config", writeTemporary(t,
				`policies: {default: {on_store_failure: local, rules: [{key: user, limit: 50, window: 1h, ban: 2h}]}}`))
			var stored, local tally
			loaded, stopLoad := context.WithCancel(t.Context())
			var load sync.WaitGroup
			defer load.Wait()
			defer stopLoad()
			for range callers {
				load.Go(func() {
					for turn := 0; loaded.Err() == nil; turn++ {
						a := s.post("default/allow", fmt.Sprintf(`{"fields": {"user": %d}}`, turn%users))
						counts := &stored
						if a.Degraded {
							counts = &local
						}
						switch a.status {
						case 200:
							counts.allowed.Add(1)
						case 429:
							counts.refused.Add(1)
						default:
							t.Errorf("got %+v, want a decision", a)
							return
						}
					}
				})
			}
			awaitCount(t, "the store's refusals", &stored.refused, 100)

			outage.begin(redis)
			// If each call waited out the timeout, a minute would bring only 240 answers.
			awaitCount(t, "local refusals", &local.refused, 1000)
			s.awaitLog("the store is not ready")
			if status, body := s.get("/readyz"); status != 200 {
				t.Errorf("/readyz gave %d %s", status, body)
			}
			expectCommand(t, 0, "allowed: 50 remaining; judged locally", "peek", "user=kai", "--server", s.url)
			expectCommand(t, 0, "refused by user, under a ban: fits in ", "peek", "user=0", "--server", s.url)

			outage.end(redis)
			awaitCount(t, "the store's refusals", &stored.refused, stored.refused.Load()+100)
			stopLoad()
			load.Wait()
			t.Logf("the store admitted %d and refused %d, and the local table %d and %d", stored.allowed.Load(), stored.refused.Load(), local.allowed.Load(), local.refused.Load())
			if stored.allowed.Load() > users*limit || local.allowed.Load() != users*limit {
				t.Errorf("want at most %d admissions from the store, and that many once more", users*limit)
			}
		})
	}
}
