package envoy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

var (
	errDescriptors = fmt.Errorf("%w: want 1 to %d descriptors, of up to %d entries each", rollcap.ErrInvalid, maxDescriptors, maxEntries)
	errChecks      = fmt.Errorf("%w: the descriptors make over %d keys in the policy's rules, want fewer", rollcap.ErrInvalid, rollcap.MaxChecks)
	errNegative    = fmt.Errorf("%w: negative hits are not supported: refund by ticket, over HTTP", rollcap.ErrInvalid)
)

// A call is one request from Envoy, on its way from descriptors to a result.
type call struct {
	descriptors []descriptor
	// Each claim has the check and the status of the same index.
	claims []claim
	checks []rollcap.Check
	result rollcap.Result
}

type descriptor struct {
	values policy.Values
	hits   int // 0 for a peek
}

// A claim is all that a request asks of one key in one rule.
type claim struct {
	rule *policy.Rule
	// asked has the key, and the lowest limit that a descriptor gives it.
	asked policy.Claim
	// spend is the largest cost among the descriptors with hits, and peek among those without.
	spend, peek int
	// members has a bit for each descriptor that makes this key, and spenders for those with hits.
	members, spenders uint64
}

const _ uint64 = 1 << (maxDescriptors - 1) // every descriptor has a bit

// peeking reports whether the claim only asks, and records nothing.
func (c *claim) peeking() bool { return c.spend == 0 && c.members != c.spenders }

// check returns the claim's check for so many units.
func (c *claim) check(units int) rollcap.Check {
	asked := c.asked
	asked.Units = units
	return c.rule.Check(asked)
}

// read makes one check for each distinct rule and key.
func (c *call) read(p *policy.Policy, request *rls.RateLimitRequest) error {
	if len(request.Descriptors) == 0 || len(request.Descriptors) > maxDescriptors {
		return errDescriptors
	}
	for _, d := range request.Descriptors {
		if err := c.addDescriptor(p, d, max(request.HitsAddend, 1)); err != nil {
			return err
		}
	}
	if err := c.applyRules(p, false); err != nil {
		return err
	}
	if len(c.claims) > rollcap.MaxChecks {
		return errChecks
	}
	// Shadow rules get only the checks that are left over, since they must not affect the outcome.
	if err := c.applyRules(p, true); err != nil {
		return err
	}
	c.claims = slices.Delete(c.claims, min(len(c.claims), rollcap.MaxChecks), len(c.claims))
	for i := range c.claims {
		claim := &c.claims[i]
		c.checks = append(c.checks, claim.check(max(claim.spend, claim.peek)))
	}
	if len(c.checks) == 0 { // no rule applies, but the admission must still be counted
		c.checks = append(c.checks, rollcap.Check{Rule: p.Rules[0].Name, Skip: true})
	}
	return nil
}

func (c *call) addDescriptor(p *policy.Policy, d *common.RateLimitDescriptor, requestHits uint32) error {
	if len(d.Entries) > maxEntries {
		return errDescriptors
	}
	if d.IsNegativeHits {
		return errNegative
	}
	values := make(policy.Values, 0, len(d.Entries))
	for _, entry := range d.Entries {
		for _, earlier := range values {
			// Envoy's actions repeat keys such as generic_key, which is harmless if unread.
			if strings.EqualFold(earlier.Name, entry.Key) && earlier.Text != entry.Value && p.Enforces(entry.Key) {
				return fmt.Errorf("%w: field %q has several values in one descriptor, want one", rollcap.ErrInvalid, entry.Key)
			}
		}
		values = append(values, policy.Value{Name: entry.Key, Text: entry.Value})
	}
	hits := uint64(requestHits)
	if d.HitsAddend != nil {
		hits = d.HitsAddend.Value
	}
	c.descriptors = append(c.descriptors, descriptor{values, int(min(hits, policy.MaxCost))})
	return nil
}

func (c *call) applyRules(p *policy.Policy, shadows bool) error {
	for i := range p.Rules {
		if p.Rules[i].Shadow != shadows {
			continue
		}
		if err := c.apply(p, i); err != nil {
			return err
		}
	}
	return nil
}

// apply adds the rule's claims for the descriptors that have its fields.
func (c *call) apply(p *policy.Policy, index int) error {
	rule, first := &p.Rules[index], len(c.claims)
	for i, d := range c.descriptors {
		if !hasFields(rule, d.values) {
			continue
		}
		asked, err := p.Claim(index, d.values, max(d.hits, 1))
		if err != nil {
			return err
		}
		if asked.Key == "" {
			continue
		}
		claim := c.claimOf(rule, asked, first)
		claim.members |= 1 << i
		if d.hits == 0 {
			claim.peek = max(claim.peek, asked.Units)
		} else {
			claim.spend = max(claim.spend, asked.Units)
			claim.spenders |= 1 << i
		}
	}
	if len(c.claims) > first {
		return nil
	}
	// The rule matched no descriptor. That is an error unless the rule is optional, or has
	// conditions that no descriptor meets.
	for _, d := range c.descriptors {
		_, err := rule.Claim(d.values, 1)
		if errors.Is(err, policy.ErrMissingField) {
			return fmt.Errorf("no descriptor has all of a rule's fields: %w", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasFields(rule *policy.Rule, values policy.Values) bool {
	for i := range rule.Key {
		if values.Get(rule.Key[i].Name) == "" {
			return false
		}
	}
	return rule.CostField == "" || rule.Optional || values.Get(rule.CostField) != ""
}

// claimOf finds or adds a claim among the rule's, which begin at first.
func (c *call) claimOf(rule *policy.Rule, asked policy.Claim, first int) *claim {
	for i := first; i < len(c.claims); i++ {
		found := &c.claims[i]
		if found.asked.Key != asked.Key {
			continue
		}
		if rule.LimitOf(asked) < rule.LimitOf(found.asked) {
			found.asked = asked
		}
		return found
	}
	c.claims = append(c.claims, claim{rule: rule, asked: asked})
	return &c.claims[len(c.claims)-1]
}
