package replay

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// A keyColumn has what the requests ask of one rule, or of several that differ only in
// their names, limits and windows.
type keyColumn struct {
	// rules has the index of each rule. rule is the first, and onlyKey is its [hasOnlyKey].
	rules   []int
	rule    *policy.Rule
	onlyKey bool
	// keyPositions has the place in a record of each field of the key.
	keyPositions []int
	keys         keySet

	// rows has the column's words. They are the table's rows, unless the column is sparse.
	rows *rowList
	// A word that the column does not have is 0.
	keyWord, costWord, limitWord int
}

// columnsFor returns a policy's columns, and the index of each rule's.
func columnsFor(p *policy.Policy) (columns []keyColumn, columnOf []int) {
	inputs := p.Inputs()
	for i := range p.Rules {
		rule := &p.Rules[i]
		c := keyColumn{rule: rule, onlyKey: hasOnlyKey(*rule)}
		index := slices.IndexFunc(columns, c.canShare)
		if index < 0 {
			for _, field := range rule.Key {
				c.keyPositions = append(c.keyPositions, indexOfField(inputs, field.Source()))
			}
			index = len(columns)
			columns = append(columns, c)
		}
		columns[index].rules = append(columns[index].rules, i)
		columnOf = append(columnOf, index)
	}
	return columns, columnOf
}

// hasOnlyKey reports whether a rule has no setting beyond its name, limit, window and
// key, which may be optional, that matters in a replay. It names none of the other
// settings, so that a rule with a new one takes the general way and shares nothing.
func hasOnlyKey(rule policy.Rule) bool {
	rule.Name, rule.Limit, rule.Window = "", 0, 0
	rule.Key, rule.Optional, rule.Public = nil, false, false
	return reflect.ValueOf(rule).IsZero()
}

// canShare reports whether the rules of two columns record the same requests under the
// same keys.
func (c *keyColumn) canShare(other keyColumn) bool {
	return c.onlyKey && other.onlyKey && slices.Equal(c.rule.Key, other.rule.Key) && c.rule.Optional == other.rule.Optional
}

// isSparse reports whether the column has rows of its own, for only the requests that its
// rule applies to. Otherwise a rule for each of 200 routes would widen every row.
func (c *keyColumn) isSparse() bool { return len(c.rule.When) > 0 }

// placeIn adds the column's words to some rows.
func (c *keyColumn) placeIn(rows *rowList) {
	c.rows, c.keyWord, c.costWord = rows, rows.addWord(), rows.costWord
	if c.rule.CostField != "" {
		c.costWord = rows.addWord()
	}
	if !c.onlyKey {
		c.limitWord = rows.addWord()
	}
}

// key, cost and limit read one of the column's rows.
func (c *keyColumn) key(r row) keyID         { return keyID(r[c.keyWord]) }
func (c *keyColumn) cost(r row) uint32       { return r.wordOr(c.costWord, 1) }
func (c *keyColumn) limit(r row) packedLimit { return packedLimit(r.wordOr(c.limitWord, 0)) }

// claim returns what a request asks of the column's rule. The request's own cost has its
// own word, so the units matter only if the rule has a cost field.
func (c *keyColumn) claim(values policy.Values) (policy.Claim, error) {
	claim, err := c.rule.Claim(values, 1)
	if err != nil || claim.Key == "" || !c.rule.ChargeAfter || c.rule.CostField == "" {
		return claim, err
	}
	// An admission does not need the cost. A request that never came to have one, perhaps
	// because it failed, is charged nothing.
	charge, err := c.rule.ChargeClaim(values, 1)
	claim.Units = charge.Units
	if errors.Is(err, policy.ErrMissingField) {
		return claim, nil
	}
	return claim, err
}

// store writes a claim into one of the column's rows, apart from its key.
func (c *keyColumn) store(r row, claim policy.Claim) {
	if c.rule.CostField != "" {
		r[c.costWord] = uint32(claim.Units)
	}
	r[c.limitWord] = uint32(packLimit(claim.Limit))
}

// A packedLimit is a claim's Limit in one word.
type packedLimit uint32

const (
	rulesLimit packedLimit = 0
	unlimited  packedLimit = math.MaxUint32
)

func packLimit(limit *int) packedLimit {
	switch {
	case limit == nil:
		return rulesLimit
	case *limit == rollcap.Unlimited:
		return unlimited
	}
	return packedLimit(*limit + 1)
}

// or returns the limit, given the rule's.
func (l packedLimit) or(ofRule int) int {
	switch l {
	case rulesLimit:
		return ofRule
	case unlimited:
		return rollcap.Unlimited
	}
	return int(l - 1)
}

func indexOfField(fields []policy.Field, name string) int {
	return slices.IndexFunc(fields, func(f policy.Field) bool { return f.Named(name) })
}

// fieldsToRead lists a policy's inputs. A file must have a column only for those
// that every request needs.
func fieldsToRead(p *policy.Policy) []logfile.Field {
	inputs := p.Inputs()
	fields := make([]logfile.Field, len(inputs))
	for i, input := range inputs {
		fields[i] = logfile.Field{Name: input.Name, Optional: true, Lenient: true}
	}
	for _, rule := range p.Rules {
		if rule.Shadow {
			continue
		}
		for _, input := range rule.Uses() {
			needed := !rule.MaySkip() && (input.Role == policy.RoleKey || input.Role == policy.RoleCost)
			field := &fields[indexOfField(inputs, input.Source())]
			field.Lenient = false
			field.Optional = field.Optional && !needed
		}
	}
	return fields
}

// withValue adds the bad value to a policy's error. The policy leaves it out, so that
// it never reaches a server's log.
func withValue(err error, values policy.Values) error {
	bad, ok := errors.AsType[*policy.FieldError](err)
	if !ok || errors.Is(err, policy.ErrMissingField) {
		return err
	}
	return fmt.Errorf("%w (found %s)", err, logfile.Quote(values.Get(bad.Field)))
}
