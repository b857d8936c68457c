package pgstore

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

// lockByRoutine locks and reads the logs on a connection that is not direct.
func (tx *transaction) lockByRoutine(ctx context.Context) error {
	m := message{session: tx.session}
	m.add(beginStatement, nil)
	m.add(callLock, tx.loadRoutineAnswer, []byte(milliseconds(tx.logWait)),
		bigints(tx.logs, (*lockedLog).high), bigints(tx.logs, (*lockedLog).windowLength),
		bigints(tx.refunds, refund.high), bigints(tx.refunds, refund.number))
	// The routine has set this timeout to the wait for a lock, which is too short.
	m.add(&statement{sql: "SET LOCAL idle_in_transaction_session_timeout = " + timeoutLiteral(tx.db.timeout)}, nil)
	return m.send(ctx)
}

// loadRoutineAnswer reads the row of rollcap_lock. Each of its roots is a high, a low and
// data. Each of its parts also has a height, an id and a leaf before the data.
func (tx *transaction) loadRoutineAnswer(r row) {
	tx.now, tx.serverPID = r.bigint(0), r.integer(1)
	tx.startedBy = tx.now
	for roots := words(r[2]); len(roots) > 0; {
		tx.loadRoot(roots.nextLogID(), unhex(roots.next()))
	}
	for parts := words(r[3]); len(parts) > 0; {
		tx.loadPart(parts.nextLogID(), paged.Key{Height: int(parts.nextNumber()), ID: parts.nextNumber()}, parts.nextNumber(), unhex(parts.next()))
	}
}

// errReadOnly is what rollcap_lock raises.
var errReadOnly = &pgconn.PgError{Severity: "ERROR", Code: codeReadOnly, Message: "the server is read-only: connect to the primary"}

// lockDirectly locks and reads the logs on a direct connection. The parts of a long log
// take a second message, unless the instance knew that it is long.
func (tx *transaction) lockDirectly(ctx context.Context) error {
	m := message{session: tx.session}
	m.add(beginStatement, nil)
	if tx.logWait != tx.db.shortLockWait() {
		m.limitLockWait(tx.logWait)
	}
	highs := bigints(tx.logs, (*lockedLog).high)
	m.add(lockLogs, nil, highs)
	tx.askForParts(&m, tx.db.recent.isLong)
	now, err := m.sendWithRead(ctx, highs, tx.loadRoot)
	if err != nil {
		return err
	}
	tx.now = now
	for _, l := range tx.logs {
		tx.db.recent.noteLength(l)
	}
	m = message{session: tx.session}
	tx.askForParts(&m, func(l *lockedLog) bool { return l.HasPages() && !l.partsAsked })
	if len(m.readers) == 0 {
		return nil
	}
	return m.send(ctx)
}

// sendWithRead ends a message on a direct connection by reading roots, and then the time.
// load must not keep its data.
func (m *message) sendWithRead(ctx context.Context, highs column, load func(id logID, data []byte)) (now int64, err error) {
	var readOnly bool
	m.add(readRoots, func(r row) {
		if r[0] != nil {
			load(logID{r.bigint(0), r.bigint(1)}, r[2])
			return
		}
		readOnly, now = r.bigint(1) == 1, r.unixMicros(2)
	}, highs)
	sentAt := time.Now()
	if err := m.send(ctx); err != nil {
		return 0, err
	}
	s := m.session
	if readOnly {
		s.broken = true // the next connection may reach the primary
		return 0, storeError(errReadOnly)
	}
	s.direct.serverTime, s.direct.askedAt = now, sentAt
	s.identifyServer()
	return now, nil
}

// askForParts has a message read what rollcap_lock would add to some of the roots.
func (tx *transaction) askForParts(m *message, wanted func(*lockedLog) bool) {
	var logs []*lockedLog
	for _, l := range tx.logs {
		if wanted(l) {
			l.partsAsked = true
			logs = append(logs, l)
		}
	}
	if len(logs) == 0 {
		return
	}
	load := func(r row) {
		tx.loadPart(logID{r.bigint(0), r.bigint(1)}, paged.Key{Height: int(r.bigint(2)), ID: r.bigint(3)}, r.bigint(4), r[5])
	}
	m.add(readWindowStarts, load, bigints(logs, (*lockedLog).high), bigints(logs, (*lockedLog).windowLength))
	refunds := slices.DeleteFunc(slices.Clone(tx.refunds), func(r refund) bool { return !slices.Contains(logs, r.log) })
	if len(refunds) > 0 {
		m.add(readRefunds, load, bigints(refunds, refund.high), bigints(refunds, refund.number))
	}
}

func (tx *transaction) loadRoot(id logID, data []byte) {
	l := tx.byID[id]
	if l == nil {
		return // it only shares its lock with one of the transaction's logs
	}
	l.stored = true
	l.Load(data)
}

// loadPart takes a page or, at height 0, the leaf of a ticket.
func (tx *transaction) loadPart(id logID, key paged.Key, leaf int64, data []byte) {
	l := tx.byID[id]
	if l == nil {
		return // as in loadRoot
	}
	if key.Height > 0 {
		l.Supply(key, bytes.Clone(data))
		return
	}
	if l.ticketLeaves == nil {
		l.ticketLeaves = map[store.Ticket]int64{}
	}
	l.ticketLeaves[store.Ticket(key.ID)] = leaf
}

// fetchWantedPages supplies every page that a log has found lacking.
func (tx *transaction) fetchWantedPages(ctx context.Context) error {
	var logs idArrays
	var heights, ids array
	for _, l := range tx.logs {
		for _, key := range l.Wanted {
			logs.addID(l.id)
			heights.addNumber(int64(key.Height))
			ids.addNumber(key.ID)
		}
	}
	rows, err := tx.send(ctx, stallMark(tx.db.timeout)+"SELECT rollcap_get_pages("+literals(logs.highs, logs.lows, heights, ids)+")")
	if err != nil {
		return err
	}
	for _, l := range tx.logs {
		for len(l.Wanted) > 0 {
			l.Supply(l.Wanted[0], unhex(rows[0][0])) // which takes the page off Wanted
			rows = rows[1:]
		}
	}
	return nil
}
