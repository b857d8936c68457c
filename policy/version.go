package policy

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
	engine "github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
)

// A version is a policy as one reading of its file had it.
type version struct {
	*engine.Policy
	// inputs has the name of each field that the policy reads, as the policy spells it.
	inputs engine.NameMap[string]
	// guarded is the same policy for the middleware, and has its limiter once it is open.
	guarded *guard.Policy
	// operated is nil unless operators can set overrides on the store.
	operated *operator.Policy
}

func newVersion(p *engine.Policy, operators *follower) *version {
	v := &version{Policy: p, inputs: engine.NameMap[string]{}, guarded: &guard.Policy{Derived: p.Derived}}
	if operators != nil {
		v.operated = operators.desk.View(p)
		v.Policy = v.operated.Amended()
	}
	for i := range p.Rules {
		rule := &p.Rules[i]
		v.guarded.Rules = append(v.guarded.Rules, guard.Rule{Rule: rule.Rule, Public: rule.Public, CostField: rule.CostField})
	}
	for _, field := range p.Inputs() {
		v.inputs.Set(field.Name, field.Name)
		if v.admissionReads(field) {
			v.guarded.Inputs = append(v.guarded.Inputs, guard.Input{Name: field.Name, Enforced: p.Enforces(field.Name), Unsafe: v.checkSafeFromClient(field)})
		}
	}
	v.guarded.NewChecker = v.newChecker
	return v
}

// readings yields each use that the rules make of a field, and the rule that makes it.
func (v *version) readings(field engine.Field) iter.Seq2[engine.Input, *engine.Rule] {
	return func(yield func(engine.Input, *engine.Rule) bool) {
		for i := range v.Rules {
			for _, input := range v.Rules[i].Uses() {
				if field.Named(input.Source()) && !yield(input, &v.Rules[i]) {
					return
				}
			}
		}
	}
}

// admissionReads is false for a field that is only the cost of rules that charge afterwards.
func (v *version) admissionReads(field engine.Field) bool {
	for reading, rule := range v.readings(field) {
		if !rule.ChargeAfter || reading.Role != engine.RoleCost {
			return true
		}
	}
	return false
}

// checkSafeFromClient returns an error if a field must not be taken as the client sent it.
func (v *version) checkSafeFromClient(field engine.Field) error {
	if field.Named("host") && v.HostRisk() != "" {
		return fmt.Errorf("%s: if the program serves each host apart and turns other hosts away, add field %q to the guard's Fields", v.HostRisk(), field.Name)
	}
	if slices.ContainsFunc(v.ProxySets, field.Named) {
		return fmt.Errorf("the policy trusts field %q, but a client can send that header: add it to the guard's Fields, "+
			"from what the program has authenticated or from a header that your proxy overwrites", field.Name)
	}
	for reading := range v.readings(field) {
		if field.Named("ip") && reading.Kind != engine.IP { // A connection's address has its port.
			return fmt.Errorf("field %q would differ on each connection: give it the kind ip", reading.Name)
		}
		if err := reading.CheckHTTPKind(); err != nil {
			return err
		}
	}
	return nil
}

func (v *version) newChecker() (checker guard.Checker) {
	values := make(engine.Values, len(v.guarded.Inputs))
	for i, input := range v.guarded.Inputs {
		values[i].Name = input.Name
		checker.Texts = append(checker.Texts, &values[i].Text)
	}
	checker.AppendChecks = func(dst []rollcap.Check, cost int) ([]rollcap.Check, int, error) {
		checks, err := v.AppendChecks(dst, values, cost)
		if err != nil {
			return checks, indexOfBadField(values, err), err
		}
		return checks, -1, nil
	}
	checker.CorrectWaits = func(ctx context.Context, checks []rollcap.Check, result *rollcap.Result, cost int) {
		v.correctWaits(ctx, checks, result, values, cost)
	}
	return checker
}

// correctWaits makes a refusal's waits true where a run-time override ends before they do.
func (v *version) correctWaits(ctx context.Context, checks []rollcap.Check, result *rollcap.Result, values engine.Values, cost int) {
	if v.operated == nil {
		return
	}
	v.operated.CorrectWaits(ctx, v.guarded.Limiter, checks, result, func(later *engine.Policy) ([]rollcap.Check, error) {
		return later.AppendChecks(nil, values, cost)
	})
}

func indexOfBadField(values engine.Values, err error) int {
	bad, ok := errors.AsType[*engine.FieldError](err)
	if !ok {
		return -1
	}
	return slices.IndexFunc(values, func(v engine.Value) bool { return engine.Field{Name: bad.Field}.Named(v.Name) })
}

// appendValues picks out the fields that the policy reads. A map has no order, so two
// spellings of one name must agree, or the key would be chosen at random.
func (v *version) appendValues(values engine.Values, fields Fields) (engine.Values, error) {
	mayRepeat := false
	for given, text := range fields {
		name := v.inputs.Get(given)
		if name == "" || text == "" {
			continue
		}
		values = append(values, engine.Value{Name: name, Text: text})
		mayRepeat = mayRepeat || name != given
		if mayRepeat && values.Get(name) != text {
			return values, fmt.Errorf("%w: field %q is given twice, in different cases", rollcap.ErrInvalid, name)
		}
	}
	return values, nil
}
