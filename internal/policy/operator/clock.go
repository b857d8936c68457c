package operator

import (
	"sync/atomic"
	"time"
)

// A clock follows the store's, in Unix microseconds. It runs on while the store is down.
type clock struct {
	began time.Time
	// offset is the store's time when this clock began.
	offset atomic.Int64
}

func (c *clock) start() {
	c.began = time.Now()
	c.offset.Store(c.began.UnixMicro())
}

func (c *clock) elapsed() int64 { return time.Since(c.began).Microseconds() }

func (c *clock) now() int64 { return c.offset.Load() + c.elapsed() }

// set takes a time that the store gave after it was asked. The clock moves only as far as that
// proves it wrong, so that the varying length of round trips does not shake the waits.
func (c *clock) set(stored, asked int64) {
	least, most := stored-c.elapsed(), stored-asked
	c.offset.Store(min(max(c.offset.Load(), least), most))
}

func duration(micros int64) time.Duration { return time.Duration(micros) * time.Microsecond }
