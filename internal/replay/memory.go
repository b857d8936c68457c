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
	if memoryLimit() == math.MaxInt64 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-ticks {
			if spareMemory() < 0 {
				cancel(outOfMemory())
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// passesThatFit returns how many passes over the rows may run at once. A judge takes
// its tables in one piece, too fast for [WithinMemoryLimit] to step in.
func (l *requestLog) passesThatFit() (int, error) {
	const logBytes, tallyBytes = 24, 4 // for each key
	var each int64
	for i := range l.columns {
		each += int64(l.columns[i].keys.count+1) * (logBytes + tallyBytes)
	}
	if fit := spareMemory() / each; fit > 0 {
		return int(min(fit, int64(workers()))), nil
	}
	return 0, outOfMemory()
}

func memoryLimit() int64 { return debug.SetMemoryLimit(-1) }

// spareMemory returns the bytes that the data may grow by, as of the last collection.
// An eighth of the limit is for the runtime, and for garbage.
func spareMemory() int64 {
	live, limit := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, memoryLimit()
	metrics.Read(live)
	return limit - limit/8 - int64(live[0].Value.Uint64())
}

func outOfMemory() error {
	return fmt.Errorf("the replay needs more memory than its limit of %d MiB; allow it more (GOMEMLIMIT), or replay the logs in parts", memoryLimit()>>20)
}
