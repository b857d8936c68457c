package batch

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"
)

func (q *Queue[T]) mostLanes() int { return q.config.Lanes + q.config.SpareLanes }

// needsLaneLocked reports whether so much waiting weight is worth an nth lane.
func (q *Queue[T]) needsLaneLocked(nth, weight int) bool {
	if nth <= q.config.Lanes {
		return true
	}
	return nth <= q.mostLanes() && weight >= q.config.MaxWeight && q.flushesAreQuick.Load()
}

// startLane has a goroutine run a lane that has been counted as busy.
func (q *Queue[T]) startLane() {
	select {
	case q.idleLanes <- struct{}{}:
	default:
		go q.runLanes()
	}
}

// runLanes runs a lane, and then any that start before Config.Linger has passed.
func (q *Queue[T]) runLanes() {
	q.runLane(q.takeBatch(nil, false))
	if q.config.Linger == 0 {
		return
	}
	for end := time.After(q.config.Linger); ; {
		select {
		case _, open := <-q.idleLanes:
			if !open {
				return
			}
			q.runLane(q.takeBatch(nil, false))
		case <-end:
			return
		}
	}
}

// runLane flushes a batch, and then others until none is left for this lane.
func (q *Queue[T]) runLane(jobs []*Job[T]) {
	for jobs != nil {
		flight := jobs[0].flight
		succeeded := q.flush(jobs)
		flight.flush.Done()
		if len(jobs) > 1 {
			// This lets callers who call again at once join the next batch. Without it batches
			// are small, and an admission on disk takes at least half as much CPU time again.
			flight.callers.Wait()
		}
		jobs = q.takeBatch(jobs[:0], succeeded)
	}
}

// takeBatch appends a lane's next batch to jobs. If there is none, it ends the lane and
// returns nil. succeeded is the result of the lane's last flush.
func (q *Queue[T]) takeBatch(jobs []*Job[T], succeeded bool) []*Job[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.config.Gathers {
		q.gatherLocked()
	}
	now := time.Now()
	if succeeded {
		q.lastSuccess = now
	}
	if q.busyLanes > q.config.Lanes {
		q.lastBacklog = now
	}
	if q.needsLaneLocked(q.busyLanes, q.waitingWeight) {
		jobs = q.appendWaitingLocked(jobs, now)
	}
	if len(jobs) == 0 {
		q.busyLanes--
		q.lanes.Done()
		return nil
	}
	q.noteBatchLocked(len(jobs))
	shared := new(flight)
	shared.callers.Add(len(jobs))
	shared.flush.Add(1)
	for _, job := range jobs {
		job.flight = shared
	}
	return jobs
}

func (q *Queue[T]) noteBatchLocked(jobs int) { q.recentJobs = max(jobs, q.recentJobs*7/8) }

// gatherLocked lets other goroutines run for as long as they add jobs to a batch that is
// smaller than recent ones. It unlocks the queue meanwhile. The first of a burst of callers
// would otherwise have a flush to itself, and all the others would then wait for the next
// together, with nothing left for the processors to do.
func (q *Queue[T]) gatherLocked() {
	for seen := -1; len(q.waiting) > seen && len(q.waiting) < q.recentJobs*7/8 && q.waitingWeight < q.config.MaxWeight; {
		seen = len(q.waiting)
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
	}
}

// appendWaitingLocked moves waiting jobs to a batch until it is full. It drops those that
// are abandoned, and fails those that should be shed.
func (q *Queue[T]) appendWaitingLocked(jobs []*Job[T], now time.Time) []*Job[T] {
	removed, batchWeight := 0, 0
	for _, job := range q.waiting {
		shed := q.shouldShedLocked(job, now)
		wanted := !shed && job.awaited.Load()
		if wanted && len(jobs) > 0 && batchWeight+job.weight > q.config.MaxWeight {
			q.lastBacklog = now
			break
		}
		removed++
		q.waitingWeight -= job.weight
		switch {
		case wanted:
			batchWeight += job.weight
			jobs = append(jobs, job)
		case shed:
			job.Err = errBacklog
			job.answer(true)
		}
	}
	q.waiting = slices.Delete(q.waiting, 0, removed)
	return jobs
}

// flush does a batch and answers its callers. It reports whether any job succeeded.
func (q *Queue[T]) flush(jobs []*Job[T]) (succeeded bool) {
	start := time.Now()
	ctx := q.flushContext(start)
	err := q.config.Flush(ctx, jobs)
	q.flushesAreQuick.Store(q.isQuick(time.Since(start)))
	if err != nil && ctx.Err() != nil {
		err = q.timeoutError()
	}
	for _, job := range jobs {
		job.Err = cmp.Or(job.Err, err)
		succeeded = succeeded || job.Err == nil
		job.answer(true)
	}
	return succeeded
}

// A sharedContext bounds the flushes that start before a certain time.
type sharedContext struct {
	ctx         context.Context
	startBefore time.Time
}

// flushContext returns the context for a flush. Those that start within a thousandth of the
// timeout share one, which gives a lone caller on disk with NoSync a quarter more admissions.
func (q *Queue[T]) flushContext(start time.Time) context.Context {
	last := q.lastContext.Load()
	if last != nil && start.Before(last.startBefore) {
		return last.ctx
	}
	ctx, cancel := context.WithDeadline(context.Background(), start.Add(q.config.Timeout))
	_ = cancel // its deadline ends it
	q.lastContext.Store(&sharedContext{ctx, start.Add(q.config.Timeout / 1000)})
	return ctx
}
