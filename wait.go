package rollcap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap/store"
)

// Wait blocks until the request is admitted and recorded, or ctx ends. If the
// request can never fit, or not before the context's deadline, Wait fails at once
// with [ErrWaitTooLong] and the refusal.
//
// A wait that returns either of those errors is not charged. To make sure of that,
// Wait lets a call that is already with the store finish, which takes at most the
// store's timeout, and returns its admission even if ctx has ended meanwhile.
//
// Callers who wait for the same rule and key take turns, but no room is set aside for
// them: a call that arrives at the right moment may come first.
func (l *Limiter) Wait(ctx context.Context, keys ...string) (Decision, error) {
	if l.local != nil {
		d, err := l.Allow(ctx, keys...)
		if err != nil || d.Allowed {
			return d, err
		}
	} else if err := l.validate(keys); err != nil {
		return Decision{}, err
	}
	var request Request
	for i, key := range keys {
		request.Checks = append(request.Checks, Check{Rule: l.rules[i].Name, Key: key, Cost: 1})
	}
	var result Result
	var turn *turn
	defer func() { turn.end() }()
	for {
		if err := l.doToTheEnd(ctx, request, &result); err != nil {
			return Decision{}, err
		}
		if result.Allowed {
			return result.Decision, nil
		}
		err := checkWait(ctx, result.RetryAfter)
		if err != nil {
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

// doToTheEnd is Do, but ctx cannot interrupt a call that has begun.
func (l *Limiter) doToTheEnd(ctx context.Context, request Request, result *Result) error {
	if err := l.usable(ctx); err != nil {
		return err
	}
	err := l.Do(context.WithoutCancel(ctx), request, result)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		// The store's own timeout may have left a charge, so it must not pass for ctx's error.
		return fmt.Errorf("%w: no answer in time", ErrUnavailable)
	}
	if err != nil {
		return err
	}
	if l.failOpen && result.Degraded && ctx.Err() != nil {
		return ErrUnavailable // FailOpen does not admit a caller who has left
	}
	return nil
}

func checkWait(ctx context.Context, wait time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if wait == Never {
		return fmt.Errorf("%w: the cost is above a limit, so the request can never fit", ErrWaitTooLong)
	}
	if deadline, ok := ctx.Deadline(); ok && wait >= time.Until(deadline) {
		return fmt.Errorf("%w: the request fits in %v, which is past the deadline", ErrWaitTooLong, wait)
	}
	return nil
}
