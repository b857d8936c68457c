package operator

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// MaxReasonBytes bounds the reason for an order.
const MaxReasonBytes = 500

// An Order names the keys that an operator acts on.
type Order struct {
	Values policy.Values
	// Rules, if there are any, take the place of those that the fields would choose.
	Rules  []string
	Reason string
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", rollcap.ErrInvalid, fmt.Sprintf(format, args...))
}

func checkReason(reason string) error {
	switch {
	case len(reason) > MaxReasonBytes:
		return invalid("the reason has %d bytes, want at most %d", len(reason), MaxReasonBytes)
	case !utf8.ValidString(reason) || strings.ContainsFunc(reason, unicode.IsControl):
		return invalid("the reason has a line break or another control character, want one line of text")
	}
	return nil
}

// namedRules checks an order, and returns the indexes of the rules that it names.
func (p *Policy) namedRules(order Order) (rules []int, err error) {
	if err := checkReason(order.Reason); err != nil {
		return nil, err
	}
	for _, name := range order.Rules {
		i := p.described.RuleIndex(name)
		if i < 0 {
			all := p.rulesWhere(func(*policy.Rule) bool { return true })
			return nil, invalid("no rule has one of those names, want some of %q", p.ruleNames(all))
		}
		if !slices.Contains(rules, i) {
			rules = append(rules, i)
		}
	}
	if len(rules) == 0 && !slices.ContainsFunc(order.Values, func(v policy.Value) bool { return v.Text != "" }) {
		return nil, invalid("no fields: give those of a key, or name a rule that has no key")
	}
	return rules, nil
}

// checkFieldsAreUsed fails if an order has a field that is in none of its rules' keys, since it
// would then reach more than it names. The error gives one rule as an example.
func (p *Policy) checkFieldsAreUsed(order Order, rules []int, example *policy.Rule) error {
	var used []policy.Field
	for _, rule := range rules {
		used = append(used, p.described.Rules[rule].Key...)
	}
	reads := func(f policy.Field, name string) bool {
		return f.Named(name) || f.From != "" && policy.Field{Name: f.From}.Named(name)
	}
	if !hasOtherField(order.Values, used, reads) {
		return nil
	}
	key := "no key"
	if len(example.Key) > 0 {
		key = "the key " + example.KeyName()
	}
	return invalid("one of the fields is in none of those rules' keys, and rule %q has %s: correct it, or leave it out", example.Name, key)
}

// hasOtherField reports whether a value is for none of the fields.
func hasOtherField(values policy.Values, fields []policy.Field, isFor func(policy.Field, string) bool) bool {
	return slices.ContainsFunc(values, func(v policy.Value) bool {
		return v.Text != "" && !slices.ContainsFunc(fields, func(f policy.Field) bool { return isFor(f, v.Name) })
	})
}

func (p *Policy) ruleNames(rules []int) (names []string) {
	for _, i := range rules {
		names = append(names, p.described.Rules[i].Name)
	}
	return names
}

// storedReason returns an order's reason. Unless it will be sealed, each mention of the key in
// it gives way to the field's name.
func (d *Desk) storedReason(order Order, key Key) string {
	reason := strings.TrimSpace(order.Reason)
	if d.codec.values != nil || reason == "" {
		return reason
	}
	mentions := slices.Concat(order.Values, key.Values())
	slices.SortStableFunc(mentions, func(a, b policy.Value) int { return len(b.Text) - len(a.Text) })
	for _, v := range mentions {
		text := strings.TrimSpace(v.Text)
		if text == "" || len(text) > len(reason) || !utf8.ValidString(text) {
			continue
		}
		reason = replaceWord(reason, text, "["+v.Name+"]")
	}
	return reason
}

// replaceWord replaces a word in any case, but not within a longer one: a key of 1 is not
// mentioned by "ticket 4411".
func replaceWord(text, word, replacement string) string {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	places := regexp.MustCompile("(?i)"+regexp.QuoteMeta(word)).FindAllStringIndex(text, -1)
	for _, place := range slices.Backward(places) {
		before, after := text[:place[0]], text[place[1]:]
		if !inWord(utf8.DecodeLastRuneInString(before)) && !inWord(utf8.DecodeRuneInString(after)) {
			text = before + replacement + after
		}
	}
	return text
}
