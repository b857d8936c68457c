package policy

import (
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"
)

const ruleExample = "{key: email, limit: 3, window: 1h}"

// decodeFile returns the policies in the bytes of the policy file at path.
func decodeFile(path string, data []byte) (*File, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	settings, err := root.settings(`"policies:" at the top of the file`, "policies")
	if err != nil {
		return nil, err
	}
	byName, ok := settings["policies"]
	if !ok {
		return nil, root.errorf(`the file has no policies: start it with "policies:"`)
	}
	const want = `policies by name, such as "login:", indented under "policies:"`
	members, err := byName.members(want)
	if err != nil {
		return nil, err
	}
	if len(members) == 0 {
		return nil, byName.errorf("the file has no policies: want %s", want)
	}
	file := &File{paths: []string{path}, places: make(map[string]string, len(members))}
	rules, segments, owners := 0, 0, domainOwners{}
	for _, m := range members {
		policy, err := decodePolicy(m)
		if err != nil {
			return nil, err
		}
		file.Policies = append(file.Policies, policy)
		file.places[m.name] = fmt.Sprintf("%s:%d", path, m.key.Line)
		rules += len(policy.Rules)
		if rules > maxFileRules {
			return nil, m.key.errorf("the file has over %d rules: let policies that are alike share one, with a field in its key", maxFileRules)
		}
		segments += policy.patternSegments()
		if segments > maxFileSegments {
			return nil, m.key.errorf("the file's path patterns have over %d segments: let a final /* stand for several", maxFileSegments)
		}
		if err := owners.add(policy); err != nil {
			return nil, m.key.withLine(err)
		}
		if err := policy.fold(); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// policySettings lists everything that a policy can say, in the order in which it is decoded.
var policySettings = []struct {
	name   string
	decode func(node, *Policy) error
}{
	{"rules", decodeRules},
	{"fields", decodeFields},
	{"on_store_failure", decodeOnStoreFailure},
	{"repeat_window", decodeRepeatWindow},
	{"domains", decodeDomains},
	{"proxy_sets", decodeProxySets},
}

// decodePolicy reads a policy's name and its settings.
func decodePolicy(m member) (*Policy, error) {
	if err := checkLabel("policy", m.name); err != nil {
		return nil, m.key.withLine(err)
	}
	var names []string
	for _, setting := range policySettings {
		names = append(names, setting.name)
	}
	given, err := m.value.settings(`"rules:" indented under the policy's name`, names...)
	if err != nil {
		return nil, err
	}
	policy := &Policy{Name: m.name}
	for _, setting := range policySettings {
		if value, ok := given[setting.name]; ok {
			if err := setting.decode(value, policy); err != nil {
				return nil, err
			}
		}
		if len(policy.Rules) == 0 {
			return nil, m.key.errorf(`policy %q has no rules: under "rules:", list one such as %s`, m.name, ruleExample)
		}
	}
	return policy, m.key.withLine(policy.checkHeadersTrusted())
}

func decodeOnStoreFailure(n node, policy *Policy) error {
	choice, err := decodeChoice(n, "on_store_failure", "refuse", "allow", "local")
	policy.FailOpen, policy.JudgesLocally = choice == "allow", choice == "local"
	return err
}

func decodeRepeatWindow(n node, policy *Policy) (err error) {
	policy.RepeatWindow, err = decodeDuration(n, "repeat_window", "a length of time, such as 5m")
	return err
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
		err = policy.add(rule)
		if errors.Is(err, errNameTaken) {
			return item.errorf(`%w, as in "name: burst"`, err)
		}
		if err != nil {
			return item.withLine(err)
		}
	}
	return nil
}
