package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

const httpMethod = `(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)`

var (
	// severalNumbers matches a class, a range or a list of statuses, and a comparison.
	severalNumbers = regexp.MustCompile(`^([1-5](\d[xX*?]|[xX*?]{2})|[1-5]\d\d(\+| *(-|–|\.\.|[,|]) *[1-5]\d\d)+|([<>]=?|[≤≥]) *\d+)$`)
	severalMethods = regexp.MustCompile(`^` + httpMethod + `([,| ]+` + httpMethod + `)+$`)
	severalPaths   = regexp.MustCompile(`^/.*[, ]/`)
	// spelledNegation matches "not" only before words that ordinary text, such as "not found", lacks.
	spelledNegation = regexp.MustCompile(`^(?i:not +(null|` + httpMethod + `))$`)
	// regexpSyntax matches what belongs to a regular expression, and seldom to any text.
	regexpSyntax = regexp.MustCompile(`^(\^|~ )|^\(.+\|.+\)$|\[(0-9|a-z|A-Z)|^\d\\d`)
	// otherPlaceholder matches a segment as other routers write {name}: :id, <int:id>, [id],
	// ${id}, {id:int} and the like. The name is in its only group that is not empty.
	otherPlaceholder = regexp.MustCompile(`^(?::([\w-]+)\??|<(?:\w+:)?([\w-]+)>|\[([\w-]+)\]|\$\{(\w+)\}|\{\{? *(\w+) *(?:[:?].*)?\}?\})$`)
	// otherRest matches a last segment as other routers write *.
	otherRest = regexp.MustCompile(`^(\.?\*+\w*|\.\+|\.\.\.|\{\*+\w*\}|\{\w*\.\.\.\}|\{\w+:(path|\.[*+])\}|<path:\w+>|\[+\.\.\.\w+\]+|:\w+[*+]|\(\.\*\))$`)
	// patternSyntax matches what belongs to a glob, a regular expression or another router's
	// pattern, and seldom to a segment of a path.
	patternSyntax = regexp.MustCompile(`[*{}^|]|\\[dwsS.]|\[.*\]|\$$|^:\pL`)
)

// checkNotLookalike returns an error for a value that is written as a pattern, a range, a list
// or a negation, but would be compared as plain text and so never match.
func checkNotLookalike(f *Field, value fileValue) error {
	if value.literal {
		return nil
	}
	mend := mendOf(f, value.text)
	switch {
	case mend == "":
		return nil
	case f.Kind == IP:
		return errors.New(mend)
	}
	return fmt.Errorf("%s; or write {is: %.80q} for that very text", mend, value.text)
}

// mendOf says what is wrong with a look-alike and what to write, and returns "" for other text.
func mendOf(f *Field, written string) string {
	text := strings.TrimSpace(written)
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	switch {
	case strings.HasPrefix(text, "!"):
		return negationMend(f, "a !", strings.TrimLeft(text, "!= "))
	case spelledNegation.MatchString(text):
		return negationMend(f, `"not"`, items[1])
	case f.Kind == IP && len(items) > 1 && !strings.ContainsAny(text, "-–"):
		return "write several addresses or ranges as a list, such as [10.0.0.0/8, 192.0.2.7]"
	case f.Kind == IP:
		return ""
	case looksLikeRange(text) || len(items) > 0 && looksLikeRange(items[0]):
		return fmt.Sprintf("a range works only on an ip field: add fields: {%s: ip}", f.Name)
	case severalPaths.MatchString(text):
		return "write several paths as a list, such as [/login, /signup]"
	case f.Kind == Path && !strings.HasPrefix(text, "^") && !strings.HasPrefix(text, "~ "):
		return pathMend(written)
	case regexpSyntax.MatchString(text):
		return "regular expressions are not supported: list each value, or on a path field use {name} and a final /*"
	case looksLikePattern(text):
		return fmt.Sprintf("a pattern works only on a path field: add fields: {%s: path}%s", f.Name, strings.Replace(respelling(text), ":", " and", 1))
	case severalNumbers.MatchString(text):
		return "numbers are compared as text: list each one, as in [400, 401, 403]"
	case strings.Contains(text, "*"):
		return "a * is no pattern here: list each value, or leave the field out to match them all"
	case severalMethods.MatchString(text) || f.Kind == Method && strings.ContainsAny(text, ",| "):
		return "write several methods as a list, such as [POST, PUT]"
	case f.Kind == Method && slices.Contains([]string{"ANY", "ALL"}, strings.ToUpper(text)):
		return "leave the field out to match every method"
	case f.Kind == Host:
		return hostMend(text)
	}
	return ""
}

func negationMend(f *Field, negation, negated string) string {
	value := fmt.Sprintf("%.80q", negated)
	if strings.EqualFold(cmp.Or(negated, "null"), "null") {
		value = "null" // In quotes it would be that text.
	}
	return fmt.Sprintf("%s does not negate: write unless: {%s: %s} to leave those requests out", negation, f.Name, value)
}

func hostMend(text string) string {
	if strings.HasPrefix(text, ".") || strings.ContainsAny(text, "{,| ") {
		return "a host is compared whole: list each host, as in [site.test, www.site.test]"
	}
	ascii, err := idna.Lookup.ToASCII(text)
	if err != nil || strings.EqualFold(ascii, text) {
		return ""
	}
	return "clients send a host in ASCII: write " + ascii
}

func pathMend(written string) string {
	text := strings.TrimSpace(written)
	switch {
	case text == "*":
		return `write "/*" for every path`
	case respelling(text) != "":
		return "a pattern has {name} for one segment and a final /* for the rest" + respelling(text)
	case strings.Contains(text, "?"):
		return "a path is compared without its query: remove it"
	case text != written:
		return "remove the space around the path"
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(text, "/*"), "/") {
		if !placeholder.MatchString(segment) && patternSyntax.MatchString(segment) {
			return `a pattern has {name} for one whole segment and a final /* for the rest, as in "/orders/{id}" or "/export/*"`
		}
	}
	return ""
}

func looksLikeRange(text string) bool {
	_, err := netip.ParsePrefix(text)
	_, guessed := guessRange(text)
	return err == nil || guessed
}

// looksLikePattern also knows a route that has no leading slash, or a method before it.
func looksLikePattern(text string) bool {
	if strings.HasPrefix(text, "/") {
		return strings.ContainsAny(text, "{*") || respelling(text) != ""
	}
	return slices.ContainsFunc(strings.Split(text, "/")[1:], func(segment string) bool {
		return placeholder.MatchString(segment) || otherPlaceholder.MatchString(segment)
	})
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
