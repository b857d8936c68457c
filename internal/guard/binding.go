package guard

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap"
)

// A Field is where a field's value is found in a request.
type Field[R any] struct {
	// Read returns "" if the request lacks the field.
	Read func(R) (string, error)
	// Explain returns the error for a request whose value the policy has turned away.
	Explain func(request R, cause error) error
}

// A Binding is a policy, with a source for all that it needs of a request.
type Binding[R any] struct {
	*Policy
	Costs
	PublicRules
	// fields has one for each of the policy's Inputs.
	fields []Field[R]
	// estimates is for a policy that is not from a file, and is nil or has a place for each rule.
	estimates []func(R) (int, error)
}

func bind[R any](p *Policy, config *Config[R], shared *Shared) (*Binding[R], error) {
	b := &Binding[R]{Policy: p, Costs: Costs{shared: shared, policy: p}, PublicRules: publicRulesOf(p)}
	for i := range p.Rules {
		rule := &p.Rules[i]
		_, estimated := find(config.Estimates, rule.costName())
		if rule.ChargeAfter || estimated && (rule.CostField != "" || !p.FromFile()) {
			b.add(rule)
		}
	}
	if p.FromFile() {
		return b, b.bindFields(config)
	}
	return b, b.bindEstimates(config)
}

func (b *Binding[R]) bindEstimates(config *Config[R]) error {
	if len(config.Estimates) > 0 {
		b.estimates = make([]func(R) (int, error), len(b.Rules))
	}
	for name, estimate := range config.Estimates {
		i := slices.IndexFunc(b.Rules, func(r Rule) bool { return r.Name == name })
		if i < 0 {
			return invalidf("there is an estimate for %q, but no rule has that name", name)
		}
		if b.Rules[i].ChargeAfter {
			return invalidf("rule %q charges afterwards, so its estimate would do nothing: remove one or the other", name)
		}
		b.estimates[i] = estimate
	}
	return nil
}

// bindFields passes over the fields and estimates that the policy does not read, since the
// next edit of its file may.
func (b *Binding[R]) bindFields(config *Config[R]) error {
	for _, name := range config.names() {
		if source, derived := find(b.Derived, name); derived {
			return invalidf("the policy derives field %q from %q, and would ignore the program's value: supply %[2]q instead", strings.ToLower(name), source)
		}
	}
	for _, input := range b.Inputs {
		field, err := config.fieldFor(input)
		if err != nil {
			return err
		}
		b.fields = append(b.fields, field)
	}
	for _, rule := range b.Rules {
		_, estimated := find(config.Estimates, rule.Name)
		isInput := slices.ContainsFunc(b.Inputs, func(in Input) bool { return strings.EqualFold(in.Name, rule.Name) })
		if estimated && !isInput && !rule.ChargeAfter {
			return invalidf("the estimate for %q names a rule: name its cost field instead, as in cost: %[1]s", rule.Name)
		}
	}
	return nil
}

func (c *Config[R]) fieldFor(input Input) (Field[R], error) {
	if field, ok := find(c.Fields, input.Name); ok {
		return field, nil
	}
	if estimate, ok := find(c.Estimates, input.Name); ok {
		return estimateField(estimate), nil
	}
	if input.Unsafe != nil {
		return Field[R]{}, invalidf("%v", input.Unsafe)
	}
	if field, ok := find(c.Usual, input.Name); ok {
		return field, nil
	}
	name, ok := HeaderName(input.Name)
	switch {
	case !ok:
		return Field[R]{}, invalidf("nothing supplies the policy's field %q: add it to the guard's Fields, or use ip, method, path, host or %sNAME", input.Name, HeaderPrefix)
	case name == "host":
		return c.Usual[name], nil
	}
	return c.Header(name), nil
}

func estimateField[R any](estimate func(R) (int, error)) Field[R] {
	return Field[R]{
		Read: func(request R) (string, error) {
			cost, err := estimate(request)
			return strconv.Itoa(cost), err
		},
		Explain: func(_ R, cause error) error { return cause },
	}
}

// SetCosts gives each rule's check the request's cost, or else the rule's estimate. It is
// for a policy that is not from a file.
func (b *Binding[R]) SetCosts(checks []rollcap.Check, request R, cost int) error {
	for i := range checks {
		checks[i].Cost = cost
	}
	for i, estimate := range b.estimates {
		if estimate == nil {
			continue
		}
		units, err := estimate(request)
		if err != nil {
			return err
		}
		checks[i].Cost, checks[i].NoCost = units, units == 0
	}
	return nil
}

// A Scratch is the memory that [Binding.AppendChecks] reuses. The zero Scratch is ready.
type Scratch struct {
	policy  *Policy
	checker Checker
	cost    int
}

// AppendChecks reads a request's fields, and appends the checks of a policy from a file.
// Unless it fails, [Binding.Judge] must follow.
func (b *Binding[R]) AppendChecks(dst []rollcap.Check, request R, cost int, s *Scratch) ([]rollcap.Check, error) {
	if s.policy != b.Policy {
		*s = Scratch{policy: b.Policy, checker: b.NewChecker()}
	}
	s.cost = cost
	texts := s.checker.Texts
	for i := range b.fields {
		text, err := b.fields[i].Read(request)
		if err == nil {
			*texts[i] = text
		} else if b.Inputs[i].Enforced {
			s.forgetTexts()
			return dst, err
		}
	}
	checks, bad, err := s.checker.AppendChecks(dst, cost)
	if err == nil {
		return checks, nil
	}
	s.forgetTexts()
	if bad >= 0 {
		err = b.fields[bad].Explain(request, err)
	}
	return checks, err
}

// Judge passes a request's checks to the limiter. s is the one that they were made with, if any.
func (b *Binding[R]) Judge(ctx context.Context, checks []rollcap.Check, reserve bool, result *rollcap.Result, s *Scratch) error {
	err := b.Limiter.Do(ctx, rollcap.Request{Checks: checks, Reserve: reserve}, result)
	if err == nil && !result.Allowed && b.FromFile() {
		s.checker.CorrectWaits(ctx, checks, result, s.cost)
	}
	s.forgetTexts()
	return err
}

// forgetTexts keeps one request's values out of the pool, and out of the next request.
func (s *Scratch) forgetTexts() {
	for _, text := range s.checker.Texts {
		*text = ""
	}
}

// find looks a name up in any case, as a policy file does.
func find[V any](values map[string]V, name string) (value V, ok bool) {
	for other, value := range values {
		if strings.EqualFold(other, name) {
			return value, true
		}
	}
	return value, false
}

func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", rollcap.ErrInvalid, fmt.Sprintf(format, args...))
}
