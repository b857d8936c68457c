package storetest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

// testImpatientCallers has callers give up at ever later points of a request and send it
// again, so that the store is often still at work on a call whose caller has left.
func (s Subject) testImpatientCallers(t *testing.T) {
	const callers, each, limit = 8, 10, 1000
	rules := rulesOf(per(limit, time.Hour), per(limit, time.Hour))
	s.scenario(t, "a request with an id is charged once", rules, func(f *fixture, l *rollcap.Limiter) {
		var ids atomic.Int64
		together(callers, func() {
			for range each {
				id := fmt.Sprint(ids.Add(1))
				f.retryImpatiently(l.WithID(id), "kai", "game")
			}
		})
		// One more request shows each rule's count, since it has room to spare in the other.
		f.expect(l, allowed(limit-callers*each-1), "kai", "other")
		f.expect(l, allowed(limit-callers*each-1), "other", "game")
	})
}

// retryImpatiently sends a request with ever longer timeouts, until it is admitted.
func (f *fixture) retryImpatiently(l *rollcap.Limiter, keys ...string) {
	request := rollcap.Request{Checks: checksFor(l, keys)}
	if f.explicit {
		request.At = time.UnixMicro(f.now.Load())
	}
	for timeout := 20 * time.Microsecond; timeout < time.Minute; timeout *= 2 {
		var result rollcap.Result
		ctx, cancel := context.WithTimeout(f.ctx, timeout)
		err := l.Do(ctx, request, &result)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			continue
		}
		if err != nil || !result.Allowed {
			f.t.Errorf("got %+v and %v, want an admission", result.Decision, err)
		}
		return
	}
	f.t.Error("the request was never answered")
}
