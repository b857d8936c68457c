package operator

import (
	"net/netip"
	"strings"

	"github.com/rollcap/rollcap/internal/policy"
)

// draftOverrides returns an override, without its terms, for each rule that an order is for.
func (p *Policy) draftOverrides(order Order) (drafts []*amendment, err error) {
	rules, err := p.namedRules(order)
	if err != nil {
		return nil, err
	}
	if len(rules) == 0 {
		rules = p.described.RulesKeyedOn(order.Values)
	}
	if len(rules) == 0 {
		return nil, invalid("no rule is keyed on exactly those fields: give the fields of one of the keys %q, or name the rules", p.keyList())
	}
	for _, rule := range rules {
		draft, err := p.draftOverride(rule, order.Values)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, draft)
	}
	return drafts, p.checkFieldsAreUsed(order, rules, &p.described.Rules[rules[0]])
}

func (p *Policy) draftOverride(rule int, values policy.Values) (*amendment, error) {
	r := &p.described.Rules[rule]
	s := shape{Fields: 1<<len(r.Key) - 1}
	var key Key
	var ranged netip.Prefix
	narrowness := 0
	for i, field := range r.Key {
		value, network, isRange, err := foldOrRange(r, field, values)
		switch {
		case err != nil:
			return nil, err
		case isRange && s.Ranged:
			return nil, invalid("two fields have a range, want at most one")
		case isRange:
			s.Ranged, s.RangeAt, s.Bits, ranged = true, uint8(i), uint8(network.Bits()), network
		}
		key = append(key, Part{field.Name, value})
		narrowness += max(network.Bits(), 0)
	}
	draft := p.newDraft(rule, s, key, ranged)
	draft.Narrowness = narrowness
	return draft, nil
}

// foldOrRange returns a field's folded value, or the text of its range. network is the addresses
// that an ip field then covers. A range that is just one key counts as that key.
func foldOrRange(r *policy.Rule, field policy.Field, values policy.Values) (value string, network netip.Prefix, isRange bool, err error) {
	text := field.KeyText(values)
	if field.Kind != policy.IP {
		value, err = fold(r, field, values)
		return value, network, false, err
	}
	if strings.Contains(text, "/") {
		network, err = policy.ParseRange(text)
		if err != nil { // its text may quote the value, which would then be logged
			return "", network, false, invalid("field %q is not a range of addresses, such as 192.0.2.0/24, with no bits set beyond its prefix", field.Name)
		}
		values = policy.Values{{Name: field.Name, Text: network.Addr().String()}}
	}
	value, err = fold(r, field, values)
	if err != nil {
		return "", network, false, err
	}
	ofKey, err := field.Client(value)
	if network.IsValid() && network != ofKey {
		return network.String(), network, true, nil
	}
	return value, ofKey, false, err
}

// newDraft returns an amendment for a key that has the fields which the shape looks at.
func (p *Policy) newDraft(rule int, s shape, key Key, ranged netip.Prefix) *amendment {
	values, rest := make([]string, len(p.described.Rules[rule].Key)), key
	for i := range values {
		if s.has(i) {
			values[i], rest = rest[0].Value, rest[1:]
		}
	}
	name := p.ruleName(rule)
	a := &amendment{
		storedAmendment: storedAmendment{Policy: name.policy, Rule: name.rule, Shape: s, storedKey: storedKey{Fields: key.fields()}, Tag: s.tag(values, ranged)},
		id:              p.desk.amendmentID(name, s.Reset, key.fields(), key.text()),
	}
	a.text.Store(new(key.text()))
	return a
}
