package policy

import (
	"go.yaml.in/yaml/v4"

	"github.com/rollcap/rollcap"
)

// maxTiers is as many as an index holds.
const maxTiers = rollcap.MaxRules

const tierExample = "{when: {plan: pro}, limit: 1000}"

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
