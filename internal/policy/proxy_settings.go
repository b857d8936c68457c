package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/guard"
)

func isHeader(field string) bool {
	_, ok := guard.HeaderName(field)
	return ok
}

func decodeProxySets(n node, policy *Policy) error {
	const want = "the fields whose headers the proxy overwrites, such as [header.x-plan]"
	items, err := n.oneOrList()
	if err != nil {
		return err
	}
	inputs := policy.Inputs()
	for _, item := range items {
		name, err := decodeFieldName(item, want)
		switch {
		case err != nil:
			return err
		case !isHeader(name):
			return item.errorf("%q is not a header's field: write it as the rules read it, such as %q", name, guard.HeaderPrefix+strings.ToLower(name))
		case !slices.ContainsFunc(inputs, func(f Field) bool { return f.Named(name) }):
			return item.errorf("no rule reads field %q: correct it or remove it", name)
		}
		policy.ProxySets = append(policy.ProxySets, name)
	}
	return nil
}

// checkHeadersTrusted returns an error if a client could choose its limit, or exempt itself,
// by sending a header.
func (p *Policy) checkHeadersTrusted() error {
	effects := map[Role]string{RoleUnless: "exempt itself from", RoleTier: "choose its tier in", RoleLimit: "choose its limit in"}
	for i := range p.Rules {
		for _, input := range p.Rules[i].Uses() {
			effect, source := effects[input.Role], input.Source()
			if effect != "" && isHeader(source) && !slices.ContainsFunc(p.ProxySets, Field{Name: source}.Named) {
				return fmt.Errorf("a client could %s rule %q by sending %q: have your proxy overwrite that header on every request, and say so with proxy_sets: [%[3]s]",
					effect, p.Rules[i].Name, source)
			}
		}
	}
	return nil
}
