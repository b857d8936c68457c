package envoy

import (
	"fmt"
	"slices"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

var errChecks = fmt.Errorf("%w: the descriptors make over %d keys in the policy's rules, want fewer", rollcap.ErrInvalid, rollcap.MaxChecks)

// A claim is all that a request asks of one key in one rule. It has the largest cost and
// the lowest limit that a descriptor gives the key.
type claim struct {
	policy.Claim
	rule *policy.Rule
	// members has a bit for each descriptor that makes this key.
	members uint64
}

const _ uint64 = 1 << (maxDescriptors - 1) // every descriptor has a bit

// A claimSet is one call to the limiter. Each claim has the check and the status of the
// same index.
type claimSet struct {
	claims []claim
	checks []rollcap.Check
	result rollcap.Result
}

// add takes a descriptor's claim. A rule's claims must be added one after another.
func (s *claimSet) add(rule *policy.Rule, asked policy.Claim, descriptor int) {
	for i := len(s.claims) - 1; i >= 0 && s.claims[i].rule == rule; i-- {
		known := &s.claims[i]
		if known.Key != asked.Key {
			continue
		}
		units := max(known.Units, asked.Units)
		if rule.LimitOf(asked) < rule.LimitOf(known.Claim) {
			known.Claim = asked
		}
		known.Units = units
		known.members |= 1 << descriptor
		return
	}
	s.claims = append(s.claims, claim{asked, rule, 1 << descriptor})
}

func (s *claimSet) has(rule *policy.Rule) bool {
	return slices.ContainsFunc(s.claims, func(c claim) bool { return c.rule == rule })
}

// enforced counts the claims of rules that are not shadows.
func (s *claimSet) enforced() (count int) {
	for i := range s.claims {
		if !s.claims[i].rule.Shadow {
			count++
		}
	}
	return count
}

// makeChecks makes each claim's check. Shadow rules get only the checks that are left
// over, since they must not affect the outcome.
func (s *claimSet) makeChecks() error {
	spare := rollcap.MaxChecks - s.enforced()
	if spare < 0 {
		return errChecks
	}
	kept := s.claims[:0]
	s.checks = make([]rollcap.Check, 0, min(len(s.claims), rollcap.MaxChecks))
	for _, claim := range s.claims {
		if claim.rule.Shadow {
			spare--
			if spare < 0 {
				continue
			}
		}
		kept = append(kept, claim)
		s.checks = append(s.checks, claim.rule.Check(claim.Claim))
	}
	s.claims = kept
	return nil
}
