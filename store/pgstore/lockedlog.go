package pgstore

import (
	"encoding/binary"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

// A logID is a log's digest as the tables have it. High is also the key of the log's
// advisory lock.
type logID struct{ high, low int64 }

func idOf(d digest.Digest) logID {
	return logID{int64(binary.BigEndian.Uint64(d[:8])), int64(binary.BigEndian.Uint64(d[8:]))}
}

// A lockedLog is a transaction's copy of a log whose advisory lock it has.
type lockedLog struct {
	paged.Log
	id logID
	// window is that of the first job on the log. The server sends the pages at its start.
	window int64
	// ticketLeaves has the leaf of each ticket to refund whose entry has left the root.
	ticketLeaves map[store.Ticket]int64
	// partsAsked says that a direct connection has been asked for those leaves and pages.
	partsAsked bool
	// rowLock, if it is not nil, is someone else's lock on one of the log's rows.
	rowLock *foreignLock

	// stored says that the log had a row, and changed that the commit must write it.
	stored, changed bool
	// expires is the time until which the commit must have the log kept.
	expires int64
	// saved is what the commit stores.
	saved paged.Rows
}

func (l *lockedLog) high() int64         { return l.id.high }
func (l *lockedLog) low() int64          { return l.id.low }
func (l *lockedLog) windowLength() int64 { return l.window }

// timeAt returns the log's own time, which a clock that is set back does not lower.
func (l *lockedLog) timeAt(now int64) int64 { return max(now, l.Latest) }

func (l *lockedLog) hasTicket(ticket store.Ticket) bool {
	return l.Has(ticket, l.ticketLeaves[ticket])
}

// setChanged has the commit write the log, and keep it for a retention.
func (l *lockedLog) setChanged(retain int64) {
	l.changed = true
	l.expires = max(l.expires, l.Latest+retain)
}
