package replay

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// A keyColumn has the keys of one rule, or of several that differ only in their names,
// limits and windows.
type keyColumn struct {
	// rule is the first of the rules, and onlyKey is its [hasOnlyKey].
	rule    *policy.Rule
	onlyKey bool
	// inputs are the rule's, and positions their places in a record.
	inputs    []policy.Field
	positions []int
	// costWord is where a row has the cost, for [row.cost].
	costWord int
	keys     keySet
	// overridden has the text of the keys that have a limit of their own. The rules
	// treat all the others alike, so ordinaryKey, the first of them, stands for each.
	overridden  map[keyID]string
	ordinaryKey string
}

// columnsFor returns a policy's columns, and the index of each rule's.
func columnsFor(p *policy.Policy) (columns []keyColumn, columnOf []int) {
	inputs := p.Inputs()
	for i := range p.Rules {
		rule := &p.Rules[i]
		c := keyColumn{rule: rule, onlyKey: hasOnlyKey(*rule), inputs: rule.Inputs()}
		index := slices.IndexFunc(columns, c.canShare)
		if index < 0 {
			for _, field := range c.inputs {
				c.positions = append(c.positions, indexOfField(inputs, field.Name))
			}
			index = len(columns)
			columns = append(columns, c)
		}
		columnOf = append(columnOf, index)
	}
	return columns, columnOf
}

// hasOnlyKey reports whether a rule has no setting beyond its name, limit, window and
// key, which may be optional. It names none of the other settings, so that a rule with
// a new one takes the general way and shares nothing.
func hasOnlyKey(rule policy.Rule) bool {
	rule.Name, rule.Limit, rule.Window = "", 0, 0
	rule.Key, rule.Optional = nil, false
	return reflect.ValueOf(rule).IsZero()
}

// canShare reports whether the rules of two columns record the same requests under the
// same keys.
func (c *keyColumn) canShare(other keyColumn) bool {
	return c.onlyKey && other.onlyKey && slices.Equal(c.rule.Key, other.rule.Key) && c.rule.Optional == other.rule.Optional
}

// A claim is what a request asks of a column's rules, as from [policy.Rule.Claim].
type claim struct {
	key   string
	units int
}

// claimOf returns the claim of a row that has that key in this column.
func (c *keyColumn) claimOf(id keyID, r row) claim {
	if id == noKey {
		return claim{}
	}
	units := int(min(r.cost(c.costWord), policy.MaxCost))
	if key, ok := c.overridden[id]; ok {
		return claim{key, units}
	}
	return claim{c.ordinaryKey, units}
}

// findOverridden sets c.overridden and c.ordinaryKey, once all the keys are loaded.
func (c *keyColumn) findOverridden() {
	if c.onlyKey {
		c.ordinaryKey = c.keys.text(1)
		return
	}
	c.overridden = make(map[keyID]string)
	for id, key := range c.keys.all() {
		switch {
		case c.rule.OverrideOf(string(key)) != nil:
			c.overridden[id] = string(key)
		case c.ordinaryKey == "":
			c.ordinaryKey = string(key)
		}
	}
}

func indexOfField(fields []policy.Field, name string) int {
	return slices.IndexFunc(fields, func(f policy.Field) bool { return f.Named(name) })
}

// fieldsToRead lists a policy's inputs. A file must have a column only for those
// that every request needs.
func fieldsToRead(p *policy.Policy) []logfile.Field {
	var fields []logfile.Field
	for _, input := range p.Inputs() {
		field := logfile.Field{Name: input.Name, Optional: true, Lenient: true}
		for _, rule := range p.Rules {
			if !rule.Shadow && indexOfField(rule.Inputs(), input.Name) >= 0 {
				field.Lenient = false
				field.Optional = field.Optional && (rule.Optional || len(rule.When) > 0)
			}
		}
		fields = append(fields, field)
	}
	return fields
}

// withValue adds the bad value to a policy's error. The policy leaves it out, so that
// it never reaches a server's log.
func (c *keyColumn) withValue(err error, record *logfile.Record) error {
	bad, ok := errors.AsType[*policy.FieldError](err)
	if !ok || errors.Is(err, policy.ErrMissingField) {
		return err
	}
	return fmt.Errorf("%w (found %s)", err, logfile.Quote(record.Values[c.positions[indexOfField(c.inputs, bad.Field)]]))
}
