package grpclimit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/internal/guard"
)

// A Guard judges calls by one limiter or policy. Its methods are server interceptors, and
// are safe for concurrent use.
type Guard struct {
	core    guard.Guard[*incoming]
	options Options
	// keys and violations have one for each rule, unless the policy is from a file.
	keys       []Key
	violations []violation
	workspaces sync.Pool
}

type binding = guard.Binding[*incoming]

// An incoming is a call with its context.
type incoming struct {
	ctx context.Context
	Call
}

// A workspace is the memory that one call needs. Pooling it halves the time of an
// admission.
type workspace struct {
	call    incoming
	checks  []rollcap.Check
	result  rollcap.Result
	scratch guard.Scratch
	status  statusBuffer
}

var errNoLimiter = fmt.Errorf("%w: a guard needs a limiter", rollcap.ErrInvalid)

// New returns a guard that takes one key for each of the limiter's rules, in rule
// order. Options may be nil. A mistake in the keys is a [rollcap.ErrInvalid].
func New(limiter *rollcap.Limiter, options *Options, keys ...Key) (*Guard, error) {
	if limiter == nil {
		return nil, errNoLimiter
	}
	g, rules := &Guard{keys: slices.Clone(keys)}, limiter.Rules()
	if len(keys) != len(rules) {
		return nil, fmt.Errorf("%w: %d keys for %d rules, want one key for each rule", rollcap.ErrInvalid, len(keys), len(rules))
	}
	for i, key := range keys {
		if err := key.validate(); err != nil {
			return nil, fmt.Errorf("%w (key %d)", err, i+1)
		}
		g.violations = append(g.violations, newViolation(rules[i].Name, describe(rules[i].Limit, rules[i].Window)))
	}
	return g.start(guard.Fixed(limiter), options, guard.Config[*incoming]{})
}

// start applies the options to a new guard, and has it follow its policy.
func (g *Guard) start(live *guard.Live, options *Options, config guard.Config[*incoming]) (*Guard, error) {
	if options != nil {
		g.options = *options
	}
	g.workspaces.New = func() any { return &workspace{checks: make([]rollcap.Check, len(g.keys))} }
	config.Logger, config.Estimates = g.options.Logger, estimates(g.options.Estimates)
	if err := g.core.Follow(live, config); err != nil {
		return nil, err
	}
	return g, nil
}

// admit judges a call, and returns a refusal unless it is admitted. Then it has filled in
// admission, which may be nil.
//
// It never gives a call an id, which would be a free pass for the client that chose it.
func (g *Guard) admit(ctx context.Context, b *binding, call Call, reserve bool, admission *guard.Admission) *refusal {
	if g.options.Skip != nil && g.options.Skip(ctx, call) {
		return nil
	}
	work := g.workspaces.Get().(*workspace)
	defer g.release(work)
	work.call = incoming{ctx, call}
	err := g.fillChecks(b, work)
	if reserve {
		b.SkipFree(work.checks)
	}
	if err == nil {
		err = b.Judge(ctx, work.checks, reserve, &work.result, &work.scratch)
	}
	if err != nil {
		return g.fail(ctx, call, err)
	}
	if work.result.Degraded {
		guard.LogDegraded(ctx, &g.core.Faults, &work.result.Decision, call.attr())
	}
	if !work.result.Allowed {
		return g.exhausted(b, work)
	}
	if admission != nil {
		*admission = b.Admission(work.checks, &work.result)
	}
	return nil
}

// release clears a workspace, so that the pool keeps no key or call, and puts it back.
func (g *Guard) release(work *workspace) {
	clear(work.checks)
	work.call, work.result.Reservation = incoming{}, rollcap.Reservation{}
	g.workspaces.Put(work)
}

// fillChecks reads the keys or the fields, and the costs, from the call. It turns away all
// bad input, so an error from the limiter is never the client's fault.
func (g *Guard) fillChecks(b *binding, work *workspace) (err error) {
	in := &work.call
	for i := range g.keys {
		key, err := g.keys[i].read(in.ctx, in.Call)
		if err != nil || key == "" || len(key) > rollcap.MaxKeyBytes {
			return g.keys[i].explain(err)
		}
		work.checks[i].Rule, work.checks[i].Key = b.Rules[i].Name, key
	}
	cost := 1
	if g.options.Cost != nil {
		cost = g.options.Cost(in.ctx, in.Call)
	}
	if cost < 1 {
		return badCall("a cost of 1 or more")
	}
	if b.FromFile() {
		work.checks, err = b.AppendChecks(work.checks[:0], in, cost, &work.scratch)
		return err
	}
	return b.SetCosts(work.checks, in, cost)
}

// fail returns the refusal of a call that could not be judged.
func (g *Guard) fail(ctx context.Context, call Call, err error) *refusal {
	if bad, ok := errors.AsType[badCall](err); ok {
		return failure(ctx, codes.InvalidArgument, bad.Error())
	}
	if ctx.Err() == nil {
		g.core.Faults.Error(ctx, faultlog.NotJudged, err, call.attr())
	}
	if errors.Is(err, errNoAddress) {
		return failure(ctx, codes.Internal, "the server's rate limit is set up wrongly")
	}
	return failure(ctx, codes.Unavailable, "the rate limit cannot be checked now")
}
