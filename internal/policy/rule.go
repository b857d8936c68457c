package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
)

// maxFields bounds the fields of a rule's key, and those of its conditions.
const maxFields = 16

// A Rule is a limiter's rule, and how it reads a request's fields. The package's comment
// says how to add a setting.
type Rule struct {
	rollcap.Rule
	// Key is empty if all requests share one log.
	Key []Field
	// Optional skips the rule for a request that lacks a field of its key, and
	// takes a missing CostField for 0.
	Optional bool
	// Shadow has the rule judged and reported without affecting the outcome.
	Shadow bool
	// CostField, if set, names the field whose value is the cost in this rule,
	// in place of the request's cost.
	CostField string
	// When restricts the rule to the requests that meet every condition, and Unless skips
	// it for those that do.
	When, Unless Conditions
	// LimitFrom, if set, names the field in which a request may bring its own limit.
	LimitFrom string
	// Tiers give other limits to some requests. The first that matches counts.
	Tiers []Tier
	// Public lets admitted clients see the rule in their RateLimit headers.
	Public bool

	// unfoldedOverrides are kept because [Policy.SetKind] folds them again.
	unfoldedOverrides []override
	// overrides and tierIndex are nil in a rule that has no overrides or no tiers.
	overrides *overrideTable
	tierIndex *index
}

// fold brings the values in conditions, tiers and overrides in line with their kinds.
func (r *Rule) fold() error {
	if err := r.When.fold(); err != nil {
		return err
	}
	if err := r.Unless.fold(); err != nil {
		return err
	}
	if len(r.Unless) > 0 && r.Unless.cover(r.When) {
		return &lineError{r.Unless[0].line, errors.New(`"unless" matches all that "when" does, so the rule would never apply: narrow it`)}
	}
	if err := r.foldTiers(); err != nil {
		return err
	}
	return r.foldOverrides()
}

// KeyName names the rule's key: "email", "account+ip", or "all" without one.
func (r *Rule) KeyName() string {
	if len(r.Key) == 0 {
		return allRequests
	}
	return strings.Join(fieldNames(r.Key), "+")
}

func (r *Rule) addKeyField(name string) error {
	field, err := newField(name)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(r.Key, func(f Field) bool { return f.Named(name) }):
		return fmt.Errorf("field %q is in the key twice: remove one", name)
	case len(r.Key) == maxFields:
		return fmt.Errorf("the key has over %d fields: remove some", maxFields)
	}
	r.Key = append(r.Key, field)
	return nil
}

func fieldNames(fields []Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}
