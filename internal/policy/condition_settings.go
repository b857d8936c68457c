package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/rollcap/rollcap"
)

// maxTiers is as many as an index holds.
const maxTiers = rollcap.MaxRules

const tierExample = "{when: {plan: pro}, limit: 1000}"

func decodeWhen(n node, rule *Rule) (err error) {
	rule.When, err = decodeConditions(n, "when")
	for _, c := range rule.When {
		if len(c.unfolded) == 0 && slices.ContainsFunc(rule.Key, func(f Field) bool { return f.Named(c.Field.Name) }) {
			return n.errorf("the rule is for requests without field %q, so it cannot be in the key: key the rule on another, such as ip", c.Field.Name)
		}
	}
	return err
}

func decodeUnless(n node, rule *Rule) (err error) {
	rule.Unless, err = decodeConditions(n, "unless")
	return err
}

func decodeTiers(n node, rule *Rule) error {
	const want = `a list of tiers, each after "- ", such as ` + tierExample
	items, err := n.children(yaml.SequenceNode, want)
	switch {
	case err != nil:
		return err
	case len(items) == 0:
		return n.errorf(`"tiers" is empty: remove it, or give %s`, want)
	case len(items) > maxTiers:
		return n.errorf(`the rule has over %d tiers: list several values in one, or use "limit_from" or "overrides"`, maxTiers)
	}
	for _, item := range items {
		tier, err := decodeTier(item)
		if err != nil {
			return err
		}
		rule.Tiers = append(rule.Tiers, tier)
	}
	return nil
}

func decodeTier(n node) (tier Tier, err error) {
	const want = "a tier, such as " + tierExample
	members, err := n.members(want)
	if err != nil {
		return tier, err
	}
	settings := map[string]node{}
	for _, m := range members {
		switch {
		case m.name == "window":
			return tier, m.key.errorf(`a tier keeps its rule's window and log: remove "window", or write another rule with "when"`)
		case m.name != "when" && m.name != "limit":
			return tier, n.unknown(m, []string{"when", "limit"})
		}
		settings[m.name] = m.value
	}
	when, hasWhen := settings["when"]
	limit, hasLimit := settings["limit"]
	switch {
	case !hasWhen:
		return tier, n.errorf(`the tier has no "when": add one, as in %s, or make this the rule's own limit`, tierExample)
	case !hasLimit:
		return tier, n.errorf("the tier has no limit: add one, as in %s", tierExample)
	}
	tier.When, err = decodeConditions(when, "when")
	if err != nil {
		return tier, err
	}
	tier.Limit, err = decodeOwnLimit(limit, "limit")
	return tier, err
}

func decodeOwnLimit(n node, of string) (int, error) {
	return decodeScalar(n, wantOwnLimit, func(text string) (int, error) { return parseOwnLimit(of, text) })
}

// decodeConditions reads the value of a setting, "when" or "unless".
func decodeConditions(n node, setting string) (conditions Conditions, err error) {
	const want = "fields and their values, such as {method: POST} or {method: [POST, PUT]}"
	members, err := n.members(want)
	switch {
	case err != nil:
		return nil, err
	case len(members) == 0:
		return nil, n.errorf(`%q is empty: remove it, or give %s`, setting, want)
	case len(members) > maxFields:
		return nil, n.errorf(`%q has over %d fields: remove some`, setting, maxFields)
	}
	for _, m := range members {
		if n.Style&yaml.FlowStyle != 0 && m.value.isBlank() {
			return nil, m.key.errorf("%q has no value: put a space after each colon, and several values in [ ], as in {method: [POST, PUT]}", m.name)
		}
		if slices.ContainsFunc(conditions, func(c Condition) bool { return c.Field.Named(m.name) }) {
			return nil, m.key.errorf("field %q already has a condition, in another case: list its values in one", m.name)
		}
		condition, err := decodeCondition(m)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	return conditions, nil
}

func decodeCondition(m member) (c Condition, err error) {
	c.line = m.key.Line
	c.Field, err = newField(m.name)
	if err != nil {
		return c, m.key.withLine(err)
	}
	items, err := m.value.oneOrList()
	if err != nil {
		return c, err
	}
	if len(items) == 0 {
		return c, m.value.errorf("field %q has no values, so the condition would never apply: list some", m.name)
	}
	for _, item := range items {
		switch {
		case item.Kind == yaml.ScalarNode && item.Value == "":
			return c, item.errorf("the value is empty, which counts as missing: write one, or null for a field that is absent or empty")
		case isNull(item.Node):
			c.Null = true
			continue
		case item.Style == 0 && strings.ContainsAny(item.Value, ",|") && !strings.HasPrefix(item.Value, "^"):
			return c, item.errorf("value %q: write several values as a list, such as [POST, PUT], or this one in quotes", item.Value)
		}
		value, err := decodeValue(item)
		if err != nil {
			return c, err
		}
		c.unfolded = append(c.unfolded, value)
	}
	return c, nil
}

// decodeValue reads a value of a request's field, which may be written {is: VALUE}.
func decodeValue(n node) (value fileValue, err error) {
	value.line = n.Line
	if n.Kind == yaml.MappingNode {
		members, err := n.members("{is: VALUE}")
		if err != nil {
			return value, err
		}
		if len(members) != 1 || members[0].name != "is" {
			return value, n.errorf(`found a mapping: want a value or {is: VALUE}; to leave requests out, use the rule's "unless"`)
		}
		n, value.literal = members[0].value, true
	}
	value.text, err = n.requestValue()
	return value, err
}

func decodeOverrides(n node, rule *Rule) error {
	if isNull(n.Node) {
		return nil // This is what remains when the last override is deleted.
	}
	if len(rule.Key) == 0 {
		return n.errorf(`a rule without a key has no keys to override: add a "key" or change the "limit"`)
	}
	children, err := n.children(yaml.MappingNode, `keys and their limits, such as "kai@mail.test: 100", without "- " in front`)
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(children, 2) {
		key, value := pair[0], pair[1]
		o, err := decodeOverrideKey(key, rule)
		if err != nil {
			return err
		}
		if isNull(value.Node) {
			return key.errorf("override %.80q has no limit: after a colon and a space, write %s", o.shown(), wantOwnLimit)
		}
		o.limit, err = decodeOwnLimit(value, "override")
		if err != nil {
			return err
		}
		rule.unfoldedOverrides = append(rule.unfoldedOverrides, o)
	}
	return nil
}

// decodeOverrideKey reads an override's key, as a list or as [Rule.DisplayKey] shows it.
func decodeOverrideKey(n node, rule *Rule) (override, error) {
	o := override{line: n.Line}
	if n.ShortTag() == "!!merge" {
		return o, n.withLine(errMergeKey)
	}
	items, err := n.oneOrList()
	if err != nil {
		return o, err
	}
	for _, item := range items {
		value, err := decodeValue(item)
		if err != nil {
			return o, err
		}
		o.values = append(o.values, value)
	}
	if n.Kind == yaml.ScalarNode && len(rule.Key) > 1 {
		o.values = nil
		for text := range strings.SplitSeq(n.Value, keySeparator) {
			o.values = append(o.values, fileValue{text: text, line: n.Line})
		}
	}
	if len(o.values) != len(rule.Key) || slices.Contains(o.texts(), "") {
		return o, n.errorf("override %.80q does not fit the rule's key: want one value for each field, as [%s]",
			o.shown(), strings.Join(fieldNames(rule.Key), ", "))
	}
	return o, nil
}
