package guard

import "strings"

// HeaderPrefix marks the fields that a client can set, so that no policy trusts a
// header by accident.
const HeaderPrefix = "header."

// HeaderName returns the name of the header that a field such as header.x-api-key stands for.
func HeaderName(field string) (name string, ok bool) {
	name, ok = strings.CutPrefix(strings.ToLower(field), HeaderPrefix)
	return name, ok && name != ""
}

// HeaderValue returns the value of a client's header, or "". It reports false unless every
// line agrees, as applications differ in which they take.
func HeaderValue(headers map[string][]string, name string) (value string, ok bool) {
	found := false
	for sent, lines := range headers {
		if !SameHeader(name, sent) {
			continue
		}
		for _, line := range lines {
			if found && line != value {
				return "", false
			}
			value, found = line, true
		}
	}
	return value, true
}

// SameHeader compares names as CGI and the frameworks that follow it do, for which X_Key is X-Key.
func SameHeader(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := len(a) - 1; i >= 0; i-- { // names often share a start, such as X-Forwarded-
		if cgiByte(a[i]) != cgiByte(b[i]) {
			return false
		}
	}
	return true
}

func cgiByte(b byte) byte {
	switch {
	case 'a' <= b && b <= 'z':
		return b - 'a' + 'A'
	case 'A' <= b && b <= 'Z', '0' <= b && b <= '9':
		return b
	}
	return '_'
}
