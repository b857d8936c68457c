package policy

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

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
