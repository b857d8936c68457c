package policy

import (
	"strings"
	"unicode/utf8"
)

// A Value is one field of a request.
type Value struct{ Name, Text string }

// Values are the fields of a request. An empty value is a missing one.
type Values []Value

// Get returns the first value of that name, in any case, or "".
func (v Values) Get(name string) string {
	for i := range v {
		if mayBeSameName(v[i].Name, name) && (v[i].Name == name || strings.EqualFold(v[i].Name, name)) {
			return v[i].Text
		}
	}
	return ""
}

// has reports whether a value of that name is there, even an empty one.
func (v Values) has(name string) bool {
	for i := range v {
		if mayBeSameName(v[i].Name, name) && strings.EqualFold(v[i].Name, name) {
			return true
		}
	}
	return false
}

// mayBeSameName rules out most pairs of names by their last letters. That saves comparing a
// long start, such as "header.", in any case.
func mayBeSameName(a, b string) bool {
	if a == "" || b == "" {
		return a == b
	}
	const caseBit = 'a' - 'A'
	x, y := a[len(a)-1], b[len(b)-1]
	return x|caseBit == y|caseBit || x|y >= utf8.RuneSelf
}
