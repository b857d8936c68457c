package logfile

import (
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// A template matches a stretch of a line, and picks out its parts. It is written as the
// line is, with these in place of what varies:
//
//	<name>        a word, or if a quote comes before it, all up to the closing quote
//	<name:kind>   a value of one of the kinds below
//	<name=value>  nothing, but the part gets that value
//
// A part named _ is dropped. A space matches any run of spaces and tabs.
type template []step

// A step is some literal text, and the part that follows it.
type step struct {
	literal string
	kind    partKind
	// part is a position among the format's names, or absent.
	part int
	// value is that of a constant, and until is the next step's literal.
	value, until string
}

type partKind uint8

const (
	kindNone partKind = iota
	kindConstant
	kindWord
	kindQuoted
	kindNumber    // digits and their punctuation, as in -1/0/+12.5, or a dash
	kindTime      // a date and a time of day, which may have spaces
	kindPeer      // an address and a port, which gives the address
	kindHost      // a word that starts like a host's name
	kindList      // a word, or several with commas, which gives the first
	kindAddresses // a list that starts with an address
	kindBare      // a list that starts with an address that has no port, so is no server's
	kindRequest   // a quoted request line
	kindNoNumber  // quoted text that does not start with a digit, so is no status
	kindText      // anything, up to the first place where the rest matches
	kindLongText  // anything, up to the last such place
	kindRest      // the rest of the line
)

var partKinds = map[string]partKind{
	"number": kindNumber, "time": kindTime, "peer": kindPeer, "host": kindHost, "list": kindList,
	"addresses": kindAddresses, "bare": kindBare, "request": kindRequest, "nonumber": kindNoNumber,
	"text": kindText, "longtext": kindLongText, "rest": kindRest,
}

// compileTemplate adds the names of the template's parts to names, if they are new.
func compileTemplate(text string, names *[]string) template {
	var t template
	for text != "" {
		s := step{part: absent}
		var part string
		s.literal, text, _ = strings.Cut(text, "<")
		part, text, _ = strings.Cut(text, ">")
		s.until, _, _ = strings.Cut(text, "<")
		name, value, isConstant := strings.Cut(part, "=")
		name, kind, hasKind := strings.Cut(name, ":")
		switch {
		case part == "":
		case isConstant:
			s.kind, s.value = kindConstant, value
		case hasKind:
			s.kind = partKinds[kind]
			if s.kind == kindNone {
				panic("logfile: unknown kind of part: " + part)
			}
		case strings.HasSuffix(s.literal, `"`):
			s.kind = kindQuoted
		default:
			s.kind = kindWord
		}
		if name != "" && name != "_" {
			s.part = addName(names, name)
		}
		t = append(t, s)
	}
	return t
}

// addName returns the position of a name, after adding it if it is new.
func addName(names *[]string, name string) int {
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
	return slices.Index(*names, name)
}

// match returns the index after the stretch that starts at an index, or invalid. It sets
// parts only if the whole template matches.
func (t template) match(text string, at int, parts []string) int {
	if len(t) == 0 {
		// A template that stops inside a word has misread it, as when a server has not
		// escaped a quote.
		if at > 0 && at < len(text) && text[at] > ' ' && text[at-1] > ' ' {
			return invalid
		}
		return at
	}
	s := &t[0]
	at = literalEnd(text, at, s.literal)
	if at == invalid {
		return invalid
	}
	var value string
	end := invalid
	if s.kind == kindText || s.kind == kindLongText {
		value, end = t.matchText(text, at, parts)
	} else if value, at = s.cut(text, at); at != invalid {
		end = t[1:].match(text, at, parts)
	}
	if end != invalid && s.part != absent {
		parts[s.part] = value
	}
	return end
}

// matchText matches a template that starts with text of any length.
func (t template) matchText(text string, start int, parts []string) (value string, end int) {
	// Each try may read to the line's end, so without a bound the work would be quadratic.
	const mostTries = 32
	until, from, to := t[0].until, start, len(text)
	for range mostTries {
		var at int
		if t[0].kind == kindLongText {
			at = from + strings.LastIndex(text[from:to], until)
		} else {
			at = from + strings.Index(text[from:to], until)
		}
		if at < from {
			break
		}
		if at > start {
			end = t[1:].match(text, at, parts)
			if end != invalid {
				return text[start:at], end
			}
		}
		if t[0].kind == kindLongText {
			to = at + len(until) - 1
		} else {
			from = at + 1
		}
	}
	return "", invalid
}

func literalEnd(text string, at int, literal string) int {
	for i := range len(literal) {
		switch {
		case at == len(text):
			return invalid
		case literal[i] == ' ' && (text[at] == ' ' || text[at] == '\t'):
			at = skipPadding(text, at+1, 0)
		case literal[i] == text[at]:
			at++
		default:
			return invalid
		}
	}
	return at
}

// cut returns the value of the step's part, and the index after it or invalid.
func (s *step) cut(text string, at int) (value string, end int) {
	var ok bool
	switch s.kind {
	case kindNone, kindConstant:
		return s.value, at
	case kindRest:
		return text[at:], len(text)
	case kindQuoted, kindRequest, kindNoNumber:
		end = quotedEnd(text, at)
		value, ok = text[at:end], true
		switch s.kind {
		case kindRequest:
			ok = isRequestLine(value)
		case kindNoNumber:
			ok = value == "" || !decimal.IsDigit(value[0])
		}
	case kindNumber:
		for end = at; end < len(text) && isNumberByte(text[end]); {
			end++
		}
		value, ok = text[at:end], end > at
	case kindTime:
		end = indexFrom(text[:min(len(text), at+longestTime)], at, s.until[0])
		value = text[at:end]
		ok = len(value) >= len("2/Jan/2006:15:04") && strings.IndexByte(value, ':') >= 0 && strings.IndexByte(value, '[') < 0
	default:
		end = s.wordEnd(text, at)
		value, ok = text[at:end], end > at
		switch {
		case !ok, s.kind == kindWord:
		case s.kind == kindPeer:
			value, ok = withoutPort(value)
		case s.kind == kindHost:
			ok = isHostName(value)
		default:
			for text[end-1] == ',' && end < len(text) {
				end = s.wordEnd(text, skipPadding(text, end+1, 0))
			}
			value = value[:indexFrom(value, 0, ',')]
			ok = s.kind == kindList || isAddress(value) && (s.kind != kindBare || !isAddressWithPort(value))
		}
	}
	if !ok {
		return "", invalid
	}
	return value, end
}

const longestTime = len("Wednesday, September 30, 2026, 11:59:59.999999999 PM +01:00")

// wordEnd returns the index of the next space, or of the next step's first byte.
func (s *step) wordEnd(text string, at int) int {
	end := indexFrom(text, at, ' ')
	if s.until != "" && s.until[0] != ' ' {
		end = indexFrom(text[:end], at, s.until[0])
	}
	return end
}

// quotedEnd returns the index of the next quote that no backslash escapes, or len(text).
func quotedEnd(text string, start int) int {
	for at := start; ; at++ {
		at = indexFrom(text, at, '"')
		backslashes := 0
		for at-backslashes > start && text[at-backslashes-1] == '\\' {
			backslashes++
		}
		if at == len(text) || backslashes%2 == 0 {
			return at
		}
	}
}

func isNumberByte(c byte) bool {
	return decimal.IsDigit(c) || c == '-' || c == '.' || c == '/' || c == '+'
}

// withoutPort reads 192.0.2.1:80, [2001:db8::1]:80 or 2001:db8::1:80.
func withoutPort(text string) (address string, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	port, rest := decimal.CutDigits(text[colon+1:])
	if colon < 1 || port == "" || rest != "" {
		return "", false
	}
	return strings.TrimSuffix(strings.TrimPrefix(text[:colon], "["), "]"), true
}

// isAddress tells an address, which may have a port, from a name.
func isAddress(text string) bool {
	if strings.Count(text, ":") > 1 {
		return !startsLikeRFC3339(text)
	}
	for i := range len(text) {
		if !decimal.IsDigit(text[i]) && text[i] != '.' && text[i] != ':' {
			return false
		}
	}
	return strings.Count(text, ".") == 3
}

func isHostName(text string) bool {
	first := lower(text[0])
	return ('a' <= first && first <= 'z' || decimal.IsDigit(text[0])) && !isAddress(strings.TrimSuffix(text, ","))
}
