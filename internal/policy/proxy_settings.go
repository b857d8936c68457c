package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/guard"
)

const hostField = "host"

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
		case !isHeader(name) && !strings.EqualFold(name, hostField):
			return item.errorf("%q is not a header's field: write it as the rules read it, such as %q", name, guard.HeaderPrefix+strings.ToLower(name))
		case !slices.ContainsFunc(inputs, func(f Field) bool { return f.Named(name) }):
			return item.errorf("no rule reads field %q: correct it or remove it", name)
		}
		policy.ProxySets = append(policy.ProxySets, name)
	}
	return nil
}

// gainFrom says what a client could do to the rule by choosing the value of a field in some
// role, or returns "".
func (r *Rule) gainFrom(role Role) string {
	switch {
	case role == RoleUnless:
		return "exempt itself from"
	case role == RoleTier:
		return "choose its tier in"
	case role == RoleLimit:
		return "choose its limit in"
	case role == RoleCost && !r.ChargeAfter && !r.Shadow: // A charge's cost comes from the application.
		return "choose its cost in"
	}
	return ""
}

func (p *Policy) isSetByProxy(field string) bool {
	return slices.ContainsFunc(p.ProxySets, Field{Name: field}.Named)
}

// checkHeadersTrusted returns an error if a client could choose its limit or its cost, or exempt
// itself, by sending a header.
func (p *Policy) checkHeadersTrusted() error {
	for i := range p.Rules {
		for _, input := range p.Rules[i].Uses() {
			gain, source := p.Rules[i].gainFrom(input.Role), input.Source()
			if gain != "" && isHeader(source) && !p.isSetByProxy(source) {
				return fmt.Errorf("a client could %s rule %q by sending %q: have your proxy overwrite that header on every request, and say so with proxy_sets: [%[3]s]",
					gain, p.Rules[i].Name, source)
			}
		}
	}
	return nil
}

// HostRisk says what a client could gain by naming another host, or returns "". That is no
// mistake in the file, since only a proxy and the middleware take the field from a client.
func (p *Policy) HostRisk() string {
	for i := range p.Rules {
		r := &p.Rules[i]
		for _, input := range r.Uses() {
			gain := r.gainFrom(input.Role)
			if gain != "" && !r.Shadow && strings.EqualFold(input.Source(), hostField) {
				return fmt.Sprintf("a client could %s rule %q by naming another host", gain, r.Name)
			}
		}
	}
	return ""
}

// CheckHostTrusted returns an error if a policy has a [Policy.HostRisk] behind a proxy.
func (p *Policy) CheckHostTrusted() error {
	risk := p.HostRisk()
	if risk == "" || p.isSetByProxy(hostField) {
		return nil
	}
	return fmt.Errorf("%s: have your proxy choose the site by its host and turn other hosts away, and say so with proxy_sets: [%s]", risk, hostField)
}
