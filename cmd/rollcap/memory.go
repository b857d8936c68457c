package main

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// fitProcessMemory has the collector keep within the bytes that the container or the
// ulimit allows, and returns them. Without a limit they are math.MaxInt64.
func fitProcessMemory() int64 {
	allowed := min(dataLimit(), math.MaxInt64)
	if container, err := memlimit.FromCgroup(); err == nil {
		allowed = min(allowed, container)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(allowed / 3 * 2))
	}
	return int64(allowed)
}

// newBallast returns memory to hold while serving. A small heap is otherwise collected
// every thousand requests or so. Its own pages are never touched.
func newBallast(processMemory int64) []byte { return make([]byte, min(16<<20, processMemory/32)) }
