package policy

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap"
	engine "github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
)

// Fields are a request's values by name. Names match in any case, an empty value counts
// as missing, and fields that the policy does not read are ignored.
type Fields map[string]string

// A Decision is the answer to a request. The zero Decision, which comes with every
// error, refuses.
type Decision struct {
	rollcap.Decision
	// RefusedBy names the rules that refused the request, in rule order.
	RefusedBy []string
	// WouldRefuse names the shadow rules that would have refused it.
	WouldRefuse []string
}

// A Limiter judges requests by one policy. It comes from [File.Open], and is safe for
// concurrent use.
//
// A field that is missing, or whose value is not of its kind, is a [rollcap.ErrInvalid]
// that names the field and never quotes the value. Other errors are those of a
// [rollcap.Limiter].
type Limiter struct {
	policy  *engine.Policy
	inputs  []engine.Field
	limiter *rollcap.Limiter
	cost    int
}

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

// Reserve is Allow with an admission that can be refunded, as in
// [rollcap.Limiter.Reserve].
func (l *Limiter) Reserve(ctx context.Context, fields Fields) (Decision, rollcap.Reservation, error) {
	return l.decide(ctx, fields, rollcap.Request{Reserve: true})
}

// WithCost returns a view of the limiter in which each request counts as cost units, 1
// or more. A rule with a cost field charges that field's value instead. The view shares
// everything else with the limiter.
func (l *Limiter) WithCost(cost int) *Limiter {
	view := *l
	view.cost = cost
	return &view
}

// Close releases the limiter and all its views. A store that was given to [File.Open]
// stays open.
func (l *Limiter) Close() error { return l.limiter.Close() }

// decide gives the request its checks and judges it.
func (l *Limiter) decide(ctx context.Context, fields Fields, request rollcap.Request) (Decision, rollcap.Reservation, error) {
	values, err := l.values(fields)
	if err != nil {
		return Decision{}, rollcap.Reservation{}, err
	}
	request.Checks, err = l.policy.AppendChecks(nil, values, l.cost)
	if err != nil {
		return Decision{}, rollcap.Reservation{}, err
	}
	var result rollcap.Result
	if err := l.limiter.Do(ctx, request, &result); err != nil {
		return Decision{}, rollcap.Reservation{}, err
	}
	refusedBy, wouldRefuse := l.policy.Refusals(request.Checks, result.Checks)
	d := Decision{Decision: result.Decision, RefusedBy: l.ruleNames(refusedBy), WouldRefuse: l.ruleNames(wouldRefuse)}
	return d, result.Reservation, nil
}

// values picks out the fields that the policy reads. A map has no order, so two
// spellings of one name must agree, or the key would be chosen at random.
func (l *Limiter) values(fields Fields) (engine.Values, error) {
	values := make(engine.Values, len(l.inputs))
	for i, input := range l.inputs {
		for name, text := range fields {
			if text == "" || !input.Named(name) {
				continue
			}
			if values[i].Text != "" && values[i].Text != text {
				return nil, fmt.Errorf("%w: field %q is given twice, in different cases", rollcap.ErrInvalid, input.Name)
			}
			values[i] = engine.Value{Name: input.Name, Text: text}
		}
	}
	return values, nil
}

func (l *Limiter) ruleNames(rules reply.RuleSet) (names []string) {
	for i := range rules.All() {
		names = append(names, l.policy.Rules[i].Name)
	}
	return names
}
