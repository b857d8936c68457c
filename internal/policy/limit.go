package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// A Tier is the limit of the requests that meet its conditions.
type Tier struct {
	When Conditions
	// Limit may be [rollcap.Unlimited].
	Limit int
}

// A LimitSource says where a claim's limit comes from.
type LimitSource uint8

// The sources of a limit. Each outranks those before it.
const (
	FromRule LimitSource = iota
	FromTier
	FromField    // the rule's LimitFrom
	FromOverride // in the policy file
	FromOperator // through [Policy.Amend]
)

// LimitOf returns the limit under which a claim is judged, which may be [rollcap.Unlimited].
func (r *Rule) LimitOf(c Claim) int {
	if c.Limit != nil {
		return *c.Limit
	}
	return r.Limit
}

// hasOtherLimits reports whether setLimit could find anything.
func (r *Rule) hasOtherLimits() bool {
	return r.overrides != nil || r.LimitFrom != "" || len(r.Tiers) > 0
}

// setLimit gives a claim the first limit that the rule has for it. texts are the values from
// which its key was made.
func (r *Rule) setLimit(claim *Claim, texts []string, values Values, cache *pathCache) (err error) {
	source := FromOverride
	if r.overrides != nil {
		claim.Limit = r.overrides.find(r, claim.Key, texts)
	}
	if claim.Limit == nil && r.LimitFrom != "" {
		source = FromField
		claim.Limit, err = r.limitInField(values)
	}
	if claim.Limit == nil && len(r.Tiers) > 0 && err == nil {
		source = FromTier
		claim.Limit, err = r.limitOfTier(values, cache)
	}
	if claim.Limit != nil {
		claim.Source = source
	}
	return err
}

// limitInField returns the limit that a request brings, or nil.
func (r *Rule) limitInField(values Values) (*int, error) {
	text := strings.TrimSpace(values.Get(r.LimitFrom))
	if text == "" {
		return nil, nil
	}
	if strings.EqualFold(text, "unlimited") {
		return new(rollcap.Unlimited), nil
	}
	limit, err := decimal.Count(text, true)
	if err == nil && limit > rollcap.MaxLimit {
		err = fmt.Errorf(`is over %d; write "unlimited" for no limit`, rollcap.MaxLimit)
	}
	if err != nil {
		return nil, &FieldError{r.LimitFrom, fmt.Errorf("the limit for rule %q %w", r.Name, err)}
	}
	return new(int(limit)), nil
}

// limitOfTier returns the limit of the first tier that matches, or nil. A path that servers
// read in several ways gets the lowest limit that any of its readings may have.
func (r *Rule) limitOfTier(values Values, cache *pathCache) (lowest *int, err error) {
	var candidates set
	r.tierIndex.find(values, cache, &candidates)
	for i := range candidates.All() {
		tier := &r.Tiers[i]
		m, err := tier.When.match(values, cache)
		if err != nil {
			return nil, err
		}
		if m != noReading && (lowest == nil || tier.Limit < *lowest) {
			lowest = &tier.Limit
		}
		if m == everyReading {
			return lowest, nil
		}
	}
	if lowest != nil && *lowest > r.Limit {
		return nil, nil
	}
	return lowest, nil
}

// foldTiers makes the tiers ready to match, and rejects one that could never count.
func (r *Rule) foldTiers() error {
	if len(r.Tiers) == 0 {
		return nil
	}
	entries := make([]indexEntry, len(r.Tiers))
	for i, tier := range r.Tiers {
		if err := tier.When.fold(); err != nil {
			return err
		}
		if err := r.checkReached(i); err != nil {
			return &lineError{tier.When[0].line, err}
		}
		entries[i].when = tier.When
	}
	r.tierIndex = newIndex(entries)
	return nil
}

// checkReached returns an error if no request could get the limit of a tier.
func (r *Rule) checkReached(tier int) error {
	when := r.Tiers[tier].When
	if r.When.exclude(when) {
		return errors.New(`the rule's "when" leaves out every request of this tier: widen or remove that "when"`)
	}
	if len(r.Unless) > 0 && r.Unless.cover(when) {
		return errors.New(`the rule's "unless" matches all that this tier does: remove one of them`)
	}
	for _, earlier := range r.Tiers[:tier] {
		if earlier.When.cover(when) {
			return fmt.Errorf("the tier on line %d matches all that this one does, and the first match counts: move this one before it, or remove one", earlier.When[0].line)
		}
	}
	return nil
}
