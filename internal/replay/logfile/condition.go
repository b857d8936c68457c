package logfile

import (
	"fmt"
	"slices"
	"strings"
)

// A Condition holds for the requests whose field has one of some values, as the log
// spells them. An empty value and a lone - stand for a missing one.
type Condition struct {
	Field  string
	Values []string
	// set has the Values if they are too many to try in turn.
	set map[string]bool
}

const fewValues = 8

// ParseCondition reads FIELD=VALUE[,VALUE].
func ParseCondition(text string) (Condition, error) {
	field, values, ok := strings.Cut(text, "=")
	c := Condition{Field: strings.TrimSpace(field)}
	if !ok || c.Field == "" || strings.HasSuffix(c.Field, "!") {
		return Condition{}, fmt.Errorf("%q is not FIELD=VALUE[,VALUE], such as status=401,403", text)
	}
	for value := range strings.SplitSeq(values, ",") {
		c.Values = append(c.Values, strings.TrimSpace(value))
	}
	if len(c.Values) > fewValues {
		c.set = map[string]bool{}
		for _, value := range c.Values {
			c.set[value] = true
		}
	}
	return c, nil
}

// Matches reports whether the condition holds for a value of its field.
func (c Condition) Matches(value string) bool {
	return c.lists(value) || value == "" && c.lists("-")
}

func (c Condition) lists(value string) bool {
	if c.set != nil {
		return c.set[value]
	}
	return slices.Contains(c.Values, value)
}

// String returns what [ParseCondition] reads.
func (c Condition) String() string { return c.Field + "=" + strings.Join(c.Values, ",") }
