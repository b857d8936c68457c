package policy

import "strings"

// A Value is one field of a request.
type Value struct{ Name, Text string }

// Values are the fields of a request. An empty value is a missing one.
type Values []Value

// Get returns the first value of that name, in any case, or "".
func (v Values) Get(name string) string {
	for i := range v {
		if v[i].Name == name || strings.EqualFold(v[i].Name, name) {
			return v[i].Text
		}
	}
	return ""
}

// has reports whether a value of that name is there, even an empty one.
func (v Values) has(name string) bool {
	for i := range v {
		if strings.EqualFold(v[i].Name, name) {
			return true
		}
	}
	return false
}
