package rollcap

import (
	"context"
	"fmt"
	"strings"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
)

// Do is the general call: each check has its own key, cost and limit, and gets
// its own status. Do overwrites result and reuses its memory.
// After an error, result is a refusal without statuses.
func (l *Limiter) Do(ctx context.Context, request Request, result *Result) error {
	*result = Result{Checks: result.Checks[:0]}
	if l.hasShortWay() && l.isPlain(&request) && ctx.Err() == nil {
		check := &request.Checks[0]
		v, ok := l.local.SpendOne(check.Key, multiplyCosts(check.Cost, l.cost))
		if ok {
			result.Decision = newDecision(v.Room, v.Wait)
			result.Checks = append(result.Checks, newStatus(v, false))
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

// doWithKeys is Do with a check for each rule. It copies the keys, so that the callers of
// Allow who never come here can keep theirs on the stack.
func (l *Limiter) doWithKeys(ctx context.Context, request Request, keys []string) (Result, error) {
	if err := l.validateKeyCount(keys); err != nil {
		return Result{}, err
	}
	checks := make([]Check, 0, fewChecks)
	for i, key := range keys {
		checks = append(checks, Check{Rule: l.rules[i].Name, Key: strings.Clone(key), Cost: 1})
	}
	request.Checks = checks
	var result Result
	err := l.do(ctx, &request, &result)
	return result, err
}

// newCall validates all of a request but its checks, and returns a call without any.
func (l *Limiter) newCall(request *Request) (store.Call, error) {
	call := store.Call{At: store.Clock, WantNextFree: true}
	switch {
	case len(request.Checks) < 1 || len(request.Checks) > MaxChecks:
		return call, fmt.Errorf("%w: %d checks, want 1 to %d", ErrInvalid, len(request.Checks), MaxChecks)
	case l.cost < 1:
		return call, costError(l.cost)
	case request.Peek && request.Reserve:
		return call, fmt.Errorf("%w: a request cannot both peek and reserve", ErrInvalid)
	case request.Charge && (request.Peek || request.Reserve):
		return call, fmt.Errorf("%w: a charge can neither peek nor reserve", ErrInvalid)
	case request.Charge && !l.chargesAfter:
		return call, fmt.Errorf("%w: no rule charges afterwards, so there is nothing to charge", ErrInvalid)
	case request.Peek:
		call.Op = store.Peek
	case request.Reserve:
		call.Op = store.Reserve
	}
	if l.id != "" {
		if err := l.validateID(); err != nil {
			return call, err
		}
	}
	if !request.At.IsZero() {
		if err := validateTime(request.At); err != nil {
			return call, err
		}
		call.At = request.At.UnixMicro()
	}
	return call, nil
}

// do turns a request into a store's call, and its verdicts into the result.
func (l *Limiter) do(ctx context.Context, request *Request, result *Result) error {
	call, err := l.newCall(request)
	if err != nil {
		return err
	}
	var few [fewChecks]store.Check
	checks := few[:0]
	if len(request.Checks) > manyChecks {
		checks = make([]store.Check, 0, len(request.Checks))
	} else if l.mostChecks(request) > fewChecks {
		var many [manyChecks]store.Check
		checks = many[:0]
	}
	call.Checks, err = l.appendChecks(checks, request)
	if err != nil {
		return err
	}
	d, err := l.decide(ctx, &call)
	if err != nil {
		return err
	}
	result.Decision = d
	result.Checks = l.appendStatuses(result.Checks, request, call.Checks)
	if request.Reserve && l.recorded(d) {
		result.Reservation = l.reservation(&call, d)
	}
	return nil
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

// appendChecks is the one place where a request becomes a store's checks.
func (l *Limiter) appendChecks(checks []store.Check, request *Request) ([]store.Check, error) {
	for i := range request.Checks {
		c := &request.Checks[i]
		rule := l.ruleIndex(c.Rule)
		if rule < 0 {
			return nil, l.ruleNameError()
		}
		if l.skips(request, c) {
			continue
		}
		check, err := l.newCheck(request, rule, c)
		if err != nil {
			return nil, err
		}
		for j := range checks {
			if checks[j].Log == check.Log {
				return nil, fmt.Errorf("%w: two checks put one key to %s, want one", ErrInvalid, l.rules[rule].label(rule))
			}
		}
		if request.Charge {
			checks = l.plan.AppendCharge(checks, check)
		} else {
			checks = l.plan.AppendAdmission(checks, check)
		}
	}
	if l.id != "" {
		checks = l.plan.AppendOnce(checks, l.idKey(request, checks))
	}
	return checks, nil
}

// skips reports whether a check on a known rule is left unjudged.
func (p *policy) skips(request *Request, c *Check) bool {
	if c.Skip || !c.NoCost && !request.Charge {
		return c.Skip
	}
	chargesAfter := p.rules[p.ruleIndex(c.Rule)].ChargeAfter
	if request.Charge {
		return c.NoCost || !chargesAfter
	}
	return !chargesAfter && !(request.Reserve && p.canSettle)
}

// newCheck validates a check that is not skipped.
func (l *Limiter) newCheck(request *Request, rule int, c *Check) (store.Check, error) {
	check := store.Check{Log: store.Log{Rule: rule, Key: c.Key}, Limit: int64(l.rules[rule].Limit), Shadow: c.Shadow}
	if invalidKey(c.Key) {
		return check, l.keyError(rule, c.Key)
	}
	costIsKnown := request.Charge || !c.NoCost && !l.rules[rule].ChargeAfter
	if costIsKnown && c.Cost < 1 {
		return check, costError(c.Cost)
	}
	if costIsKnown {
		check.Cost = multiplyCosts(c.Cost, l.cost)
	}
	if c.Since != nil {
		if !l.hasModes {
			return check, lacksFeature("Check.Since")
		}
		check.Since = max(c.Since.UnixMicro(), 0)
	}
	if c.Limit != nil {
		check.Limit = int64(*c.Limit)
		return check, validateLimit(*c.Limit)
	}
	return check, nil
}

// multiplyCosts cannot overflow. It caps each cost at a value that is still above every limit.
func multiplyCosts(a, b int) int64 { return int64(min(a, MaxLimit+1)) * int64(min(b, MaxLimit+1)) }

// appendStatuses appends a status for each of a request's checks, from those that it became.
func (p *policy) appendStatuses(statuses []Status, request *Request, judged []store.Check) []Status {
	for i := range request.Checks {
		if p.skips(request, &request.Checks[i]) {
			statuses = append(statuses, Status{Remaining: Unlimited})
			continue
		}
		v, banned, rest := decision.Outcome(judged)
		statuses = append(statuses, newStatus(v, banned))
		judged = rest
	}
	return statuses
}

func newStatus(v store.Verdict, banned bool) Status {
	return Status{Refused: v.Wait != 0, Banned: banned, Remaining: int(v.Room), RetryAfter: duration(v.Wait), NextFree: duration(v.NextFree)}
}
