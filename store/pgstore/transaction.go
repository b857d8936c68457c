package pgstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

// A transaction has the locks of some logs, and a copy of what it has read. This file
// reads the logs, apply.go changes them and commit.go writes them back.
type transaction struct {
	*session
	// now is the server's time once it had granted the locks.
	now int64
	// logs are in the order in which every transaction locks them.
	logs []*lockedLog
	byID map[logID]*lockedLog
	// logWait bounds the wait for each log's lock, and rowWait that for each row.
	logWait, rowWait time.Duration
	// written has the rows that commit has sent.
	written []rowID
}

func newTransaction(jobs []*job) *transaction {
	tx := &transaction{byID: make(map[logID]*lockedLog, len(jobs))}
	for _, job := range jobs {
		for _, log := range job.Item.Logs {
			id := idOf(log.Digest)
			if tx.byID[id] == nil {
				l := &lockedLog{id: id, window: log.Window}
				tx.byID[id] = l
				tx.logs = append(tx.logs, l)
			}
		}
	}
	slices.SortFunc(tx.logs, func(a, b *lockedLog) int { return cmp.Compare(a.id.high, b.id.high) })
	return tx
}

func (tx *transaction) log(log *remote.Log) *lockedLog { return tx.byID[idOf(log.Digest)] }

// begin locks and reads the logs. Unless it fails, the transaction must be ended.
func (tx *transaction) begin(ctx context.Context, db *database, jobs []*job) error {
	var highs, windows, refunds, tickets array
	for _, l := range tx.logs {
		highs.addNumber(l.id.high)
		windows.addNumber(l.window)
	}
	for _, job := range jobs {
		ticket := refundedTicket(job.Item)
		if ticket == 0 {
			continue
		}
		for _, log := range job.Item.Logs {
			refunds.addNumber(idOf(log.Digest).high)
			tickets.addNumber(int64(ticket))
		}
	}
	m := db.newMessage()
	m.call("rollcap_lock", m.argument(timeoutLiteral(tx.logWait), "text"),
		m.bigints(highs), m.bigints(windows), m.bigints(refunds), m.bigints(tickets))
	// The procedure has set this timeout to the wait for a lock, which is too short.
	m.add("SET LOCAL idle_in_transaction_session_timeout = " + timeoutLiteral(db.timeout))
	s, rows, err := db.openSession(ctx, beginSQL+m.sql())
	if err != nil {
		return err
	}
	const now, pid, roots, parts = 0, 1, 2, 3
	r := rows[0]
	tx.session = s
	tx.now = r.number(now)
	s.serverPID = r.number(pid)
	s.lockedAt = tx.now
	tx.loadRoots(r[roots])
	tx.loadParts(r[parts])
	return nil
}

// loadRoots reads a list of roots, each as its high, low and data.
func (tx *transaction) loadRoots(roots words) {
	for len(roots) > 0 {
		l := tx.byID[roots.nextLogID()]
		data := unhex(roots.next())
		if l == nil {
			continue // it only shares its lock with one of the transaction's logs
		}
		l.stored = true
		l.Load(data)
	}
}

// loadParts reads a list of parts, each as its high, low, height, id, leaf and data.
// A part of height 0 gives the leaf of a ticket, and any other is a page.
func (tx *transaction) loadParts(parts words) {
	for len(parts) > 0 {
		l := tx.byID[parts.nextLogID()]
		key := paged.Key{Height: int(parts.nextNumber()), ID: parts.nextNumber()}
		leaf := parts.nextNumber()
		data := unhex(parts.next())
		if l == nil {
			continue // as in loadRoots
		}
		if key.Height > 0 {
			l.Supply(key, data)
			continue
		}
		if l.ticketLeaves == nil {
			l.ticketLeaves = map[store.Ticket]int64{}
		}
		l.ticketLeaves[store.Ticket(key.ID)] = leaf
	}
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
	rows, err := tx.send(ctx, "SELECT rollcap_get_pages("+literals(logs.highs, logs.lows, heights, ids)+")")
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
