package policy

import (
	"fmt"
	"slices"
)

// A Condition matches a request whose field has one of the values.
type Condition struct {
	Field Field
	// Values are for people to read: folded values, ranges and patterns.
	Values []string
	// Null has the condition match a field that is absent or empty.
	Null bool

	// unfolded are kept because [Policy.SetKind] folds them again.
	unfolded []fileValue
	line     int
	terms    []term
	matcher  *matcher
}

// Conditions match a request if each of them does.
type Conditions []Condition

// A fileValue is a value of a request's field, as a policy file has it.
type fileValue struct {
	text string
	line int
	// literal is set by {is: VALUE}, for text that is no range or pattern whatever it looks like.
	literal bool
}

// A match says how surely a request meets conditions.
type match uint8

const (
	noReading   match = iota
	someReading       // of a path that servers read in several ways
	everyReading
)

// applies reports whether a request meets the rule's "when" and not its "unless". A path that
// servers read in several ways is limited if any of its readings would be.
func (r *Rule) applies(values Values, ask *asking) (bool, error) {
	var bad error
	if !ask.meetsWhen && len(r.When) > 0 {
		var when match
		when, bad = r.When.match(values, &ask.path)
		if when == noReading && bad == nil {
			return false, nil
		}
	}
	if len(r.Unless) > 0 {
		unless, err := r.Unless.match(values, &ask.path)
		if err != nil || unless == everyReading {
			return false, err
		}
	}
	return bad == nil, bad
}

// match returns the least sure of the conditions' matches. A value that is not of its kind is
// an error, unless another condition does not match, so that it makes no difference.
func (cs Conditions) match(values Values, cache *pathCache) (match, error) {
	least := everyReading
	var bad error
	for i := range cs {
		c := &cs[i]
		m, err := c.match(c.Field.text(values), cache)
		switch {
		case err != nil:
			bad = &FieldError{c.Field.Source(), err}
		case m == noReading:
			return noReading, nil
		}
		least = min(least, m)
	}
	return least, bad
}

func (c *Condition) match(text string, cache *pathCache) (match, error) {
	if text == "" && c.Null {
		return everyReading, nil
	}
	if text == "" {
		return noReading, nil
	}
	some, every, err := c.matcher.match(text, cache)
	switch {
	case every.Has(0):
		return everyReading, nil
	case some.Has(0):
		return someReading, nil
	}
	return noReading, err
}

// fold makes the conditions ready to match, as their fields' kinds say.
func (cs Conditions) fold() error {
	for i := range cs {
		c := &cs[i]
		c.Values, c.terms, c.matcher = nil, nil, newMatcher(c.Field)
		for _, value := range c.unfolded {
			t, err := parseTerm(&c.Field, value)
			if err == nil && c.Field.IPv4Prefix != 0 && !value.isRange() {
				t, err = narrowedToClient(t, value)
			}
			if err != nil {
				return &lineError{value.line, fmt.Errorf("value %.80q of field %q: %w", value.text, c.Field.Name, err)}
			}
			c.Values, c.terms = append(c.Values, t.text), append(c.terms, t)
		}
		c.matcher.add(0, c.terms)
		c.matcher.finish()
	}
	return nil
}

// cover reports whether they are sure to match every request that others match.
func (cs Conditions) cover(others Conditions) bool {
	for i := range cs {
		c := &cs[i]
		j := slices.IndexFunc(others, func(other Condition) bool { return other.Field.Named(c.Field.Name) })
		if j < 0 || others[j].Null && !c.Null || !c.matcher.coversAll(others[j].terms) {
			return false
		}
	}
	return true
}

// exclude reports whether they are sure to match no request that others match.
func (cs Conditions) exclude(others Conditions) bool {
	for i := range cs {
		for j := range others {
			if cs[i].Field.Named(others[j].Field.Name) && !cs[i].mayOverlap(&others[j]) {
				return true
			}
		}
	}
	return false
}

// mayOverlap reports whether one value may meet two conditions on a field. Of two terms that
// overlap, one covers the other, unless both are patterns.
func (c *Condition) mayOverlap(other *Condition) bool {
	return c.Null && other.Null || c.matcher.patterns != nil && other.matcher.patterns != nil ||
		slices.ContainsFunc(c.terms, other.matcher.covers) || slices.ContainsFunc(other.terms, c.matcher.covers)
}

const wrongKindHint = `correct it, or give the field another kind under "fields:"`
