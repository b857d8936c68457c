package pgstore

import (
	"context"

	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

// commit stores the logs that have changed. If none has, it sends nothing.
func (tx *transaction) commit(ctx context.Context) error {
	w := writes{rows: make([]rowID, 0, len(tx.logs))}
	for _, l := range tx.logs {
		if l.changed {
			w.add(l)
		}
	}
	if len(w.rows) == 0 {
		return nil
	}
	tx.written = w.rows
	m := message{session: tx.session}
	if tx.rowWait != tx.logWait {
		m.limitLockWait(tx.rowWait)
	}
	w.addStatements(&m)
	m.add(commitStatement, nil)
	if len(tx.logs) == 1 {
		tx.db.recent.noteSaved(tx.logs[0])
	}
	return m.send(ctx)
}

// writes are the rows that a transaction stores.
type writes struct {
	rows                    []rowID
	dropped, added, updated []*lockedLog
	parts                   []part
}

// A part is a row of rollcap_parts: a page, or the leaf of a ticket.
type part struct {
	paged.Page
	log  *lockedLog
	leaf int64
}

func (w *writes) add(l *lockedLog) {
	l.saved = l.Save()
	if l.saved.Root == nil && !l.stored {
		return
	}
	w.rows = append(w.rows, rowID{log: l.id})
	switch {
	case l.saved.Root == nil:
		w.dropped = append(w.dropped, l) // the sweeper removes its parts
	case l.stored:
		w.updated = append(w.updated, l)
	default:
		w.added = append(w.added, l)
	}
	for _, page := range l.saved.Pages {
		w.addPart(part{page, l, page.ID})
	}
	for _, t := range l.saved.Tickets {
		w.addPart(part{paged.Page{Key: paged.Key{ID: int64(t.Ticket)}}, l, t.Leaf})
	}
}

func (w *writes) addPart(p part) {
	w.rows = append(w.rows, rowID{p.log.id, p.Key})
	w.parts = append(w.parts, p)
}

func (w *writes) addStatements(m *message) {
	drop, add, put, datas := callDropLogs, callAddLogs, callPutLogs, hexTexts[*lockedLog]
	if m.session.direct != nil {
		drop, add, put, datas = dropLogs, addLogs, putLogs, byteas
	}
	if len(w.dropped) > 0 {
		m.add(drop, nil, bigints(w.dropped, (*lockedLog).high), bigints(w.dropped, (*lockedLog).low))
	}
	writeRoots := func(st *statement, logs []*lockedLog) {
		if len(logs) == 0 {
			return
		}
		m.add(st, nil, bigints(logs, (*lockedLog).high), bigints(logs, (*lockedLog).low),
			bigints(logs, func(l *lockedLog) int64 { return l.expires }),
			bigints(logs, func(l *lockedLog) int64 { return l.saved.Floor }),
			smallints(logs, func(l *lockedLog) int { return l.saved.Height }),
			datas(logs, func(l *lockedLog) []byte { return l.saved.Root }))
	}
	writeRoots(add, w.added)
	writeRoots(put, w.updated)
	if len(w.parts) > 0 {
		m.add(callPutParts, nil,
			bigints(w.parts, func(p part) int64 { return p.log.id.high }),
			bigints(w.parts, func(p part) int64 { return p.log.id.low }),
			smallints(w.parts, func(p part) int { return p.Height }),
			bigints(w.parts, func(p part) int64 { return p.ID }),
			bigints(w.parts, func(p part) int64 { return p.leaf }),
			bigints(w.parts, func(p part) int64 { return p.log.expires }),
			hexTexts(w.parts, func(p part) []byte { return p.Data }))
	}
}
