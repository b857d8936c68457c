package guard

import "github.com/rollcap/rollcap"

// fewRules are quicker to search than to look up.
const fewRules = 8

// PublicRules are the rules of a policy whose counts a client may see.
type PublicRules struct {
	inOrder []*rollcap.Rule
	byName  map[string]*rollcap.Rule
}

func publicRulesOf(p *Policy) PublicRules {
	public := PublicRules{byName: map[string]*rollcap.Rule{}}
	for i := range p.Rules {
		if rule := &p.Rules[i]; rule.Public {
			public.inOrder = append(public.inOrder, &rule.Rule)
			public.byName[rule.Name] = &rule.Rule
		}
	}
	return public
}

// PublicRule returns the named rule, or nil if it is not public.
func (p *PublicRules) PublicRule(name string) *rollcap.Rule {
	if len(p.inOrder) > fewRules {
		return p.byName[name]
	}
	for _, rule := range p.inOrder {
		if rule.Name == name {
			return rule
		}
	}
	return nil
}
