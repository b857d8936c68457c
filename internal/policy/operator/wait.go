package operator

import (
	"context"
	"math"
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
func (p *Policy) CorrectWaits(ctx context.Context, limiter *rollcap.Limiter, checks []rollcap.Check, result *rollcap.Result, remake CheckMaker) {
	if !p.mayHaveWrongWait(checks, result) {
		return
	}
	forecast, later := p.forecast(), *p.described
	later.Amend = forecast.amend
	storeDown := RefusedUnjudged(result)
	// An override may have ended even since the checks were made.
	for from := time.Microsecond; from != rollcap.Never && result.RetryAfter >= from; from = forecast.advance() {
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
			err := limiter.Do(ctx, rollcap.Request{Checks: checks, Peek: true}, &peeked)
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
		if p.mayOverride(&checks[i]) {
			return true
		}
	}
	return false
}

func sameLimit(a, b rollcap.Check) bool {
	sameOwnLimit := a.Limit == b.Limit || a.Limit != nil && b.Limit != nil && *a.Limit == *b.Limit
	return a.Skip == b.Skip && sameOwnLimit
}

// RefusedUnjudged reports a refusal by a policy that fails open, of what can never fit. Without
// its store, it cannot say when there will be room.
func RefusedUnjudged(result *rollcap.Result) bool {
	return slices.ContainsFunc(result.Checks, func(s rollcap.Status) bool { return s.Refused && s.Remaining == 0 && s.NextFree == 0 })
}

// leastWaits is what a peek would give if every log were empty.
func (p *Policy) leastWaits(checks []rollcap.Check) rollcap.Result {
	result := rollcap.Result{Checks: make([]rollcap.Status, len(checks))}
	for i, c := range checks {
		limit := p.described.Rules[p.described.RuleIndex(c.Rule)].LimitOf(policy.Claim{Limit: c.Limit})
		if !c.Skip && !c.NoCost && !c.Shadow && c.Cost > limit {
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

// mayOverride reports whether an override can have been applied to a check.
func (p *Policy) mayOverride(check *rollcap.Check) bool {
	return (check.Limit != nil || check.Skip) && p.indexes[p.described.RuleIndex(check.Rule)].hasHadOverride.Load()
}

// A forecast amends claims as they will be amended at later times, if nothing new is set.
type forecast struct {
	policy *Policy
	// began and at are times by the store's clock.
	began, at int64
	// next is the first end among the overrides that have been applied since at was set.
	next int64
}

// forecast starts at the present.
func (p *Policy) forecast() *forecast {
	now := p.desk.clock.now()
	return &forecast{policy: p, began: now, at: now, next: math.MaxInt64}
}

// amend is [Policy.Amend] at the forecast's time.
func (f *forecast) amend(rule int, values policy.Values, key string) (limit *int, since *time.Time) {
	found := f.policy.find(rule, values, key, f.at)
	if found.override != nil {
		f.next = min(f.next, found.override.until)
	}
	return found.terms()
}

// advance moves on to when the first of the overrides that amend has just applied will end, and
// returns how long after the start that is. It returns [rollcap.Never] if there were none.
func (f *forecast) advance() time.Duration {
	if f.next == math.MaxInt64 {
		return rollcap.Never
	}
	f.at, f.next = f.next, math.MaxInt64
	return duration(f.at - f.began)
}
