package policy

import (
	"context"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
)

// Fields are a request's values by name. Names match in any case, an empty value counts
// as missing, and fields that the policy does not read are ignored.
type Fields map[string]string

// A Limiter judges requests by one policy. It comes from [File.Open] or [Watch], and is
// safe for concurrent use. To put it in front of handlers, pass it to FromPolicy in
// package httplimit or grpclimit.
//
// A field that is missing, or whose value is not of its kind, is a [rollcap.ErrInvalid]
// that names the field and never quotes the value. Other errors are those of a
// [rollcap.Limiter].
type Limiter struct {
	handle
	shared *shared

	cost int
	// hasCost tells a settle that WithCost was called.
	hasCost bool
	id      string
	explain bool
}

// handle lets the middleware reach the policy. Embedding an unexported alias keeps the field
// out of the public API.
type handle = guard.Handle

// Allow judges a request and, if it fits every rule that applies, records it in them all.
func (l *Limiter) Allow(ctx context.Context, fields Fields) (Decision, error) {
	d, _, err := l.decide(ctx, fields, rollcap.Request{})
	return d, err
}

// Peek answers as Allow would, but changes nothing.
func (l *Limiter) Peek(ctx context.Context, fields Fields) (Decision, error) {
	d, _, err := l.decide(ctx, fields, rollcap.Request{Peek: true})
	return d, err
}

// Reserve is Allow with an admission that can be given to [Limiter.Refund] or
// [Limiter.Settle], as in [rollcap.Limiter.Reserve].
func (l *Limiter) Reserve(ctx context.Context, fields Fields) (Decision, rollcap.Reservation, error) {
	return l.decide(ctx, fields, rollcap.Request{Reserve: true})
}

// Refund is [rollcap.Reservation.Refund], and also works long after a reload.
func (l *Limiter) Refund(ctx context.Context, reservation rollcap.Reservation) error {
	return l.shared.live.Refund(ctx, reservation)
}

// Settle replaces a reservation's estimates with true costs of 0 or more, as in
// [rollcap.Reservation.SettleEach]. A rule with a cost field takes its cost from fields,
// and any other from [Limiter.WithCost]. A rule that is given none keeps its estimate, and
// a cost that no rule of the policy takes is a [rollcap.ErrInvalid].
func (l *Limiter) Settle(ctx context.Context, reservation rollcap.Reservation, fields Fields) (settlement rollcap.Settlement, err error) {
	v := l.shared.current.Load()
	values, err := v.values(fields)
	if err != nil {
		return settlement, err
	}
	var cost *int
	if l.hasCost {
		cost = &l.cost
	}
	err = l.shared.live.Finish(reservation, func(r rollcap.Reservation) error {
		costs, err := v.TrueCosts(r.Rules(), values, cost)
		if err == nil {
			settlement, err = r.SettleEach(ctx, costs)
		}
		return err
	})
	return settlement, err
}

// Charge records a request's cost in the rules that have "charge: after", and is never
// refused. A policy without such a rule is a [rollcap.ErrInvalid].
func (l *Limiter) Charge(ctx context.Context, fields Fields) (Decision, error) {
	d, _, err := l.decide(ctx, fields, rollcap.Request{Charge: true})
	return d, err
}

// WithCost returns a view of the limiter in which each request counts as cost units, 1
// or more. A rule with a cost field charges that field's value instead. A view shares
// everything else with the limiter.
func (l *Limiter) WithCost(cost int) *Limiter {
	view := *l
	view.cost, view.hasCost = cost, true
	return &view
}

// WithID returns a view for one request and its retries, as [rollcap.Limiter.WithID] does.
// An id is a free pass for whoever chooses it: never take one from a client.
func (l *Limiter) WithID(id string) *Limiter {
	view := *l
	view.id = id
	return &view
}

// WithExplain returns a view whose decisions list the usage of each rule in Rules.
func (l *Limiter) WithExplain() *Limiter {
	view := *l
	view.explain = true
	return &view
}

// Close releases the limiter and all its views, and stops following its file. A store
// that it was given stays open.
func (l *Limiter) Close() error { return l.shared.close() }

// decide gives the request its checks and judges it.
func (l *Limiter) decide(ctx context.Context, fields Fields, request rollcap.Request) (Decision, rollcap.Reservation, error) {
	v := l.shared.current.Load()
	values, err := v.values(fields)
	if err != nil {
		return Decision{}, rollcap.Reservation{}, err
	}
	if request.Charge {
		request.Checks, err = v.AppendCharges(nil, values, l.cost)
	} else {
		request.Checks, err = v.AppendChecks(nil, values, l.cost)
	}
	if err != nil {
		return Decision{}, rollcap.Reservation{}, err
	}
	var result rollcap.Result
	if err := v.guarded.Limiter.WithID(l.id).Do(ctx, request, &result); err != nil {
		return Decision{}, rollcap.Reservation{}, err
	}
	v.correctWaits(ctx, request.Checks, &result, values, l.cost)
	return v.decision(request.Checks, &result, l.explain), result.Reservation, nil
}
