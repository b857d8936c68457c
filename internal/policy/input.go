package policy

import (
	"iter"
	"slices"
)

// A Role says what a rule reads a field for.
type Role uint8

// The roles of a field.
const (
	RoleKey Role = iota
	RoleWhen
	RoleUnless
	RoleTier
	RoleLimit
	RoleCost
)

// An Input is a field as a rule reads it.
type Input struct {
	Field
	Role Role
}

// conditions yields each of the rule's conditions.
func (r *Rule) conditions() iter.Seq2[*Condition, Role] {
	return func(yield func(*Condition, Role) bool) {
		more := true
		each := func(cs Conditions, role Role) {
			for i := range cs {
				more = more && yield(&cs[i], role)
			}
		}
		each(r.When, RoleWhen)
		each(r.Unless, RoleUnless)
		for _, tier := range r.Tiers {
			each(tier.When, RoleTier)
		}
	}
}

// foldedFields yields each of the rule's fields that has a kind.
func (r *Rule) foldedFields() iter.Seq2[*Field, Role] {
	return func(yield func(*Field, Role) bool) {
		for i := range r.Key {
			if !yield(&r.Key[i], RoleKey) {
				return
			}
		}
		for c, role := range r.conditions() {
			if !yield(&c.Field, role) {
				return
			}
		}
	}
}

// Uses returns each field that the rule reads, once for each of its roles. The key's come
// first, in order.
func (r *Rule) Uses() (inputs []Input) {
	for field, role := range r.foldedFields() {
		if !slices.Contains(inputs, Input{*field, role}) {
			inputs = append(inputs, Input{*field, role})
		}
	}
	if r.LimitFrom != "" {
		inputs = append(inputs, Input{Field{Name: r.LimitFrom}, RoleLimit})
	}
	if r.CostField != "" {
		inputs = append(inputs, Input{Field{Name: r.CostField}, RoleCost})
	}
	return inputs
}

// Inputs returns the request's own field for each of [Rule.Uses], so one may come several times.
func (r *Rule) Inputs() (fields []Field) {
	for _, input := range r.Uses() {
		fields = append(fields, input.asSource())
	}
	return fields
}

func (f Field) asSource() Field {
	f.Name, f.From = f.Source(), ""
	return f
}

// MaySkip reports whether the rule lets some requests go without the fields of its key and cost.
func (r *Rule) MaySkip() bool { return r.Optional || r.Shadow || len(r.When) > 0 || len(r.Unless) > 0 }

// Inputs returns every field that a request may bring, in order of first use. Names that
// differ only in case are one field. A field that is read only through derived ones has the
// kind of the first.
func (p *Policy) Inputs() []Field {
	var fields []Field
	var derived []bool
	places := map[string]int{}
	for i := range p.Rules {
		for _, input := range p.Rules[i].Uses() {
			name := foldName(input.Source())
			at, known := places[name]
			if !known {
				places[name] = len(fields)
				fields, derived = append(fields, input.asSource()), append(derived, input.From != "")
			} else if derived[at] && input.From == "" {
				fields[at], derived[at] = input.Field, false
			}
		}
	}
	return fields
}

// Enforces reports whether a rule other than a shadow reads one of the request's fields, so
// that a bad value in it makes the request an error.
func (p *Policy) Enforces(field string) bool {
	return slices.ContainsFunc(p.Rules, func(r Rule) bool {
		return !r.Shadow && slices.ContainsFunc(r.Inputs(), func(f Field) bool { return f.Named(field) })
	})
}
