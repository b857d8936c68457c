package rollcap

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap/store"
)

// Wait blocks until the request is admitted and recorded, or ctx ends. If the
// request can never fit, or not before the context's deadline, Wait fails at once
// with [ErrWaitTooLong] and the refusal. A wait that fails is not charged.
//
// Callers that one rule and key hold up take turns, but no room is set aside for
// them: a call that arrives at the right moment may come first.
func (l *Limiter) Wait(ctx context.Context, keys ...string) (Decision, error) {
	d, err := l.Allow(ctx, keys...)
	if err != nil || d.Allowed {
		return d, err
	}
	var request Request
	for i, key := range keys {
		request.Checks = append(request.Checks, Check{Rule: l.rules[i].Name, Key: key, Cost: 1})
	}
	var result Result
	var turn *turn
	defer func() { turn.end() }()
	for {
		if err := l.Do(ctx, request, &result); err != nil || result.Allowed {
			return result.Decision, err
		}
		if err := checkWait(ctx, result.RetryAfter); err != nil {
			return result.Decision, err
		}
		rule := slices.IndexFunc(result.Checks, func(s Status) bool { return s.RetryAfter == result.RetryAfter })
		blocker := store.Log{Rule: rule, Key: keys[rule]}
		if turn != nil && turn.log == blocker {
			err = turn.sleep(ctx, result.RetryAfter)
		} else {
			turn.end()
			turn, err = l.waiters.await(ctx, blocker, l.cost)
		}
		if err != nil {
			return Decision{}, err
		}
	}
}

func checkWait(ctx context.Context, wait time.Duration) error {
	if wait == Never {
		return fmt.Errorf("%w: the cost is above a limit, so the request can never fit", ErrWaitTooLong)
	}
	if deadline, ok := ctx.Deadline(); ok && wait >= time.Until(deadline) {
		return fmt.Errorf("%w: the request fits in %v, which is past the deadline", ErrWaitTooLong, wait)
	}
	return nil
}
