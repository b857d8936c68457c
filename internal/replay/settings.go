package replay

import (
	"encoding/json"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply/escape"
)

// Settings describes a rule, apart from its name, limit and window.
type Settings struct {
	// Key lists the key's fields, and Derived those of them that are read from another.
	Key     []string       `json:"key"`
	Derived []DerivedField `json:"derived,omitempty"`
	When    Conditions     `json:"when,omitempty"`
	Unless  Conditions     `json:"unless,omitempty"`
	// Cost names the field that gives the rule its costs, if one does.
	Cost string `json:"cost,omitempty"`
	// Charge is "after" or empty.
	Charge string `json:"charge,omitempty"`
	// Ban has the lengths of a key's bans.
	Ban []string `json:"ban,omitempty"`
	// Overrides counts the keys and ranges that the policy gives a limit of their own.
	Overrides int    `json:"overrides,omitempty"`
	LimitFrom string `json:"limit_from,omitempty"`
	Tiers     []Tier `json:"tiers,omitempty"`
	// Shadow says that the refused keys are those that the rule would refuse.
	Shadow bool `json:"shadow,omitempty"`
}

// A DerivedField is a second reading of a request's field.
type DerivedField struct {
	Field string `json:"field"`
	From  string `json:"from"`
	Kind  string `json:"kind"`
}

// A Tier is the limit of the requests that meet its conditions. It is nil for unlimited.
type Tier struct {
	When  Conditions `json:"when"`
	Limit *int       `json:"limit"`
}

// Conditions are a policy's, with a form in JSON.
type Conditions policy.Conditions

// MarshalJSON lists each field with the values that match.
func (cs Conditions) MarshalJSON() ([]byte, error) {
	type condition struct {
		Field  string   `json:"field"`
		Values []string `json:"values"`
		Absent bool     `json:"absent,omitempty"`
	}
	var list []condition
	for _, c := range cs {
		list = append(list, condition{c.Field.Name, append([]string{}, c.Values...), c.Null})
	}
	return json.Marshal(list)
}

// String puts the conditions into words that are safe to print.
func (cs Conditions) String() string { return escape.Printable(policy.Conditions(cs).String()) }

func settingsOf(rule *policy.Rule) Settings {
	s := Settings{
		Key: []string{}, When: Conditions(rule.When), Unless: Conditions(rule.Unless),
		Overrides: rule.Overrides(), LimitFrom: rule.LimitFrom, Shadow: rule.Shadow,
	}
	for _, field := range rule.Key {
		s.Key = append(s.Key, field.Name)
		if field.From != "" {
			s.Derived = append(s.Derived, DerivedField{field.Name, field.From, field.KindText()})
		}
	}
	for _, tier := range rule.Tiers {
		described := Tier{When: Conditions(tier.When)}
		if tier.Limit != rollcap.Unlimited {
			described.Limit = &tier.Limit
		}
		s.Tiers = append(s.Tiers, described)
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

// settingFacts lists the settings beyond the key. The sources of a limit come in the order
// in which they count.
func (s *Settings) settingFacts() (facts []fact) {
	addIf := func(is bool, label, text string) {
		if is {
			facts = append(facts, fact{label, text})
		}
	}
	for _, d := range s.Derived {
		facts = append(facts, fact{"derived field", showKey(d.Field + " is " + d.From + " read as " + d.Kind)})
	}
	addIf(len(s.When) > 0, "only when", s.When.String())
	addIf(len(s.Unless) > 0, "not when", s.Unless.String())
	addIf(s.Cost != "", "cost from", showKey(s.Cost))
	addIf(s.Charge != "", "charged", "after each admission")
	addIf(len(s.Ban) > 0, "bans for", strings.Join(s.Ban, ", then "))
	addIf(s.Overrides > 0, "overrides", grouped(s.Overrides))
	addIf(s.LimitFrom != "", "limit from", showKey(s.LimitFrom)+", if the request has it")
	for _, tier := range s.Tiers {
		limit := "unlimited"
		if tier.Limit != nil {
			limit = grouped(*tier.Limit)
		}
		facts = append(facts, fact{"tier", limit + " when " + tier.When.String()})
	}
	return facts
}
