package replay

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// WithinMemoryLimit returns a context that ends, with a cause for people, once the
// data in use nearly fills Go's memory limit (GOMEMLIMIT). Go itself would go on past
// the limit, until the system refused it memory.
func WithinMemoryLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for ticks := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-ticks {
			// The rest is for the runtime, and for garbage.
			if metrics.Read(live); live[0].Value.Uint64() > uint64(limit-limit/8) {
				cancel(fmt.Errorf("the replay needs more memory than its limit of %d MiB; allow it more (GOMEMLIMIT), or replay the logs in parts", limit>>20))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
