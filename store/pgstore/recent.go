package pgstore

import (
	"sync/atomic"
	"time"
)

// recentLogs is what an instance last saw of some logs. It only saves round trips, so it
// may be out of date or have forgotten any of them.
type recentLogs [4096]atomic.Pointer[recentLog]

// A recentLog does not change once it is in [recentLogs].
type recentLog struct {
	id logID
	// long says that the log had pages.
	long bool
	// root is nil if the log had no row, or if its row is not known.
	root []byte
	// busyUntil is set if other instances were changing the log too often to guess its root.
	busyUntil time.Time
}

func (r *recentLogs) slot(id logID) *atomic.Pointer[recentLog] {
	return &r[uint64(id.low)%uint64(len(r))]
}

// get guesses that a log which it does not remember has no row.
func (r *recentLogs) get(id logID) recentLog {
	known := r.slot(id).Load()
	if known == nil || known.id != id {
		return recentLog{id: id}
	}
	return *known
}

func (r *recentLogs) put(log recentLog) { r.slot(log.id).Store(&log) }

func (r *recentLogs) isLong(l *lockedLog) bool { return r.get(l.id).long }

// noteLength records whether a log that has just been read is long.
func (r *recentLogs) noteLength(l *lockedLog) {
	if l.HasPages() != l.partsAsked {
		r.put(recentLog{id: l.id, long: l.HasPages()})
	}
}

// noteSaved records what a commit is about to store.
func (r *recentLogs) noteSaved(l *lockedLog) {
	known := r.get(l.id)
	known.long, known.root = l.saved.Height > 0, l.saved.Root
	r.put(known)
}
