package pgstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A transaction has the locks of some logs, and a copy of what it has read. read.go
// reads the logs, apply.go changes them and commit.go writes them back.
type transaction struct {
	*session
	// now is the server's time once it had granted the locks.
	now int64
	// logs are in the order in which every transaction locks them.
	logs    []*lockedLog
	byID    map[logID]*lockedLog
	refunds []refund
	// logWait bounds the wait for each log's lock, and rowWait that for each row.
	logWait, rowWait time.Duration
	// written has the rows that commit has sent.
	written []rowID
}

// A refund is a ticket whose entry a job takes back from a log.
type refund struct {
	log    *lockedLog
	ticket store.Ticket
}

func (r refund) high() int64   { return r.log.id.high }
func (r refund) number() int64 { return int64(r.ticket) }

func newTransaction(jobs []*job) *transaction {
	most := 0
	for _, job := range jobs {
		most += len(job.Item.Logs)
	}
	tx := &transaction{logs: make([]*lockedLog, 0, most), byID: make(map[logID]*lockedLog, most)}
	unused := make([]lockedLog, most)
	for _, job := range jobs {
		ticket := refundedTicket(job.Item)
		for i := range job.Item.Logs {
			log := &job.Item.Logs[i]
			l := tx.log(log)
			if l == nil {
				l, unused = &unused[0], unused[1:]
				l.id, l.window = idOf(log.Digest), log.Window
				tx.byID[l.id] = l
				tx.logs = append(tx.logs, l)
			}
			if ticket != 0 {
				tx.refunds = append(tx.refunds, refund{l, ticket})
			}
		}
	}
	slices.SortFunc(tx.logs, func(a, b *lockedLog) int { return cmp.Compare(a.id.high, b.id.high) })
	return tx
}

func (tx *transaction) log(log *remote.Log) *lockedLog { return tx.byID[idOf(log.Digest)] }

// begin locks and reads the logs. Unless it fails, the transaction must be ended.
func (tx *transaction) begin(ctx context.Context, db *database) error {
	_, err := db.openSessionWith(ctx, func(s *session) error {
		if tx.session != nil {
			tx.forgetReads()
		}
		tx.session = s
		if err := s.findDirect(ctx); err != nil {
			return err
		}
		if s.direct != nil {
			return tx.lockDirectly(ctx)
		}
		return tx.lockByRoutine(ctx)
	})
	return err
}

// forgetReads drops what a connection had read before it died, and so lost its locks.
func (tx *transaction) forgetReads() {
	for _, l := range tx.logs {
		*l = lockedLog{id: l.id, window: l.window}
	}
}
