package procmem

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/server"
	"github.com/rollcap/rollcap/internal/server/service"
)

const mib = 1 << 20

// ForServer sets the garbage collector's limit, and returns the server's shares.
// maxMemory is the store's cap as the user gave it, or 0.
func (l Limit) ForServer(maxMemory int64) server.Memory {
	shares := l.serverShares(maxMemory)
	setHeapLimit(l.serverHeap(shares.StoreCap))
	ballast = make([]byte, min(16*mib, l.bytes/32))
	return shares
}

// ballast makes a server's heap look larger, since a small one is collected every thousand
// requests or so. Its pages are never touched. Without it, gRPC calls take about 10%
// more CPU time.
var ballast []byte //nolint:unused // it works by being there

func (l Limit) serverShares(maxMemory int64) server.Memory {
	storeCap := cmp.Or(maxMemory, min(l.bytes/4, rollcap.DefaultMemoryCap))

	// Loading a data folder must leave a fifth of the limit, and at least 64 MiB, for the rest.
	// The 64 MiB give way to the cap, so that the server can load what it has filled.
	storeLoad := min(l.bytes/5*4, max(l.bytes-64*mib, storeCap))

	connections := min(l.bytes/3, (l.bytes-storeCap)/2)
	if l.wholeMachine {
		connections = min(l.bytes/3, 512*mib) // other programs need the machine too
	}

	// A request in a batch takes a thousand times the few bytes that ask for it.
	const bytesPerRequest, longestStoreQueue = 48 << 10, 16_000
	batchRequests := min(l.bytes/bytesPerRequest, longestStoreQueue)

	return server.Memory{
		StoreCap:      storeCap,
		StoreLoad:     storeLoad,
		Fallback:      min(l.bytes/16, 256*mib),
		Connections:   max(connections, 16*mib),
		LargeBodies:   16 * mib,
		BatchRequests: max(batchRequests, service.MaxBatch),
	}
}

// serverHeap is two thirds of the limit. Beside a large store it is more, because the
// collector never rests while the live data is above its limit.
func (l Limit) serverHeap(storeCap int64) int64 {
	halfwayFromStore := storeCap/2 + l.bytes/2
	return min(max(halfwayFromStore, l.bytes/3*2), l.bytes/10*9)
}

// ForReplay sets up the garbage collector, and returns the share for a replay's data.
func (l Limit) ForReplay() Heap {
	// The heap has few pointers, so collecting early costs little time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	limit := setHeapLimit(l.replayHeap())
	return Heap{limit: limit, forData: limit - limit/8} // the rest is for the runtime and garbage
}

func (l Limit) replayHeap() int64 {
	if l.wholeMachine {
		return l.bytes / 10 * 9
	}
	return l.bytes / 3 * 2
}
