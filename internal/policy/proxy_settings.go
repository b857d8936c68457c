package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// HeaderPrefix starts the name of a field that is read from a request's header, which its
// client can set.
const HeaderPrefix = "header."

const maxDomainBytes = 1024

func isHeader(field string) bool { return strings.HasPrefix(strings.ToLower(field), HeaderPrefix) }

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
			return item.errorf("%q is not a header's field: write it as the rules read it, such as %q", name, HeaderPrefix+strings.ToLower(name))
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

func decodeDomains(n node, policy *Policy) error {
	const want = "one of Envoy's domains, such as default/eg/http"
	items, err := n.oneOrList()
	if err != nil {
		return err
	}
	for _, item := range items {
		domain, err := item.scalar(want)
		switch {
		case err != nil:
			return err
		case domain == "" || len(domain) > maxDomainBytes || domain != strings.TrimSpace(domain) || strings.ContainsFunc(domain, isUnprintable):
			return item.errorf("domain %.80q: want up to %d bytes of visible text, such as default/eg/http", domain, maxDomainBytes)
		case strings.ContainsAny(domain, "*,"):
			return item.errorf("domain %.80q is compared exactly: list each domain, as in [default/eg/http, default/eg/https]", domain)
		case domain == policy.Name:
			return item.errorf("a policy answers for the domain of its own name anyway: remove %q", domain)
		}
		policy.Domains = append(policy.Domains, domain)
	}
	return nil
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }

// domainOwners has the policy that answers for each of Envoy's domains, names included.
type domainOwners map[string]string

// add gives a policy its name and its domains, unless one of them is taken.
func (owners domainOwners) add(policy *Policy) error {
	for _, domain := range append([]string{policy.Name}, policy.Domains...) {
		if owner, taken := owners[domain]; taken {
			return fmt.Errorf("policy %q already answers for domain %.80q: list each domain once, and not under another policy's name", owner, domain)
		}
		owners[domain] = policy.Name
	}
	return nil
}
