package policy

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const ruleExample = "{key: email, limit: 3, window: 1h}"

// decodeFile returns the policies in the bytes of a policy file.
func decodeFile(data []byte) ([]*Policy, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	members, err := root.members(`"policies:" at the top of the file`, "policies")
	if err != nil {
		return nil, err
	}
	byName, ok := members["policies"]
	if !ok {
		return nil, root.errorf(`the file has no policies: start it with "policies:"`)
	}
	const want = `policies by name, such as "login:", indented under "policies:"`
	entries, err := byName.entries(want)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, byName.errorf("the file has no policies: want %s", want)
	}
	policies := make([]*Policy, len(entries))
	for i, e := range entries {
		if policies[i], err = decodePolicy(e); err != nil {
			return nil, err
		}
	}
	return policies, nil
}

func decodePolicy(e entry) (*Policy, error) {
	if err := checkName("policy", e.name); err != nil {
		return nil, e.key.blame(err)
	}
	members, err := e.value.members(`"rules:" indented under the policy's name`, "rules", "fields")
	if err != nil {
		return nil, err
	}
	policy := &Policy{Name: e.name}
	if rules, ok := members["rules"]; ok {
		if err := decodeRules(rules, policy); err != nil {
			return nil, err
		}
	}
	if len(policy.Rules) == 0 {
		return nil, e.key.errorf(`policy %q has no rules: under "rules:", list one such as %s`, e.name, ruleExample)
	}
	if fields, ok := members["fields"]; ok {
		return policy, decodeKinds(fields, policy)
	}
	return policy, nil
}

func decodeRules(n node, policy *Policy) error {
	items, err := n.children(yaml.SequenceNode, `a list of rules, each after "- "`)
	if err != nil {
		return err
	}
	for _, item := range items {
		rule, err := decodeRule(item)
		if err != nil {
			return err
		}
		if err := policy.add(rule); errors.Is(err, errNameTaken) {
			return item.errorf(`%w, as in "name: burst"`, err)
		} else if err != nil {
			return item.blame(err)
		}
	}
	return nil
}

func decodeRule(n node) (Rule, error) {
	members, err := n.members("a rule, such as "+ruleExample, "name", "key", "limit", "window", "optional")
	if err != nil {
		return Rule{}, err
	}
	for _, required := range []string{"limit", "window"} {
		if _, ok := members[required]; !ok {
			return Rule{}, n.errorf("the rule has no %s: add one, as in %s", required, ruleExample)
		}
	}
	var rule Rule
	if rule.Limit, err = decodeScalar(members["limit"], "a limit, such as 3", ParseLimit); err != nil {
		return Rule{}, err
	}
	if rule.Window, err = decodeScalar(members["window"], "a window, such as 1h", ParseWindow); err != nil {
		return Rule{}, err
	}
	if name, ok := members["name"]; ok {
		if rule.Name, err = decodeScalar(name, "a name for the rule", parseRuleName); err != nil {
			return Rule{}, err
		}
	}
	if key, ok := members["key"]; ok {
		if err := decodeKey(key, &rule); err != nil {
			return Rule{}, err
		}
	}
	if optional, ok := members["optional"]; ok {
		if rule.Optional, err = decodeBool(optional); err != nil {
			return Rule{}, err
		}
		if rule.Optional && len(rule.Key) == 0 {
			return Rule{}, optional.errorf(`a rule without a key is never skipped: add a "key" or remove "optional"`)
		}
	}
	return rule, nil
}

func decodeKey(n node, rule *Rule) (err error) {
	const want = `a field or a list of fields, such as [account, ip], or no "key" to count all requests together`
	names := []node{n}
	if n.Kind == yaml.SequenceNode {
		if names, err = n.children(yaml.SequenceNode, want); err != nil {
			return err
		}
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
			return item.blame(err)
		}
	}
	return nil
}

func decodeKinds(n node, policy *Policy) error {
	entries, err := n.entries(`fields and their kinds, such as "client: ip"`)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if slices.ContainsFunc(entries[:i], func(earlier entry) bool { return strings.EqualFold(earlier.name, e.name) }) {
			return e.key.errorf("field %q already has a kind, in another case: remove one", e.name)
		}
		field, err := decodeScalar(e.value, "a kind: text, email, ip or ip/64", func(kind string) (Field, error) {
			return fieldOfKind(e.name, kind)
		})
		if err != nil {
			return err
		}
		if err := policy.SetKind(field); err != nil {
			return e.key.blame(err)
		}
	}
	return nil
}

func decodeBool(n node) (bool, error) {
	var value bool
	if isNull(n.Node) || n.Kind != yaml.ScalarNode || n.Decode(&value) != nil {
		return false, n.mismatch("true or false")
	}
	return value, nil
}

func decodeScalar[T any](n node, want string, parse func(string) (T, error)) (value T, err error) {
	text, err := n.scalar(want)
	if err != nil {
		return value, err
	}
	value, err = parse(text)
	return value, n.blame(err)
}
