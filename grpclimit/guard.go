package grpclimit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
)

// A Guard judges calls with one limiter. Its methods are server interceptors, and
// are safe for concurrent use.
type Guard struct {
	limiter    *rollcap.Limiter
	rules      []rollcap.Rule
	keys       []Key
	violations []violation
	options    Options
	faults     faultlog.Log
}

// New returns a guard that takes one key for each of the limiter's rules, in rule
// order. Options may be nil. A mistake in the keys is a [rollcap.ErrInvalid].
func New(limiter *rollcap.Limiter, options *Options, keys ...Key) (*Guard, error) {
	if limiter == nil {
		return nil, fmt.Errorf("%w: a guard needs a limiter", rollcap.ErrInvalid)
	}
	g := &Guard{limiter: limiter, rules: limiter.Rules(), keys: slices.Clone(keys)}
	if len(keys) != len(g.rules) {
		return nil, fmt.Errorf("%w: %d keys for %d rules, want one key for each rule", rollcap.ErrInvalid, len(keys), len(g.rules))
	}
	for i, key := range keys {
		if err := key.validate(); err != nil {
			return nil, fmt.Errorf("%w (key %d)", err, i+1)
		}
		g.violations = append(g.violations, violationOf(g.rules[i]))
	}
	if options != nil {
		g.options = *options
	}
	g.faults.Logger = g.options.Logger
	return g, nil
}

// A workspace is the memory that one call needs. Pooling it halves the time of an
// admission.
type workspace struct {
	checks []rollcap.Check
	result rollcap.Result
	status statusBuffer
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// admit judges a call, and returns a refusal unless it is admitted. If reserve is set,
// the admission can be refunded.
func (g *Guard) admit(ctx context.Context, call Call, reserve bool) (rollcap.Reservation, *refusal) {
	if g.options.Skip != nil && g.options.Skip(ctx, call) {
		return rollcap.Reservation{}, nil
	}
	work := workspaces.Get().(*workspace)
	work.checks = slices.Grow(work.checks[:0], len(g.rules))
	checks := work.checks[:len(g.rules)]
	defer func() {
		// The pool must not keep keys.
		clear(checks)
		work.result.Reservation = rollcap.Reservation{}
		workspaces.Put(work)
	}()
	refused := g.fillChecks(ctx, call, checks)
	if refused != nil {
		return rollcap.Reservation{}, refused
	}
	if err := g.limiter.Do(ctx, rollcap.Request{Checks: checks, Reserve: reserve}, &work.result); err != nil {
		if ctx.Err() == nil {
			g.logError(ctx, faultlog.NotJudged, call, err)
		}
		return rollcap.Reservation{}, unavailable(ctx)
	}
	if !work.result.Allowed {
		return rollcap.Reservation{}, work.status.exhausted(g.violations, checks, &work.result)
	}
	if work.result.Degraded {
		g.logError(ctx, faultlog.Degraded, call, rollcap.ErrUnavailable)
	}
	return work.result.Reservation, nil
}

// fillChecks writes the call's check for each rule. It turns away all bad input, so an
// error from the limiter is never the client's fault.
func (g *Guard) fillChecks(ctx context.Context, call Call, checks []rollcap.Check) *refusal {
	for i := range checks {
		key, err := g.keys[i].read(ctx, call)
		if errors.Is(err, errNoAddress) {
			g.logError(ctx, faultlog.NotJudged, call, err)
			return failure(ctx, codes.Internal, "the server's rate limit is set up wrongly")
		}
		if err != nil || key == "" || len(key) > rollcap.MaxKeyBytes {
			return invalid(ctx, g.keys[i].wanted)
		}
		checks[i].Rule, checks[i].Key = g.rules[i].Name, key
	}
	cost := 1
	if g.options.Cost != nil {
		cost = g.options.Cost(ctx, call)
	}
	if cost < 1 {
		return invalid(ctx, "a cost of 1 or more")
	}
	for i := range checks {
		checks[i].Cost = cost
	}
	return nil
}

// refundUnlessCounted refunds a call whose handler returned handlerErr, unless Options.Count
// says that the outcome counts.
func (g *Guard) refundUnlessCounted(ctx context.Context, call Call, reservation rollcap.Reservation, handlerErr error) {
	if g.options.Count == nil || g.options.Count(codeOf(handlerErr)) {
		return
	}
	if err := reservation.Refund(ctx); err != nil {
		g.logError(ctx, faultlog.NotRefunded, call, err)
	}
}

func (g *Guard) logError(ctx context.Context, message string, call Call, err error) {
	g.faults.Error(ctx, message, err, slog.String("method", call.Method))
}
