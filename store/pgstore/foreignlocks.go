package pgstore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcap/rollcap/store"
)

const (
	// rememberFor is how long a lock is remembered. One that lasts is then found again.
	rememberFor = time.Minute
	// maxBlockedCalls keeps the calls on one lock from filling the queue when it ends.
	maxBlockedCalls = 8 << 10
)

// A foreignLock is a lock on a log that someone else has held for longer than a
// transaction would wait. It is on the log's advisory lock, which every call needs,
// or on one of its rows, which only writes need.
type foreignLock struct {
	log logID
	// holder names whoever has the advisory lock, and waited is how long a transaction
	// waited for it.
	holder string
	waited time.Duration
	// row is what is locked if holder is empty.
	row rowID

	// forgotten is closed once the lock is released, or is to be looked for again.
	forgotten chan struct{}
	expiry    *time.Timer
}

func (lock *foreignLock) onRow() bool { return lock.holder == "" }

// A blockedError is how a flush hands back a job that it did not do.
type blockedError struct{ lock *foreignLock }

func (blockedError) Error() string { return "another transaction has locked the key's log" }

// foreignLocks are those that this instance knows of. Calls wait for them here, outside
// the queue and with no connection, while one goroutine asks the server which have ended.
type foreignLocks struct {
	db       *database
	lockWait *lockWait
	watcher  sync.WaitGroup

	mu    sync.Mutex
	byLog map[logID]*foreignLock
	// awaited counts the calls that are waiting for each lock.
	awaited          map[*foreignLock]int
	watching, closed bool
}

func newForeignLocks(db *database, wait *lockWait) *foreignLocks {
	return &foreignLocks{db: db, lockWait: wait, byLog: map[logID]*foreignLock{}, awaited: map[*foreignLock]int{}}
}

// discover looks for the locks that made a transaction fail.
func (f *foreignLocks) discover(ctx context.Context, tx *transaction) (found bool, err error) {
	if len(tx.written) > 0 {
		locked, err := f.db.lockedRows(ctx, tx.written)
		for _, row := range locked {
			f.add(&foreignLock{log: row.log, row: row})
		}
		return len(locked) > 0, err
	}
	logs := make([]logID, len(tx.logs))
	for i, l := range tx.logs {
		logs[i] = l.id
	}
	holders, err := f.db.lockHolders(ctx, logs)
	for _, log := range logs {
		if holder := holders[log.high]; holder != "" {
			f.add(&foreignLock{log: log, holder: holder, waited: tx.logWait})
		}
	}
	return len(holders) > 0, err
}

// add replaces any earlier lock on the same log.
func (f *foreignLocks) add(lock *foreignLock) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier := f.byLog[lock.log]; earlier != nil {
		f.forgetLocked(earlier)
	}
	lock.forgotten = make(chan struct{})
	lock.expiry = time.AfterFunc(rememberFor, func() { f.forget(lock) })
	f.byLog[lock.log] = lock
}

func (f *foreignLocks) forget(lock *foreignLock) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forgetLocked(lock)
}

func (f *foreignLocks) forgetLocked(lock *foreignLock) {
	if f.byLog[lock.log] == lock {
		delete(f.byLog, lock.log)
		lock.expiry.Stop()
		close(lock.forgotten)
	}
}

// dropBlocked gives a [blockedError] to each job that needs an advisory lock which
// someone else has. It returns the other jobs, with no error.
func (f *foreignLocks) dropBlocked(jobs []*job) []*job {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, job := range jobs {
		job.Err = nil
		for i := range job.Item.Logs {
			if lock := f.byLog[idOf(job.Item.Logs[i].Digest)]; lock != nil && !lock.onRow() {
				job.Err = blockedError{lock}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job *job) bool { return job.Err != nil })
}

func (f *foreignLocks) has(log logID) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.byLog[log] != nil
}

// setRowLocks tells each log of any lock on its rows.
func (f *foreignLocks) setRowLocks(logs []*lockedLog) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range logs {
		if lock := f.byLog[l.id]; lock != nil && lock.onRow() {
			l.rowLock = lock
		}
	}
}

// await returns nil once the call should try again.
func (f *foreignLocks) await(ctx context.Context, lock *foreignLock, deadline time.Time) error {
	if err := f.addWaiter(lock); err != nil {
		return err
	}
	defer f.removeWaiter(lock)
	select {
	case <-lock.forgotten:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(deadline)):
		return fmt.Errorf("%w: PostgreSQL: another transaction has locked this key's log (high = %d) for the call's whole %v",
			store.ErrUnavailable, lock.log.high, f.db.timeout)
	}
}

func (f *foreignLocks) addWaiter(lock *foreignLock) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.closed:
		return store.ErrClosed
	case f.awaited[lock] >= maxBlockedCalls:
		return fmt.Errorf("%w: %d calls are waiting for a key that another transaction has locked", store.ErrOverloaded, maxBlockedCalls)
	}
	f.awaited[lock]++
	if !f.watching {
		f.watching = true
		f.watcher.Go(f.watch)
	}
	return nil
}

func (f *foreignLocks) removeWaiter(lock *foreignLock) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.awaited[lock]--
	if f.awaited[lock] == 0 {
		delete(f.awaited, lock)
	}
}

// close wakes the calls that are waiting. No flush may be running.
func (f *foreignLocks) close() {
	f.mu.Lock()
	f.closed = true
	for _, lock := range f.byLog {
		f.forgetLocked(lock)
	}
	f.mu.Unlock()
	f.watcher.Wait()
}
