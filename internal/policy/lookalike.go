package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

var (
	statusClass = regexp.MustCompile(`^[1-5](\d[xX*]|[xX*]{2})$`)
	numberRange = regexp.MustCompile(`^([1-5]\d\d *(-|–|\.\.) *[1-5]\d\d|[<>]=? *\d+)$`)
	// otherPlaceholder matches a segment as other routers write {name}: :id, <int:id>, [id],
	// ${id}, {id:int} and the like. The name is in its only group that is not empty.
	otherPlaceholder = regexp.MustCompile(`^(?::(\w+)\??|<(?:\w+:)?(\w+)>|\[(\w+)\]|\$\{(\w+)\}|\{\{? *(\w+) *(?:[:?].*)?\}?\})$`)
	// otherRest matches a last segment as other routers write *.
	otherRest = regexp.MustCompile(`^(\.?\*+\w*|\{\*+\w*\}|\{\w*\.\.\.\}|\{\w+:(path|\.[*+])\}|<path:\w+>|\[+\.\.\.\w+\]+|:\w+[*+]|\(\.\*\))$`)
	// patternSyntax matches what belongs to a glob or a regular expression, and seldom to a path.
	patternSyntax = regexp.MustCompile(`[*{}^|]|\\[dwsS.]|\[.*\]|\$$`)
)

// checkNotLookalike returns an error for a value that is written as a pattern, a range or a
// negation, but would be compared as plain text and so never match.
func checkNotLookalike(f *Field, value fileValue) error {
	if value.literal {
		return nil
	}
	mend := mendOf(f, strings.TrimSpace(value.text))
	switch {
	case mend == "":
		return nil
	case f.Kind == IP:
		return errors.New(mend)
	}
	return fmt.Errorf("%s; or write {is: %.80q} for that very text", mend, value.text)
}

// mendOf says what is wrong with a look-alike and what to write, and returns "" for other text.
func mendOf(f *Field, text string) string {
	negated, isNegation := strings.CutPrefix(text, "!")
	_, rangeErr := netip.ParsePrefix(text)
	_, isOtherRange := guessRange(text)
	switch {
	case isNegation:
		return fmt.Sprintf("a ! does not negate: write unless: {%s: %.80q} to leave those requests out", f.Name, strings.TrimLeft(negated, "= "))
	case f.Kind == IP:
		return ""
	case rangeErr == nil || isOtherRange:
		return fmt.Sprintf("a range works only on an ip field: add fields: {%s: ip}", f.Name)
	case strings.HasPrefix(text, "^") || strings.HasPrefix(text, "~ "):
		return "regular expressions are not supported: list each value, or on a path field use {name} and a final /*"
	case f.Kind == Path:
		return pathMend(text)
	case strings.HasPrefix(text, "/") && looksLikePattern(text):
		return fmt.Sprintf("a pattern works only on a path field: add fields: {%s: path}%s", f.Name, strings.Replace(respelling(text), ":", " and", 1))
	case statusClass.MatchString(text) || numberRange.MatchString(text):
		return "numbers are compared as text: list each one, as in [400, 401, 403]"
	case strings.Contains(text, "*"):
		return "a * is no pattern here: list each value, or leave the field out to match them all"
	case f.Kind == Method && strings.ContainsAny(text, ",| "):
		return "write several methods as a list, such as [POST, PUT]"
	}
	return ""
}

func pathMend(text string) string {
	switch {
	case text == "*":
		return `write "/*" for every path`
	case respelling(text) != "":
		return "a pattern has {name} for one segment and a final /* for the rest" + respelling(text)
	case strings.Contains(text, "?"):
		return "a path is compared without its query: remove it"
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(text, "/*"), "/") {
		if !placeholder.MatchString(segment) && patternSyntax.MatchString(segment) {
			return `a pattern has {name} for one whole segment and a final /* for the rest, as in "/orders/{id}" or "/export/*"`
		}
	}
	return ""
}

func looksLikePattern(path string) bool {
	return strings.ContainsAny(path, "{*") || respelling(path) != ""
}

// respelling returns the end of a sentence that shows how to write another router's pattern,
// or "" if the path is not one.
func respelling(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		last := i == len(segments)-1
		switch {
		case placeholder.MatchString(segment):
		case last && otherRest.MatchString(segment):
			segments[i] = "*"
		case segment == "*" || segment == "{}":
			segments[i] = "{name}"
		default:
			segments[i] = otherPlaceholder.ReplaceAllString(segment, "{$1$2$3$4$5}")
		}
	}
	respelled := strings.Join(segments, "/")
	if respelled == path {
		return ""
	}
	return fmt.Sprintf(": write %.80q", respelled)
}
