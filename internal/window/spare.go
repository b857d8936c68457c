package window

import (
	"slices"
	"sync"
	"unsafe"
)

// runSizes are the sizes in which a log's only run is allocated, with its header.
var runSizes = [...]int{minRunBytes, 2 * minRunBytes, maxRunBytes}

// spareRuns keeps freed runs of each size, so that logs that come and go allocate nothing.
// The garbage collector empties it.
var spareRuns [len(runSizes)]sync.Pool

// runSizeIndex returns the index of the smallest size that has so many bytes, or else of the largest.
func runSizeIndex(bytes int) int {
	i, _ := slices.BinarySearch(runSizes[:], min(bytes, maxRunBytes))
	return i
}

// runBytesFor returns the size of a run that so many bytes of records would half fill.
func runBytesFor(used int) int { return runSizes[runSizeIndex(runHeaderBytes+2*used+wordBytes)] }

// newRun returns an empty run, with its space after its header. It needs so many bytes to have
// been taken from the budget.
func newRun(bytes int) run {
	header, found := spareRuns[runSizeIndex(bytes)].Get().(*runHeader)
	if !found {
		header = (*runHeader)(unsafe.Pointer(&make([]uint64, bytes/wordBytes)[0]))
	}
	*header = emptyHeader(bytes)
	return runAt(unsafe.Pointer(header))
}

// runAt returns a run from newRun, given its header.
func runAt(header unsafe.Pointer) run {
	return run{(*runHeader)(header), (*byte)(unsafe.Add(header, runHeaderBytes))}
}

func recycleRun(r run) { spareRuns[runSizeIndex(r.bytes())].Put(r.runHeader) }
