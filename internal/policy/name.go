package policy

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// checkName accepts only a name that can be printed as it is. The argument of says what
// it names: "field", "rule" or "policy".
func checkName(of, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("a %s name is empty: write one", of)
	case name != strings.TrimSpace(name):
		return fmt.Errorf("%s name %q starts or ends with a space: remove it", of, name)
	case strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }):
		return fmt.Errorf("%s name %q has an invisible or badly encoded character: retype it, in UTF-8", of, name)
	case strings.IndexFunc(name, func(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) }) == 0:
		// A log's column would still match it, but the name would imply no kind.
		return fmt.Errorf("%s name %q starts with a quotation mark: remove the marks, or retype curly ones as straight", of, name)
	}
	return nil
}

var labelSyntax = regexp.MustCompile(`^\w[\w.+-]{0,63}$`)

// checkLabel accepts only a policy's or rule's name that needs no escape in a URL's path,
// a metric's label or a header.
func checkLabel(of, name string) error {
	if err := checkName(of, name); err != nil {
		return err
	}
	if labelSyntax.MatchString(name) {
		return nil
	}
	return fmt.Errorf("%s name %.80q does not suit URLs and headers: want up to 64 ASCII letters, digits and _ . + - that start with a letter, digit or _, such as sign-up", of, name)
}

func parseRuleName(text string) (string, error) { return text, checkLabel("rule", text) }

// quoteAll lists names in an error message.
func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return strings.Join(quoted, ", ")
}

func isFoldedName(name string) bool {
	for _, c := range []byte(name) {
		if c >= utf8.RuneSelf || 'A' <= c && c <= 'Z' {
			return false
		}
	}
	return true
}

// appendFoldedName appends the one spelling of all the names that [Field.Named] takes for one.
func appendFoldedName(dst []byte, name string) []byte {
	for _, r := range name {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		if least < utf8.RuneSelf {
			least = unicode.ToLower(least)
		}
		dst = utf8.AppendRune(dst, least)
	}
	return dst
}

func foldName(name string) string { return string(appendFoldedName(nil, name)) }

// A NameMap finds a value by a field's name, in any case.
type NameMap[V any] map[string]V

// Set gives a name its value.
func (m NameMap[V]) Set(name string, value V) { m[name], m[foldName(name)] = value, value }

// Get returns a name's value, or the zero value. It is quickest for the spelling given to Set.
func (m NameMap[V]) Get(name string) V {
	value, ok := m[name]
	if ok || isFoldedName(name) {
		return value
	}
	var buf [64]byte
	return m[string(appendFoldedName(buf[:0], name))]
}
