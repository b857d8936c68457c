package memory

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap/store"
)

// A timeline is a policy's time. Its first allow fixes what drives it.
type timeline struct {
	driver atomic.Uint32
	// The clock is the wall time at start plus the monotonic time since, so
	// setting the system's clock frees nothing.
	start     time.Time
	startNano int64
	// clock, if set, replaces that clock.
	clock func() time.Time
	// latest is the latest time that a caller brought.
	latest atomic.Int64
}

const (
	undriven = iota
	clockDriven
	callerDriven
	stopped // the store is closed
)

func newTimeline(start time.Time, clock func() time.Time) *timeline {
	return &timeline{start: start, startNano: start.UnixNano(), clock: clock}
}

func (t *timeline) readClock() int64 {
	if t.clock != nil {
		return t.clock().UnixMicro()
	}
	return t.after(time.Since(t.start))
}

func (t *timeline) after(elapsed time.Duration) int64 {
	return int64(uint64(t.startNano+int64(elapsed)) / 1000)
}

// now returns a time that no later call is judged before.
func (t *timeline) now() int64 {
	if t.driver.Load() == clockDriven {
		return t.readClock()
	}
	return t.latest.Load()
}

// accept checks that a call may be judged on this timeline, and returns its driver.
func (t *timeline) accept(call *store.Call) (driver uint32, err error) {
	wanted := uint32(callerDriven)
	if call.At == store.Clock {
		wanted = clockDriven
	}
	if call.Op != store.Peek && t.driver.Load() == undriven {
		t.driver.CompareAndSwap(undriven, wanted)
	}
	driver = t.driver.Load()
	switch {
	case driver == stopped:
		return driver, store.ErrClosed
	case driver == callerDriven && wanted == clockDriven:
		return driver, fmt.Errorf("%w: this limiter is driven by explicit times, so the call needs one", store.ErrTimeSource)
	case driver == clockDriven && wanted == callerDriven && call.Op != store.Peek:
		return driver, fmt.Errorf("%w: this limiter is driven by the clock, so only a peek may bring a time", store.ErrTimeSource)
	}
	return driver, nil
}

// advance moves a caller-driven timeline to at, unless it is already later.
func (t *timeline) advance(at int64) (now int64) {
	for {
		latest := t.latest.Load()
		if at <= latest {
			return latest
		}
		if t.latest.CompareAndSwap(latest, at) {
			return at
		}
	}
}
