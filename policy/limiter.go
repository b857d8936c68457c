package policy

import (
	"context"
	"sync"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
	engine "github.com/rollcap/rollcap/internal/policy"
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
	return l.decide(ctx, fields, rollcap.Request{}, nil)
}

// Peek answers as Allow would, but changes nothing.
func (l *Limiter) Peek(ctx context.Context, fields Fields) (Decision, error) {
	return l.decide(ctx, fields, rollcap.Request{Peek: true}, nil)
}

// Reserve is Allow with an admission that can be given to [Limiter.Refund] or
// [Limiter.Settle], as in [rollcap.Limiter.Reserve].
func (l *Limiter) Reserve(ctx context.Context, fields Fields) (Decision, rollcap.Reservation, error) {
	var reservation rollcap.Reservation
	d, err := l.decide(ctx, fields, rollcap.Request{Reserve: true}, &reservation)
	return d, reservation, err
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
	values, err := v.appendValues(nil, fields)
	if err != nil {
		return settlement, err
	}
	if len(values) == 0 {
		// No rule reads these fields, but TrueCosts needs them to report a misspelt cost field.
		for name, text := range fields {
			values = append(values, engine.Value{Name: name, Text: text})
		}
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
	return l.decide(ctx, fields, rollcap.Request{Charge: true}, nil)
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

// scratch is the memory that one call after another reuses.
type scratch struct {
	values engine.Values
	checks []rollcap.Check
	result rollcap.Result
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// release lets go of the request's text and reservation, and returns the scratch to the pool.
func (s *scratch) release() {
	clear(s.values)
	clear(s.checks)
	s.result.Reservation = rollcap.Reservation{}
	scratches.Put(s)
}

// decide gives the request its checks and judges it. reservation may be nil.
func (l *Limiter) decide(ctx context.Context, fields Fields, request rollcap.Request, reservation *rollcap.Reservation) (d Decision, err error) {
	v, s := l.shared.current.Load(), scratches.Get().(*scratch)
	defer s.release()
	s.values, err = v.appendValues(s.values[:0], fields)
	if err != nil {
		return d, err
	}
	if request.Charge {
		s.checks, err = v.AppendCharges(s.checks[:0], s.values, l.cost)
	} else {
		s.checks, err = v.AppendChecks(s.checks[:0], s.values, l.cost)
	}
	if err != nil {
		return d, err
	}
	limiter := v.guarded.Limiter
	if l.id != "" {
		limiter = limiter.WithID(l.id)
	}
	request.Checks = s.checks
	if err := limiter.Do(ctx, request, &s.result); err != nil {
		return d, err
	}
	v.correctWaits(ctx, s.checks, &s.result, s.values, l.cost)
	if reservation != nil {
		*reservation = s.result.Reservation
	}
	v.fillDecision(&d, s.checks, &s.result, l.explain)
	return d, nil
}
