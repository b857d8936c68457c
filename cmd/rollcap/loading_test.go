//go:build unix

package main

import (
	"sync"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
)

// Redis says that it has no append-only file while it is loading that file.
func TestAServerWaitsForARedisThatIsLoadingItsData(t *testing.T) {
	t.Parallel()
	// Redis takes some seconds over these writes, and answers its clients meanwhile.
	redis := redistest.Start(t, "key-load-delay 50", "aof-use-rdb-preamble no")
	redis.Do("eval", "for i = 1, 30000 do redis.call('SET', 'other:' .. i, 1) end return 1", 0)
	redis.Kill()
	s := serve(t, t.TempDir(), "--rule", "1/1h", "--store", redis.URL)
	var restart sync.WaitGroup
	restart.Go(redis.Restart)
	defer restart.Wait()
	if got := s.awaitLog("ready again|append-only file")[0]; got != "ready again" {
		t.Fatalf("the log is:\n%s", s.Output())
	}
	s.expect(200, "default/allow", "{}")
}
