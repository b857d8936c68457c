package window

import "sync/atomic"

// A Budget counts bytes against a cap. It is safe for concurrent use.
type Budget struct {
	Max int64
	// Source, if set, grants the bytes in place of Max.
	Source Source
	used   atomic.Int64
}

// A Source is memory that several budgets share.
type Source interface {
	// Take grants or refuses bytes, which the budget already counts as used.
	Take(bytes int64) bool
	Give(bytes int64)
}

// Take claims bytes unless that would pass the cap. A negative claim, as when
// something shrinks, always succeeds.
func (b *Budget) Take(bytes int64) bool {
	if bytes <= 0 {
		b.Give(-bytes)
		return true
	}
	if b.Source != nil {
		b.used.Add(bytes)
		granted := b.Source.Take(bytes)
		if !granted {
			b.used.Add(-bytes)
		}
		return granted
	}
	for {
		used := b.used.Load()
		if bytes > b.Max-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

// Give returns bytes that were taken.
func (b *Budget) Give(bytes int64) {
	b.used.Add(-bytes)
	if b.Source != nil {
		b.Source.Give(bytes)
	}
}

// Used returns the bytes taken and not given back.
func (b *Budget) Used() int64 { return b.used.Load() }
