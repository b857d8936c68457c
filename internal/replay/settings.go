package replay

import (
	"strings"

	"github.com/rollcap/rollcap/internal/policy"
)

// Settings describes a rule, apart from its name, limit and window.
type Settings struct {
	// Key lists the key's fields.
	Key []string `json:"key"`
	// When has the values that each field must have one of.
	When []Condition `json:"when,omitempty"`
	// Cost names the field that gives the rule its costs, if one does.
	Cost string `json:"cost,omitempty"`
	// Charge is "after" or empty.
	Charge string `json:"charge,omitempty"`
	// Ban has the lengths of a key's bans.
	Ban []string `json:"ban,omitempty"`
	// Overrides counts the keys and ranges that the policy gives a limit of their own.
	Overrides int `json:"overrides,omitempty"`
	// Shadow says that the refused keys are those that the rule would refuse.
	Shadow bool `json:"shadow,omitempty"`
}

// A Condition is a field and the values that match.
type Condition struct {
	Field  string   `json:"field"`
	Values []string `json:"values"`
}

func settingsOf(rule *policy.Rule) Settings {
	s := Settings{Key: []string{}, Overrides: rule.Overrides(), Shadow: rule.Shadow}
	for _, field := range rule.Key {
		s.Key = append(s.Key, field.Name)
	}
	for _, c := range rule.When {
		s.When = append(s.When, Condition{c.Field.Name, c.Values})
	}
	if rule.ChargeAfter {
		s.Charge = "after"
	}
	if rule.Ban != nil {
		for _, length := range rule.Ban.Lengths {
			s.Ban = append(s.Ban, policy.FormatWindow(length))
		}
	}
	return s
}

// facts lists the settings beyond the key.
func (s *Settings) facts() (facts []fact) {
	if len(s.When) > 0 {
		facts = append(facts, fact{"only when", conditionsOf(s.When)})
	}
	if s.Cost != "" {
		facts = append(facts, fact{"cost from", showKey(s.Cost)})
	}
	if s.Charge != "" {
		facts = append(facts, fact{"charged", "after each admission"})
	}
	if len(s.Ban) > 0 {
		facts = append(facts, fact{"ban", strings.Join(s.Ban, ", then ")})
	}
	if s.Overrides > 0 {
		facts = append(facts, fact{"overrides", countOf(s.Overrides, "key")})
	}
	return facts
}

func conditionsOf(when []Condition) string {
	var conditions []string
	for _, c := range when {
		conditions = append(conditions, c.Field+" is "+showKey(strings.Join(c.Values, " or ")))
	}
	return strings.Join(conditions, ", and ")
}
