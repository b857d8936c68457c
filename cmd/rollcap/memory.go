package main

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/rollcap/rollcap"
)

// fitProcessMemory keeps the server within the memory that its container or its
// ulimit allows, since running out would end it and, in memory, free every key. It
// sets the collector's limit, and returns the default cap of the store's table.
func fitProcessMemory() (tableBytes int64) {
	allowed := dataLimit()
	if container, err := memlimit.FromCgroup(); err == nil {
		allowed = min(allowed, container)
	}
	if allowed >= math.MaxInt64 {
		return rollcap.DefaultMemoryCap
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(allowed / 3 * 2))
	}
	return min(int64(allowed/4), rollcap.DefaultMemoryCap)
}

// newBallast returns memory to hold while serving. A small heap is otherwise collected
// every thousand requests or so. Its own pages are never touched.
func newBallast(tableBytes int64) []byte { return make([]byte, min(16<<20, tableBytes/8)) }
