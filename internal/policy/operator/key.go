package operator

import (
	"slices"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/keys"
)

// A Key is the fields of a rule's key, or some of them, with their folded values. The values
// are request text, which must never be logged, and must be escaped for a page or a terminal.
type Key []Part

// A Part is one field of a key.
type Part struct{ Field, Value string }

// KeyOf takes apart a key that a rule has made.
func KeyOf(rule *policy.Rule, made string) Key {
	values := appendValues(nil, made, len(rule.Key))
	key := make(Key, len(values))
	for i, value := range values {
		key[i] = Part{rule.Key[i].Name, value}
	}
	return key
}

// Hidden reports that the store has only a digest of the key, so its values are empty.
func (k Key) Hidden() bool { return len(k) > 0 && k[0].Value == "" }

// Values returns the fields of a request that has this key.
func (k Key) Values() policy.Values {
	values := make(policy.Values, len(k))
	for i, part := range k {
		values[i] = policy.Value{Name: part.Field, Text: part.Value}
	}
	return values
}

// Includes reports whether k has every part of another key.
func (k Key) Includes(other Key) bool {
	return !slices.ContainsFunc(other, func(p Part) bool { return !slices.Contains(k, p) })
}

func (k Key) fields() (names []string) {
	for _, part := range k {
		names = append(names, part.Field)
	}
	return names
}

// text joins the values.
func (k Key) text() string {
	var text []byte
	for _, part := range k {
		text, _ = keys.AppendJoin(text, part.Value) // no value is empty
	}
	return string(text)
}

// withText returns the key that has a [Key.text], or a hidden one if text is nil.
func (s storedKey) withText(text *string) Key {
	var values []string
	if text != nil {
		values = keys.Split(*text)
	}
	key := make(Key, len(s.Fields))
	for i, field := range s.Fields {
		key[i].Field = field
		if len(values) == len(key) {
			key[i].Value = values[i]
		}
	}
	return key
}

// appendValues appends the values in a key of so many fields, which a rule has made.
func appendValues(dst []string, made string, fields int) []string {
	switch fields {
	case 0:
		return dst
	case 1:
		return append(dst, made)
	}
	// This is keys.Split without its allocations, which every request would pay for.
	for range fields {
		size, at := 0, 0
		for ; at < len(made) && made[at] != ':'; at++ {
			size = size*10 + int(made[at]-'0')
		}
		start := min(at+1, len(made))
		end := start + min(max(size, 0), len(made)-start)
		dst, made = append(dst, made[start:end]), made[end:]
	}
	return dst
}

// GivenKey returns those of a rule's key fields that have a value, folded as in a request.
func GivenKey(rule *policy.Rule, values policy.Values) (key Key, err error) {
	for _, field := range rule.Key {
		if field.KeyText(values) == "" {
			continue
		}
		value, err := fold(rule, field, values)
		if err != nil {
			return nil, err
		}
		key = append(key, Part{field.Name, value})
	}
	return key, nil
}

// fold returns what one field adds to a rule's key.
func fold(rule *policy.Rule, field policy.Field, values policy.Values) (string, error) {
	alone := policy.Rule{Rule: rule.Rule, Key: []policy.Field{field}}
	return alone.KeyOf(values)
}
