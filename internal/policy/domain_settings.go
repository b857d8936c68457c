package policy

import (
	"fmt"
	"strings"
	"unicode"
)

const maxDomainBytes = 1024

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
