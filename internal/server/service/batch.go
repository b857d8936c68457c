package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/together"
)

// MaxBatch is the most calls in a batch.
const MaxBatch = 1000

// batchTime is how long a batch may wait for slots, and then how long it may go on starting calls.
const batchTime = 10 * time.Second

var errLate = fmt.Errorf("%w: the batch has taken %v", rollcap.ErrOverloaded, batchTime)

var errNoSlots = fmt.Errorf("%w: other batches have left no room for %v", rollcap.ErrOverloaded, batchTime)

// AwaitBatch waits until there are slots for a batch of up to so many calls. It comes
// before the calls are decoded, since that is what takes the memory.
func (p *Policy) AwaitBatch(ctx context.Context, calls int) (release func(), err error) {
	slots := int64(min(calls, MaxBatch))
	wait, cancel := context.WithTimeout(ctx, batchTime)
	defer cancel()
	if err := p.service.batchSlots.Acquire(wait, slots); err != nil {
		err = cmp.Or(ctx.Err(), errNoSlots)
		p.CountError(ctx, err)
		return nil, err
	}
	return func() { p.service.batchSlots.Release(slots) }, nil
}

// DecideAll judges each call on its own, with the results of judging them in order.
// Once the store is found unavailable, the rest go to it together and in no order.
// Otherwise each would wait out its timeout in turn. A policy that judges locally keeps
// the order, since its calls then no longer wait for the store.
func (p *Policy) DecideAll(ctx context.Context, calls []Call) {
	if p.service.inMemory { // rounds would take about 7% more CPU time
		p.decideInTurn(ctx, calls)
		return
	}
	began := time.Now()
	rounds := p.planRounds(ctx, calls)
	for len(rounds) > 0 {
		round := rounds[0]
		rounds = rounds[1:]
		if time.Since(began) < batchTime {
			p.judgeTogether(ctx, round)
		} else {
			for _, c := range round {
				c.Err = errLate
				p.CountError(ctx, c.Err)
			}
		}
		if len(rounds) > 1 && !p.JudgesLocally && slices.ContainsFunc(round, (*Call).metOutage) {
			rounds = [][]*Call{slices.Concat(rounds...)}
		}
	}
}

// decideInTurn judges one call after another, and counts them all afterwards. Batches that count
// as they go contend for the policy's counters, which makes refusals up to 60% slower.
func (p *Policy) decideInTurn(ctx context.Context, calls []Call) {
	type timedCall struct {
		*Call
		took time.Duration
	}
	judged := make([]timedCall, 0, len(calls))
	for i := range calls {
		c := timedCall{Call: &calls[i]}
		c.Err = p.makeChecks(ctx, c.Call)
		if c.Err == nil {
			c.took, c.Err = p.answer(ctx, c.Call)
			judged = append(judged, c)
		}
	}
	for _, c := range judged {
		p.countJudged(ctx, &c.Request, &c.Result, c.Err, c.took)
	}
}

// judgeTogether lets no call wait for another.
func (p *Policy) judgeTogether(ctx context.Context, calls []*Call) {
	tasks := make([]*rollcap.Task, len(calls))
	for i, c := range calls {
		tasks[i] = &c.Task
	}
	began := time.Now()
	p.limiter.DoAll(ctx, tasks)
	took := time.Since(began)
	var refused []*Call
	for _, c := range calls {
		p.countJudged(ctx, &c.Request, &c.Result, c.Err, took)
		if c.Err == nil && !c.Result.Allowed {
			refused = append(refused, c)
		}
	}
	together.Each(refused, func(c *Call) { p.correctCall(ctx, c) })
}

// metOutage reports whether the store was unavailable for a call.
func (c *Call) metOutage() bool {
	return c.Result.Degraded || errors.Is(c.Err, rollcap.ErrUnavailable) || operator.RefusedUnjudged(&c.Result)
}

// planRounds makes the calls' checks, and puts each valid call in the round after the
// last that has one of its logs. The calls of a round can then go to the store together.
func (p *Policy) planRounds(ctx context.Context, calls []Call) (rounds [][]*Call) {
	type log struct{ rule, key string }
	next := make(map[log]int, len(calls))
	for i := range calls {
		c := &calls[i]
		c.Err = p.makeChecks(ctx, c)
		if c.Err != nil {
			continue
		}
		round := 0
		// Calls that repeat each other have the same logs, or else none but their id's.
		byID := c.ID != "" && !slices.ContainsFunc(c.Checks, isEnforced)
		if byID {
			round = next[log{key: c.ID}]
		}
		for _, check := range c.Checks {
			round = max(round, next[log{check.Rule, check.Key}])
		}
		for _, check := range c.Checks {
			if !check.Skip {
				next[log{check.Rule, check.Key}] = round + 1
			}
		}
		if byID {
			next[log{key: c.ID}] = round + 1
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], c)
	}
	return rounds
}

func isEnforced(c rollcap.Check) bool { return hasCost(c) && !c.Shadow }
