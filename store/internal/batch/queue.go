package batch

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap/store"
)

// A Queue is safe for concurrent use.
type Queue[T any] struct {
	config Config[T]
	// jobPool has finished jobs, with their channels and alarms. Without it an unsynced
	// admission on disk takes about 45% more CPU time.
	jobPool sync.Pool
	lanes   sync.WaitGroup
	// idleLanes wakes a goroutine that lingers, and endLingering closes it.
	idleLanes    chan struct{}
	endLingering func()
	// flushesAreQuick says that the last flush was short enough to allow spare lanes.
	flushesAreQuick atomic.Bool
	lastContext     atomic.Pointer[sharedContext]

	mu            sync.Mutex
	waiting       []*Job[T]
	waitingWeight int
	busyLanes     int
	closed        bool
	// recentJobs is the size of the largest recent batch. It fades with each smaller one.
	recentJobs int
	// lastSuccess is when a flush last did a job, and lastBacklog when there was last
	// more to do than one batch could take.
	lastSuccess, lastBacklog time.Time
}

// New returns a queue. It has goroutines only while it has work, and for Config.Linger after.
func New[T any](config Config[T]) *Queue[T] {
	config.Lanes = cmp.Or(config.Lanes, 1)
	config.MaxWaiting = cmp.Or(config.MaxWaiting, defaultMaxWaiting)
	idleLanes := make(chan struct{})
	return &Queue[T]{config: config, idleLanes: idleLanes, endLingering: sync.OnceFunc(func() { close(idleLanes) })}
}

// Do has item flushed. If ctx ends or the timeout passes first, Do returns at once. A
// flush may then still use the item, so the caller must not touch it again.
//
// The timeout gives store.ErrUnavailable or, if the store is answering and only has too
// much to do, store.ErrOverloaded.
func (q *Queue[T]) Do(ctx context.Context, item T, weight int) error {
	_, err := q.Try(ctx, item, weight)
	return err
}

// Try is Do for a caller who may have to undo the item. If it gives up while a
// flush has the item, awaitFlush waits for that flush to end. Otherwise awaitFlush
// is nil, and no flush will get the item.
func (q *Queue[T]) Try(ctx context.Context, item T, weight int) (awaitFlush func(), err error) {
	return q.submit(ctx, item, weight, time.Now().Add(q.config.Timeout), q.config.Punctual && ctx.Done() == nil)
}

// Retry is Do for an item that a flush has handed back undone. The item keeps the
// deadline of its first call.
func (q *Queue[T]) Retry(ctx context.Context, item T, weight int, deadline time.Time) error {
	// A flush may outlast the deadline, so it cannot run on the caller's goroutine.
	_, err := q.submit(ctx, item, weight, deadline, false)
	return err
}

// Close refuses further calls, and waits for those that it has.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.lanes.Wait()
	q.endLingering()
}

// submit queues a job, starts a lane if one is needed, and waits for the result.
func (q *Queue[T]) submit(ctx context.Context, item T, weight int, deadline time.Time, callerMayFlush bool) (awaitFlush func(), err error) {
	job := q.newJob(item)
	q.mu.Lock()
	job.weight, job.deadline, job.flight = weight, deadline, nil
	if err := q.checkOpenAndNotFullLocked(); err != nil {
		q.mu.Unlock()
		return nil, err
	}
	startsLane := q.needsLaneLocked(q.busyLanes+1, q.waitingWeight+job.weight)
	if startsLane {
		q.busyLanes++
		q.lanes.Add(1)
	}
	if startsLane && callerMayFlush && len(q.waiting) == 0 {
		q.noteBatchLocked(1)
		q.mu.Unlock()
		return nil, q.flushAlone(job)
	}
	job.awaited.Store(true)
	q.setAlarmLocked(job)
	q.waiting = append(q.waiting, job)
	q.waitingWeight += job.weight
	q.mu.Unlock()
	if startsLane {
		q.startLane()
	}
	return q.await(ctx, job)
}

func (q *Queue[T]) checkOpenAndNotFullLocked() error {
	switch {
	case q.closed:
		return store.ErrClosed
	case len(q.waiting) < q.config.MaxWaiting:
		return nil
	}
	// While a flush hangs, the callers who gave up must not fill the queue.
	for len(q.waiting) > 0 && !q.waiting[0].awaited.Load() {
		q.waitingWeight -= q.waiting[0].weight
		q.waiting[0] = nil
		q.waiting = q.waiting[1:]
	}
	if len(q.waiting) < q.config.MaxWaiting {
		return nil
	}
	return fmt.Errorf("%w: %d calls are waiting", store.ErrOverloaded, len(q.waiting))
}

// flushAlone has the caller serve as a lane for its own job. It leaves any jobs that
// arrive meanwhile to a goroutine.
func (q *Queue[T]) flushAlone(job *Job[T]) error {
	succeeded := q.flush([]*Job[T]{job})
	next := q.takeBatch(nil, succeeded)
	if next != nil {
		go q.runLane(next)
	}
	return q.finish(job)
}

// await waits for a queued job, and abandons it if ctx ends or its deadline passes.
func (q *Queue[T]) await(ctx context.Context, job *Job[T]) (awaitFlush func(), err error) {
	var done bool
	if ctx.Done() == nil { // a select costs more
		done = <-job.answers
	} else {
		select {
		case done = <-job.answers:
		case <-ctx.Done():
			job.awaited.Store(false)
			err = ctx.Err()
		}
	}
	if done {
		return nil, q.finish(job)
	}
	q.mu.Lock()
	job.stopWaiting()
	if job.flight != nil {
		awaitFlush = job.flight.flush.Wait
	}
	overloaded := q.delayedByBacklogLocked(job)
	q.mu.Unlock()
	switch {
	case err != nil:
		return awaitFlush, err
	case overloaded:
		return awaitFlush, errBacklog
	}
	return awaitFlush, q.timeoutError()
}
