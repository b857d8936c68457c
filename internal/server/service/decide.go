package service

import (
	"context"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// processStart lets a call be timed by the monotonic clock alone. time.Now also reads the
// wall clock, which makes a batch in memory about 5% slower.
var processStart = time.Now()

// A Call is one request on its way to the store and back.
type Call struct {
	// Values and Cost are the request's fields and cost, as the protocol read them.
	Values policy.Values
	Cost   int
	// Explain asks for each rule's view in the reply.
	Explain bool
	// The protocol sets the Task's ID, and its Peek, Reserve or Charge. Decide fills in a check
	// for each rule that applies, and the Result. Err is set in a batch, where each call fails alone.
	rollcap.Task
}

// Reuse empties a call but keeps its memory. The call then has no fields, a cost of 1,
// and the Peek, Reserve and Charge of kind.
func (c *Call) Reuse(kind rollcap.Request) {
	clear(c.Values)
	kind.Checks = c.Checks[:0]
	c.Values, c.Cost, c.Request = c.Values[:0], 1, kind
	c.ID, c.Explain = "", false
}

// Charged names the rules in which a judged charge was recorded. A repeat has none.
func (c *Call) Charged() (rules []string) {
	for _, check := range c.Checks {
		if hasCost(check) && !c.Result.Repeated {
			rules = append(rules, check.Rule)
		}
	}
	return rules
}

func hasCost(c rollcap.Check) bool { return !c.Skip && !c.NoCost }

// Decide turns a call's fields into checks, and judges them. After an error, the call's
// result is a refusal. If ctx ends before the call goes to the store, nothing is recorded.
func (p *Policy) Decide(ctx context.Context, c *Call) error {
	if err := p.makeChecks(ctx, c); err != nil {
		return err
	}
	took, err := p.answer(ctx, c)
	p.countJudged(ctx, &c.Request, &c.Result, err, took)
	return err
}

// answer gives a call that has its checks a result, and returns the limiter's time. It counts nothing.
func (p *Policy) answer(ctx context.Context, c *Call) (time.Duration, error) {
	took, err := p.ask(ctx, c.ID, c.Request, &c.Result)
	if err == nil && !c.Result.Allowed {
		p.correctCall(ctx, c)
	}
	return took, err
}

func (p *Policy) correctCall(ctx context.Context, c *Call) {
	p.CorrectWaits(ctx, c.Checks, &c.Result, c.checksToPeek)
}

// checksToPeek returns the checks for which a peek has the wait that the call would.
func (c *Call) checksToPeek(p *policy.Policy) ([]rollcap.Check, error) {
	checks, err := p.AppendChecks(nil, c.Values, c.Cost)
	for i := 0; c.Reserve && i < len(checks); i++ {
		checks[i].NoCost = false // a peek would skip it, but a reservation needs room for one unit
	}
	return checks, err
}

func (p *Policy) makeChecks(ctx context.Context, c *Call) (err error) {
	c.Result = rollcap.Result{Checks: c.Result.Checks[:0]}
	if c.Charge {
		c.Checks, err = p.AppendCharges(c.Checks[:0], c.Values, c.Cost)
	} else {
		c.Checks, err = p.AppendChecks(c.Checks[:0], c.Values, c.Cost)
	}
	if err != nil {
		p.CountError(ctx, err)
	}
	return err
}

// Judge passes checks to the limiter, and times and counts the result. It is for a protocol
// that makes its own checks from the policy's rules, any number from each. A refusal then
// needs [Policy.CorrectWaits].
func (p *Policy) Judge(ctx context.Context, request rollcap.Request, result *rollcap.Result) error {
	took, err := p.ask(ctx, "", request, result)
	p.countJudged(ctx, &request, result, err, took)
	return err
}

// ask passes a request to the limiter, and times it.
func (p *Policy) ask(ctx context.Context, id string, request rollcap.Request, result *rollcap.Result) (time.Duration, error) {
	limiter := p.limiter
	if id != "" {
		limiter = limiter.WithID(id)
	}
	began := time.Since(processStart)
	err := limiter.Do(ctx, request, result)
	return time.Since(processStart) - began, err
}

// countJudged counts what the limiter has answered, and the time that it took.
func (p *Policy) countJudged(ctx context.Context, request *rollcap.Request, result *rollcap.Result, err error, took time.Duration) {
	if p.observe != nil {
		p.observe(took.Seconds())
	}
	switch {
	case err != nil:
		p.CountError(ctx, err)
	case request.Charge:
		p.countCharge(ctx, request.Checks, result)
	case !request.Peek:
		p.CountDecision(ctx, request.Checks, result)
	}
}
