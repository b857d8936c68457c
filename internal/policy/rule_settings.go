package policy

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// ruleSettings lists everything that a rule in a policy file can say. The settings are
// decoded in this order, so each can rely on those before it.
var ruleSettings = []struct {
	name     string
	required bool
	decode   func(node, *Rule) error
}{
	{name: "name", decode: decodeName},
	{name: "key", decode: decodeKey},
	{name: "limit", decode: decodeLimit, required: true},
	{name: "window", decode: decodeWindow, required: true},
	{name: "cost", decode: decodeCost},
	{name: "optional", decode: decodeOptional},
	{name: "when", decode: decodeWhen},
	{name: "unless", decode: decodeUnless},
	{name: "tiers", decode: decodeTiers},
	{name: "limit_from", decode: decodeLimitFrom},
	{name: "overrides", decode: decodeOverrides},
	{name: "shadow", decode: decodeShadow},
	{name: "public", decode: decodePublic},
	{name: "charge", decode: decodeCharge},
	{name: "ban", decode: decodeBan},
	{name: "remember", decode: decodeRemember},
}

func decodeRule(n node) (Rule, error) {
	var names []string
	for _, setting := range ruleSettings {
		names = append(names, setting.name)
	}
	given, err := n.settings("a rule, such as "+ruleExample, names...)
	if err != nil {
		return Rule{}, err
	}
	var rule Rule
	for _, setting := range ruleSettings {
		if value, ok := given[setting.name]; ok {
			err = setting.decode(value, &rule)
		} else if setting.required {
			err = n.errorf("the rule has no %s: add one, as in %s", setting.name, ruleExample)
		}
		if err != nil {
			return Rule{}, err
		}
	}
	return rule, nil
}

func decodeName(n node, rule *Rule) (err error) {
	rule.Name, err = decodeScalar(n, "a name for the rule", parseRuleName)
	return err
}

func decodeLimit(n node, rule *Rule) (err error) {
	rule.Limit, err = decodeScalar(n, "a limit, such as 3", ParseLimit)
	return err
}

func decodeWindow(n node, rule *Rule) (err error) {
	rule.Window, err = decodeScalar(n, "a window, such as 1h", parseWindow)
	return err
}

func decodeShadow(n node, rule *Rule) (err error) {
	rule.Shadow, err = decodeBool(n)
	return err
}

func decodeKey(n node, rule *Rule) error {
	const want = `a field or a list of fields, such as [account, ip], or no "key" to count all requests together`
	names, err := n.oneOrList()
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return n.errorf("the key is empty: want %s", want)
	}
	for _, item := range names {
		name, err := item.scalar(want)
		if err != nil {
			return err
		}
		if n.Kind == yaml.ScalarNode && strings.ContainsAny(name, "+,") {
			return n.errorf("key %q: write several fields as a list, such as [account, ip], or one of this name as [%[1]q]", name)
		}
		if err := rule.addKeyField(name); err != nil {
			return item.withLine(err)
		}
	}
	return nil
}

func decodeCost(n node, rule *Rule) (err error) {
	rule.CostField, err = decodeFieldName(n, "the name of the field that holds the cost, such as tokens")
	return err
}

func decodeLimitFrom(n node, rule *Rule) (err error) {
	rule.LimitFrom, err = decodeFieldName(n, "the name of the field that holds the limit, such as quota")
	return err
}

func decodeCharge(n node, rule *Rule) error {
	_, err := decodeChoice(n, "charge", "after")
	rule.ChargeAfter = true
	return err
}

func decodePublic(n node, rule *Rule) (err error) {
	rule.Public, err = decodeBool(n)
	if rule.Public && rule.Shadow {
		return n.errorf(`a shadow rule is never shown to clients: remove "public" or "shadow"`)
	}
	return err
}

func decodeOptional(n node, rule *Rule) (err error) {
	rule.Optional, err = decodeBool(n)
	if rule.Optional && len(rule.Key) == 0 && rule.CostField == "" {
		return n.errorf(`a rule without a key is never skipped: add a "key" or remove "optional"`)
	}
	return err
}
