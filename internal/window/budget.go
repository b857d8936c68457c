package window

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Budget counts bytes against a cap. It is safe for concurrent use.
type Budget struct {
	Max  int64
	used atomic.Int64
}

// Take claims bytes unless that would pass the cap. A negative claim, as when
// something shrinks, always succeeds.
func (b *Budget) Take(bytes int64) bool {
	for {
		used := b.used.Load()
		if bytes > 0 && bytes > b.Max-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

// Give returns bytes that were taken.
func (b *Budget) Give(bytes int64) { b.used.Add(-bytes) }

// Used returns the bytes taken and not given back.
func (b *Budget) Used() int64 { return b.used.Load() }

const wordBytes = 8

// spareWords holds freed rings by the logarithm of their size, so that logs that
// come and go allocate nothing. The garbage collector empties it.
var spareWords [8]sync.Pool

func newWords(size int) []uint64 {
	if first, ok := spareWords[bits.TrailingZeros(uint(size))].Get().(*uint64); ok {
		return unsafe.Slice(first, size)
	}
	return make([]uint64, size)
}

func recycleWords(first *uint64, size int) {
	if first != nil {
		spareWords[bits.TrailingZeros(uint(size))].Put(first)
	}
}
