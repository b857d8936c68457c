package batch

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap/store"
)

// Each call is likely to get the job of the one before, with its alarm still set.
func TestACallTimesOutAtItsOwnDeadline(t *testing.T) {
	const timeout = 3 * longestAlarm
	for _, wait := range []time.Duration{time.Millisecond, longestAlarm, timeout} {
		for _, pause := range []time.Duration{0, longestAlarm / 2, 2 * timeout} {
			synctest.Test(t, func(t *testing.T) {
				release := make(chan error, 1)
				q := New(Config[int]{Timeout: timeout, Flush: func(context.Context, []*Job[int]) error { return <-release }})
				release <- nil
				if err := q.Do(context.Background(), 1, 1); err != nil {
					t.Fatal(err)
				}
				time.Sleep(pause)
				start := time.Now()
				err := q.Retry(context.Background(), 2, 1, start.Add(wait))
				if !errors.Is(err, store.ErrUnavailable) || time.Since(start) != wait {
					t.Errorf("got %v after %v, want a timeout after %v", err, time.Since(start), wait)
				}
				release <- nil
			})
		}
	}
}

func TestACallerWhoGivesUpCanAwaitItsFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newPausingQueue(Config[int]{}), time.Now()
		time.AfterFunc(time.Minute, func() { r.release <- nil })
		awaitTaken, _ := r.Try(t.Context(), 1, 1)
		awaitQueued, _ := r.Try(t.Context(), 2, 1)
		awaitTaken()
		if awaitQueued != nil || time.Since(start) != time.Minute {
			t.Errorf("the wait took %v, want a minute, and none for a job that no flush has", time.Since(start))
		}
	})
}

func TestEachFlushHasAlmostTheWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(Config[int]{Timeout: time.Second, Gathers: true, Linger: time.Hour, Flush: func(ctx context.Context, _ []*Job[int]) error {
			deadline, _ := ctx.Deadline()
			if left := time.Until(deadline); left < 999*time.Millisecond || left > time.Second || ctx.Err() != nil {
				t.Errorf("a flush has %v left, and error %v", left, ctx.Err())
			}
			return nil
		}})
		defer q.Close() // the bubble fails if a goroutine still lingers
		for pause := time.Microsecond; pause < 2*time.Hour; pause *= 3 {
			time.Sleep(pause)
			if err := q.Do(t.Context(), 1, 1); err != nil {
				t.Fatal(err)
			}
		}
	})
}
