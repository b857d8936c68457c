package batch

import (
	"sync"
	"sync/atomic"
	"time"
)

// A Job is one call in a batch.
type Job[T any] struct {
	Item T
	// Err is for Flush to fail this job alone.
	Err error

	// These are set with Queue.mu locked.
	weight   int
	deadline time.Time
	flight   *flight // nil until a lane takes the job

	// awaited is set while the caller waits. Whoever clears it decides how the wait ends:
	// a lane, the alarm or the caller.
	awaited atomic.Bool
	// answers tells the caller whether the job is done, or else past its deadline.
	answers chan bool

	// The alarm stays set when the job goes back to the pool, so that most calls touch no
	// timer. alarmAt is zero unless it is set. Queue.mu guards both.
	alarm   *time.Timer
	alarmAt time.Time
}

// A flight is what the jobs of one batch share.
type flight struct {
	// callers counts those who are still waiting, and flush counts 1 until the flush ends.
	callers, flush sync.WaitGroup
}

// answer ends the caller's wait, unless it has ended. The caller may then reuse the job.
func (j *Job[T]) answer(done bool) {
	wasAwaited := j.awaited.Swap(false)
	if wasAwaited {
		j.answers <- done
	}
}

// stopWaiting tells the job's lane, if it has one, that the caller has moved on.
func (j *Job[T]) stopWaiting() {
	if j.flight != nil {
		j.flight.callers.Done()
	}
}

func (q *Queue[T]) newJob(item T) *Job[T] {
	job, _ := q.jobPool.Get().(*Job[T])
	if job == nil {
		job = &Job[T]{answers: make(chan bool, 1)}
	}
	job.Item = item
	return job
}

// finish returns the result of a job that is done, and puts the job back in the pool.
func (q *Queue[T]) finish(job *Job[T]) error {
	job.stopWaiting()
	var none T
	err := job.Err
	job.Item, job.Err = none, nil
	q.jobPool.Put(job)
	return err
}

// longestAlarm bounds how long a finished job's alarm keeps it and its queue in memory.
const longestAlarm = time.Second

// setAlarmLocked makes sure that the job's alarm rings no later than its deadline.
func (q *Queue[T]) setAlarmLocked(job *Job[T]) {
	if !job.alarmAt.IsZero() && !job.alarmAt.After(job.deadline) {
		return
	}
	now := time.Now()
	wait := min(job.deadline.Sub(now), longestAlarm)
	job.alarmAt = now.Add(wait)
	if job.alarm == nil {
		job.alarm = time.AfterFunc(wait, func() { q.ring(job) })
	} else {
		job.alarm.Reset(wait)
	}
}

// ring ends the wait of a job that is past its deadline. An earlier call may have set the alarm.
func (q *Queue[T]) ring(job *Job[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	job.alarmAt = time.Time{}
	switch {
	case !job.awaited.Load():
	case time.Until(job.deadline) > 0:
		q.setAlarmLocked(job)
	default:
		job.answer(false)
	}
}
