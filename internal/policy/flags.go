package policy

import (
	"errors"
	"fmt"
	"strings"
)

// DefaultName is the name of the policy that [ParseRules] builds.
const DefaultName = "default"

// ParseRules builds a policy from rules in their command-line
// form, [NAME:][FIELD[+FIELD]...=]LIMIT/WINDOW.
func ParseRules(texts []string) (*Policy, error) {
	if len(texts) == 0 {
		return nil, errors.New("no rules: give at least one, such as email=3/1h")
	}
	policy := &Policy{Name: DefaultName}
	for _, text := range texts {
		rule, err := parseRule(text)
		if err == nil {
			err = policy.add(rule)
		}
		if errors.Is(err, errNameTaken) {
			err = fmt.Errorf("%w, as in burst:ip=5/10s", err)
		}
		if err != nil {
			return nil, fmt.Errorf("rule %q: %w", text, err)
		}
	}
	return policy, policy.fold()
}

func parseRule(text string) (Rule, error) {
	var rule Rule
	if name, rest, ok := strings.Cut(text, ":"); ok {
		name, err := parseRuleName(strings.TrimSpace(name))
		if err != nil {
			return Rule{}, err
		}
		rule.Name = name
		text = rest
	}
	if key, rate, ok := cutLast(text, "="); ok {
		for name := range strings.SplitSeq(key, "+") {
			if err := rule.addKeyField(strings.TrimSpace(name)); err != nil {
				return Rule{}, err
			}
		}
		text = rate
	}
	rate, err := ParseRate(text)
	rule.Limit, rule.Window = rate.Limit, rate.Window
	return rule, err
}

func cutLast(text, separator string) (before, after string, found bool) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+len(separator):], true
}
