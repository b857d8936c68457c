package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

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
