package procmem

import (
	"os"
	"runtime"
	"runtime/debug"
)

// PostponeCollection lets the heap reach about 40 MB before the next collection, unless
// GOGC is set. A replay would otherwise collect a dozen times on the way there, and each
// time scan the tables of the packages that the program links.
func PostponeCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(1000)
	// The next collection finds this object unreachable.
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
