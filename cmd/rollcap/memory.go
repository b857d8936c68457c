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
	aimCollector(int64(allowed / 3 * 2))
	return int64(allowed)
}

// fitLargeTable keeps the collector's limit above a table that may take over a third
// of the process's memory. Below it, the collector would never rest.
func fitLargeTable(table, processMemory int64) {
	if table > processMemory/3 {
		aimCollector(min(table/2+processMemory/2, processMemory/10*9))
	}
}

func aimCollector(limit int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
}

// newBallast returns memory to hold while serving. A small heap is otherwise collected
// every thousand requests or so. Its own pages are never touched.
func newBallast(processMemory int64) []byte { return make([]byte, min(16<<20, processMemory/32)) }
