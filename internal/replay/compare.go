package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// An Alternative is another limit, and perhaps window, for one of a policy's
// rules.
type Alternative struct {
	index int
	// rule has the other settings, such as a ban, as the policy does.
	rule rollcap.Rule
}

// ParseAlternatives reads lists such as "5,10,20", "10/1m" and "ip=5,10/1m". A
// rule's name applies to the rest of its list; a policy of one rule needs none.
func ParseAlternatives(p *policy.Policy, lists []string) ([]Alternative, error) {
	var alternatives []Alternative
	for _, list := range lists {
		name := ""
		for item := range strings.SplitSeq(list, ",") {
			equals := strings.LastIndexByte(item, '=')
			if equals >= 0 {
				name, item = strings.TrimSpace(item[:equals]), item[equals+1:]
			}
			alternative, err := parseAlternative(p, name, item)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", list, err)
			}
			if !slices.Contains(alternatives, alternative) {
				alternatives = append(alternatives, alternative)
			}
		}
	}
	return alternatives, nil
}

func parseAlternative(p *policy.Policy, name, rate string) (Alternative, error) {
	var names []string
	for _, rule := range p.Rules {
		names = append(names, rule.Name)
	}
	index := slices.Index(names, name)
	switch {
	case name == "" && len(names) == 1:
		index = 0
	case name == "":
		return Alternative{}, fmt.Errorf("say which of the rules %q it is for, as in %s=%s", names, names[0], rate)
	case index < 0:
		return Alternative{}, fmt.Errorf("no rule is named %q, want one of %q", name, names)
	}
	rule := p.Rules[index].Rule
	var err error
	if strings.Contains(rate, "/") {
		var parsed rollcap.Rule
		parsed, err = policy.ParseRate(rate)
		rule.Limit, rule.Window = parsed.Limit, parsed.Window
	} else {
		rule.Limit, err = policy.ParseLimit(rate)
	}
	return Alternative{index, rule}, err
}

// within returns the policy with the alternative in its place. A request that has a limit
// of its own, such as a tier's, keeps it.
func (a Alternative) within(p *policy.Policy) *policy.Policy {
	other := *p
	other.Rules = slices.Clone(p.Rules)
	other.Rules[a.index].Rule = a.rule
	return &other
}
