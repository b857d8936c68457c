package service

import (
	"context"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// A CheckMaker makes a request's checks from a policy. It gives the same rules and keys each
// time, in the same order.
type CheckMaker func(*policy.Policy) ([]rollcap.Check, error)

// CorrectWaits makes a refusal's waits true where a run-time override ends before they do.
//
// A store gives the wait under the limits that it was asked about, which for a block is never.
// So for each time at which an override ends, this peeks under the limits that will then apply.
func (p *Policy) CorrectWaits(ctx context.Context, checks []rollcap.Check, result *rollcap.Result, remake CheckMaker) {
	if !p.mayHaveWrongWait(checks, result) {
		return
	}
	forecast, later := p.desk.Forecast(), *p.Policy
	later.Amend = forecast.Amend
	storeDown := refusedUnjudged(result)
	// An override may have ended even since the checks were made.
	for from := time.Microsecond; from != rollcap.Never && result.RetryAfter >= from; from = forecast.Advance() {
		next, err := remake(&later)
		if err != nil || len(next) != len(checks) {
			return
		}
		if slices.EqualFunc(checks, next, sameLimit) {
			continue
		}
		checks = next
		var peeked rollcap.Result
		if !storeDown {
			err := p.limiter.Do(ctx, rollcap.Request{Checks: checks, Peek: true}, &peeked)
			storeDown = err != nil
		}
		if storeDown {
			peeked = p.leastWaits(checks)
		}
		waitFrom(from, result, &peeked)
	}
}

func (p *Policy) mayHaveWrongWait(checks []rollcap.Check, result *rollcap.Result) bool {
	for i := 0; !result.Allowed && i < len(checks); i++ {
		if p.desk.MayOverride(&checks[i]) {
			return true
		}
	}
	return false
}

func sameLimit(a, b rollcap.Check) bool {
	sameOwnLimit := a.Limit == b.Limit || a.Limit != nil && b.Limit != nil && *a.Limit == *b.Limit
	return a.Skip == b.Skip && sameOwnLimit
}

// refusedUnjudged reports a refusal by a policy that fails open, of what can never fit. Without
// its store, it cannot say when there will be room.
func refusedUnjudged(result *rollcap.Result) bool {
	return slices.ContainsFunc(result.Checks, func(s rollcap.Status) bool { return s.Refused && s.Remaining == 0 && s.NextFree == 0 })
}

// leastWaits is what a peek would give if every log were empty.
func (p *Policy) leastWaits(checks []rollcap.Check) rollcap.Result {
	result := rollcap.Result{Checks: make([]rollcap.Status, len(checks))}
	for i, c := range checks {
		limit := p.Rules[p.RuleIndex(c.Rule)].LimitOf(policy.Claim{Limit: c.Limit})
		if isEnforced(c) && c.Cost > limit {
			result.RetryAfter, result.Checks[i].RetryAfter = rollcap.Never, rollcap.Never
		}
	}
	return result
}

// waitFrom replaces the waits that reach a time with those under the limits from then on.
func waitFrom(from time.Duration, result, peeked *rollcap.Result) {
	result.RetryAfter = max(from, peeked.RetryAfter)
	for i := range result.Checks {
		s := &result.Checks[i]
		if s.RetryAfter < from {
			continue
		}
		blocked := s.NextFree >= s.RetryAfter
		s.RetryAfter = max(from, peeked.Checks[i].RetryAfter)
		if blocked {
			s.NextFree = s.RetryAfter
		}
	}
}
