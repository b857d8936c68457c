package rollcap

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
)

// Do is the general call: each check has its own key, cost and limit, and gets
// its own status. Do overwrites result and reuses its memory.
// After an error, result is a refusal without statuses.
func (l *Limiter) Do(ctx context.Context, request Request, result *Result) error {
	*result = Result{Checks: result.Checks[:0]}
	if l.hasShortWay() && l.isPlain(&request) && ctx.Err() == nil {
		check := &request.Checks[0]
		v, outcome := l.local.SpendOne(check.Key, l.costOf(check), l.firstBan)
		if outcome != memory.Undecided {
			result.Decision = newDecision(v.Room, v.Wait, Marks{Banned: outcome == memory.Banned})
			result.Checks = appendStatus(result.Checks, v, result.Banned)
			return nil
		}
	}
	return l.do(ctx, &request, result)
}

// isPlain reports whether a request asks only what Allow would of the first rule. It must
// look at every field of Request and Check, because the short way ignores the rest.
func (l *Limiter) isPlain(r *Request) bool {
	if len(r.Checks) != 1 || r.Peek || r.Reserve || r.Charge || !r.At.IsZero() {
		return false
	}
	c := &r.Checks[0]
	isUsual := c.Limit == nil && c.Since == nil && !c.Skip && !c.Shadow && !c.NoCost
	return isUsual && c.Rule == l.rules[0].Name && !invalidKey(c.Key) && c.Cost >= 1
}

// doWithKeys is Do with a check for each rule.
func (l *Limiter) doWithKeys(ctx context.Context, request Request, keys []string) (Result, error) {
	if err := l.validateKeyCount(keys); err != nil {
		return Result{}, err
	}
	checks := make([]Check, 0, fewChecks)
	for i, key := range keys {
		checks = append(checks, Check{Rule: l.rules[i].Name, Key: key, Cost: 1})
	}
	request.Checks = checks
	var result Result
	err := l.do(ctx, &request, &result)
	return result, err
}

// startCall validates all of a request but its checks, and sets the rest of a call.
func (l *Limiter) startCall(call *store.Call, request *Request) error {
	call.At, call.WantNextFree = store.Clock, true
	switch {
	case len(request.Checks) < 1 || len(request.Checks) > MaxChecks:
		return fmt.Errorf("%w: %d checks, want 1 to %d", ErrInvalid, len(request.Checks), MaxChecks)
	case l.cost < 1:
		return costError(l.cost)
	case request.Peek && request.Reserve:
		return fmt.Errorf("%w: a request cannot both peek and reserve", ErrInvalid)
	case request.Charge && (request.Peek || request.Reserve):
		return fmt.Errorf("%w: a charge can neither peek nor reserve", ErrInvalid)
	case request.Charge && !l.chargesAfter:
		return fmt.Errorf("%w: no rule charges afterwards, so there is nothing to charge", ErrInvalid)
	case request.Peek:
		call.Op = store.Peek
	case request.Reserve:
		call.Op = store.Reserve
	}
	if request.At.IsZero() {
		return nil
	}
	call.At = request.At.UnixMicro()
	return validateTime(request.At)
}

// do turns a request into a store's call, and its verdicts into the result.
func (l *Limiter) do(ctx context.Context, request *Request, result *Result) error {
	var call store.Call
	err := l.startCall(&call, request)
	if err != nil {
		return err
	}
	var few [fewChecks]store.Check
	checks := few[:0]
	if most := l.mostChecks(request); most > manyChecks {
		checks = make([]store.Check, 0, most)
	} else if most > fewChecks {
		var many [manyChecks]store.Check
		checks = many[:0]
	}
	call.Checks, err = l.appendChecks(checks, request)
	if err != nil {
		return err
	}
	degraded, err := l.decide(ctx, &call)
	if err != nil {
		return err
	}
	l.fillResult(result, request, &call, degraded)
	return nil
}

// fillResult gives an empty result the verdicts of a request's call.
func (l *Limiter) fillResult(result *Result, request *Request, call *store.Call, degraded bool) {
	result.Decision = l.sumUp(call, degraded)
	result.Checks = l.appendStatuses(result.Checks, request, call.Checks)
	if request.Reserve && l.recorded(result.Decision) {
		result.Reservation = l.reservation(call, degraded)
	}
}

// mostChecks returns how many checks a request can become, with its bans and its id.
func (l *Limiter) mostChecks(request *Request) int {
	n := len(request.Checks)
	if l.bans {
		n *= 2
	}
	if l.id != "" {
		n++
	}
	return n
}

// appendChecks validates a request's checks, and appends the store's checks for them.
// checks must have zeroed room for [Limiter.mostChecks].
func (l *Limiter) appendChecks(checks []store.Check, request *Request) ([]store.Check, error) {
	highest := -1 // of the rules so far
	for i := range request.Checks {
		c := &request.Checks[i]
		rule := i
		if i >= len(l.rules) || l.rules[i].Name != c.Rule {
			rule = l.ruleIndex(c.Rule)
		}
		if rule < 0 {
			return nil, l.ruleNameError()
		}
		if l.skips(request, c) {
			continue
		}
		last := len(checks)
		for j := 0; rule <= highest && j < last; j++ {
			if checks[j].Rule == rule && checks[j].Key == c.Key {
				return nil, fmt.Errorf("%w: two checks put one key to %s, want one", ErrInvalid, l.rules[rule].label(rule))
			}
		}
		checks, highest = checks[:last+1], max(highest, rule)
		check := &checks[last]
		check.Rule, check.Key, check.Shadow = rule, c.Key, c.Shadow
		if err := l.fillCheck(check, request, c); err != nil {
			return nil, err
		}
		if request.Charge {
			checks = l.plan.AppendCharge(checks[:last], *check)
		} else if l.bans || check.Cost == 0 { // otherwise the plan would change nothing
			checks = l.plan.AppendAdmission(checks[:last], *check)
		}
	}
	if l.id == "" {
		return checks, nil
	}
	if err := l.validateID(); err != nil {
		return nil, err
	}
	key := l.appendIDKey(make([]byte, 0, maxPlainIDKey), idKind(request), l.id, checks)
	return l.plan.AppendOnce(checks, string(key)), nil
}

// skips reports whether a check on a known rule is left unjudged.
func (p *policy) skips(request *Request, c *Check) bool {
	return c.Skip || (c.NoCost || request.Charge) && p.hasNoUse(request, c)
}

// hasNoUse reports whether a check in a charge, or one with NoCost, would do nothing.
func (p *policy) hasNoUse(request *Request, c *Check) bool {
	chargesAfter := p.rules[p.ruleIndex(c.Rule)].ChargeAfter
	if request.Charge {
		return c.NoCost || !chargesAfter
	}
	canBeSettled := request.Reserve && p.canSettle
	return !chargesAfter && !canBeSettled
}

// fillCheck validates c, and gives a check that has its log the cost, limit and Since.
// A cost that is not yet known stays 0.
func (l *Limiter) fillCheck(check *store.Check, request *Request, c *Check) error {
	rule := &l.rules[check.Rule]
	if invalidKey(c.Key) {
		return l.keyError(check.Rule, c.Key)
	}
	costIsKnown := request.Charge || !c.NoCost && !rule.ChargeAfter
	if costIsKnown && c.Cost < 1 {
		return costError(c.Cost)
	}
	if costIsKnown {
		check.Cost = l.costOf(c)
	}
	if c.Since != nil {
		if !l.hasModes {
			return lacksFeature("Check.Since")
		}
		check.Since = max(c.Since.UnixMicro(), 0)
	}
	if c.Limit != nil {
		check.Limit = int64(*c.Limit)
		return validateLimit(*c.Limit)
	}
	check.Limit = int64(rule.Limit)
	return nil
}

// capCost keeps sums and products of costs from overflowing. Its cap is still above every limit.
func capCost(cost int) int { return min(cost, MaxLimit+1) }

// costOf returns a check's cost in this view.
func (l *Limiter) costOf(c *Check) int64 { return int64(capCost(c.Cost)) * int64(l.cost) }

// appendStatuses appends a status for each of a request's checks, from those that it became.
func (p *policy) appendStatuses(statuses []Status, request *Request, judged []store.Check) []Status {
	for i := range request.Checks {
		if p.skips(request, &request.Checks[i]) {
			statuses = append(statuses, Status{Remaining: Unlimited})
			continue
		}
		if !p.bans {
			statuses, judged = appendStatus(statuses, judged[0].Verdict, false), judged[1:]
			continue
		}
		v, banned, rest := decision.Outcome(judged)
		statuses, judged = appendStatus(statuses, v, banned), rest
	}
	return statuses
}

// appendStatus fills the status in place, which is quicker than copying one in.
func appendStatus(statuses []Status, v store.Verdict, banned bool) []Status {
	statuses = append(statuses, Status{})
	s := &statuses[len(statuses)-1]
	s.Refused, s.Banned = v.Wait != 0, banned
	s.Remaining, s.RetryAfter, s.NextFree = int(v.Room), duration(v.Wait), duration(v.NextFree)
	return statuses
}
