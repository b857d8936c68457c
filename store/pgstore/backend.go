package pgstore

import (
	"context"
	"errors"
	"time"

	"github.com/rollcap/rollcap/store/internal/batch"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// maxUnexplained bounds a batch's retries after conflicts whose cause was not found.
const maxUnexplained = 16

// maxLogs bounds a transaction's locks, given the size of the server's lock table. A
// default server gets 128. With 256, calls under 16 rules are about a fifth faster.
func maxLogs(lockTable int) int { return min(max(lockTable/50, 128), 256) }

// A backend implements [remote.Backend].
type backend struct {
	db           *database
	clock        func() time.Time
	queue        *batch.Queue[*remote.Request]
	lockWait     *lockWait
	foreignLocks *foreignLocks
}

type job = batch.Job[*remote.Request]

func newBackend(db *database, clock func() time.Time, punctual bool) *backend {
	b := &backend{db: db, clock: clock, lockWait: &lockWait{least: db.shortLockWait(), most: db.timeout / 2}}
	b.foreignLocks = newForeignLocks(db, b.lockWait)
	// A transaction costs the server as much as twenty logs, so only a full one is
	// worth running beside another. With 16 rules, the spare lanes add half to the rate.
	// Without Punctual, a lone caller gets a quarter fewer refusals a second.
	b.queue = batch.New(batch.Config[*remote.Request]{Flush: b.flush, Timeout: db.timeout, SpareLanes: 2, MaxWeight: maxLogs(db.lockTable), Punctual: punctual})
	return b
}

// Do implements [remote.Backend]. A request that meets a foreign lock waits outside
// the queue until that lock is released.
func (b *backend) Do(ctx context.Context, request *remote.Request) error {
	deadline := time.Now().Add(b.db.timeout)
	err := b.queue.Do(ctx, request, len(request.Logs))
	for {
		blocked, ok := errors.AsType[blockedError](err)
		if !ok {
			return err
		}
		if err := b.foreignLocks.await(ctx, blocked.lock, deadline); err != nil {
			return err
		}
		err = b.queue.Retry(ctx, request, len(request.Logs), deadline)
	}
}

func (b *backend) close() {
	b.queue.Close()
	b.foreignLocks.close()
}

// flush does the jobs in one transaction. If that meets someone else's lock, it
// finds out which logs are blocked and does the jobs that do not need them.
//
// Only a transaction that the server says it has rolled back is repeated, so a write
// whose reply is lost counts once or not at all.
func (b *backend) flush(ctx context.Context, jobs []*job) error {
	if len(jobs) == 1 {
		done, err := b.doLone(ctx, jobs[0])
		if done || err != nil {
			return err
		}
	}
	unexplained := 0
	for {
		jobs = b.foreignLocks.dropBlocked(jobs)
		if len(jobs) == 0 {
			return nil
		}
		tx := newTransaction(jobs)
		// The waits double after each conflict whose cause was not found, such as a lock
		// on a whole table.
		tx.logWait = min(b.lockWait.get(), b.db.timeout>>unexplained) << unexplained
		tx.rowWait = min(b.db.shortLockWait(), b.db.timeout>>unexplained) << unexplained
		err := b.transact(ctx, tx, jobs)
		if sqlState(err) == codeOutOfMemory && len(jobs) > 1 {
			b.flushHalves(ctx, jobs)
			return nil
		}
		if sqlState(err) == codeNoStatement && tx.session != nil && tx.direct != nil {
			continue // with the routines
		}
		if !isConflict(err) || unexplained == maxUnexplained {
			return err
		}
		found, err := b.foreignLocks.discover(ctx, tx)
		if err != nil && !isConflict(err) {
			return err
		}
		if !found {
			unexplained++
		}
	}
}

// flushHalves flushes each half by itself. It is for jobs whose locks do not all fit
// in the server's lock table.
func (b *backend) flushHalves(ctx context.Context, jobs []*job) {
	for _, half := range [][]*job{jobs[:len(jobs)/2], jobs[len(jobs)/2:]} {
		if err := b.flush(ctx, half); err != nil {
			for _, job := range half {
				job.Err = err
			}
		}
	}
}

// transact does the jobs in a transaction, from its start to its end.
func (b *backend) transact(ctx context.Context, tx *transaction, jobs []*job) error {
	start := time.Now()
	if err := tx.begin(ctx, b.db); err != nil {
		return err
	}
	defer tx.end(ctx)
	b.lockWait.raise(time.Since(start))
	b.foreignLocks.setRowLocks(tx.logs)
	if b.clock != nil {
		tx.now = b.clock().UnixMicro()
	}
	if err := tx.applyAll(ctx, jobs); err != nil {
		return err
	}
	return tx.commit(ctx)
}
