package envoy

import (
	"fmt"
	"iter"
	"strings"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
)

var (
	errDescriptors = fmt.Errorf("%w: want 1 to %d descriptors, of up to %d entries each", rollcap.ErrInvalid, maxDescriptors, maxEntries)
	errNegative    = fmt.Errorf("%w: negative hits are not supported: refund by ticket, over HTTP", rollcap.ErrInvalid)
)

// A descriptor has some of a request's fields. The zero descriptor charges nothing.
type descriptor struct {
	values policy.Values
	hits   int
	// statesHits is false if hits is only Envoy's default of 1.
	statesHits bool
	// charged is set once a rule other than a shadow has taken a true cost from it.
	charged bool
	// candidates are the rules that may apply to it.
	candidates reply.RuleSet
}

func readDescriptor(p *policy.Policy, d *common.RateLimitDescriptor, requestHits uint32) (descriptor, error) {
	if len(d.Entries) > maxEntries {
		return descriptor{}, errDescriptors
	}
	if d.IsNegativeHits {
		return descriptor{}, errNegative
	}
	values := make(policy.Values, 0, len(d.Entries))
	for _, entry := range d.Entries {
		for _, earlier := range values {
			// Envoy's actions repeat keys such as generic_key, which is harmless if unread.
			if strings.EqualFold(earlier.Name, entry.Key) && earlier.Text != entry.Value && p.Enforces(entry.Key) {
				return descriptor{}, fmt.Errorf("%w: field %q has several values in one descriptor, want one", rollcap.ErrInvalid, entry.Key)
			}
		}
		values = append(values, policy.Value{Name: entry.Key, Text: entry.Value})
	}
	hits := uint64(max(requestHits, 1))
	if d.HitsAddend != nil {
		hits = d.HitsAddend.Value
	}
	return descriptor{
		values:     values,
		hits:       int(min(hits, policy.MaxCost)),
		statesHits: d.HitsAddend != nil || requestHits > 1,
		candidates: p.Candidates(values),
	}, nil
}

// hasKey reports whether the descriptor has every field of the rule's key.
func (d *descriptor) hasKey(rule *policy.Rule) bool {
	for i := range rule.Key {
		if d.values.Get(rule.Key[i].Source()) == "" {
			return false
		}
	}
	return true
}

// hasCostField reports whether the rule has a cost field, and the descriptor a value for it.
func (d *descriptor) hasCostField(rule *policy.Rule) bool {
	return rule.CostField != "" && d.values.Get(rule.CostField) != ""
}

// statesCost reports whether the descriptor has a key and a true cost for a "charge: after"
// rule, whatever the rule's conditions.
func (d *descriptor) statesCost(rule *policy.Rule) bool {
	return rule.ChargeAfter && d.hits > 0 && (d.statesHits || d.hasCostField(rule)) && d.hasKey(rule)
}

// hasOtherKey reports whether two descriptors differ in a field of the rule's key that both have.
func (d *descriptor) hasOtherKey(rule *policy.Rule, other *descriptor) bool {
	for i := range rule.Key {
		name := rule.Key[i].Source()
		own, others := d.values.Get(name), other.values.Get(name)
		if own != "" && others != "" && own != others {
			return true
		}
	}
	return false
}

// valuesFor returns the fields by which a rule judges a descriptor: its own, and the
// [requestWideFields] that it lacks and another descriptor has. Without those, a caller with
// an API key would count as one without in every descriptor that leaves the key out.
func (c *call) valuesFor(rule *policy.Rule, d *descriptor) (policy.Values, error) {
	values := d.values
	for name := range requestWideFields(rule) {
		if values.Get(name) != "" || needsInWhen(rule, name) {
			continue
		}
		text, err := c.valueElsewhere(rule, d, name)
		if err != nil {
			return nil, err
		}
		if text != "" {
			values = withValue(values, name, text)
		}
	}
	return values, nil
}

// needsInWhen reports whether the rule's When picks out descriptors by a field, so that
// each must have it itself.
func needsInWhen(rule *policy.Rule, name string) bool {
	for i := range rule.When {
		if !rule.When[i].Null && strings.EqualFold(rule.When[i].Field.Source(), name) {
			return true
		}
	}
	return false
}

// valueElsewhere returns a field's value in the descriptors that may speak for d, or "".
func (c *call) valueElsewhere(rule *policy.Rule, d *descriptor, name string) (value string, err error) {
	for i := range c.descriptors {
		other := &c.descriptors[i]
		text := other.values.Get(name)
		// An entry that marks a descriptor for a "charge: after" rule says nothing of the rest.
		marked := !rule.ChargeAfter && (other.hits == 0 || other.charged)
		if text == "" || marked || d.hasOtherKey(rule, other) {
			continue
		}
		if value != "" && text != value {
			return "", fmt.Errorf("%w: field %q has several values in the request: give it in each descriptor of rule %q", rollcap.ErrInvalid, name, rule.Name)
		}
		value = text
	}
	return value, nil
}

// requestWideFields yields the fields whose absence has a meaning in a rule: those that
// it compares with null, that exempt a request, or that choose its limit.
func requestWideFields(rule *policy.Rule) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range rule.When {
			if rule.When[i].Null && !yield(rule.When[i].Field.Source()) {
				return
			}
		}
		for i := range rule.Unless {
			if !yield(rule.Unless[i].Field.Source()) {
				return
			}
		}
		for _, tier := range rule.Tiers {
			for i := range tier.When {
				if !yield(tier.When[i].Field.Source()) {
					return
				}
			}
		}
		if rule.LimitFrom != "" {
			yield(rule.LimitFrom)
		}
	}
}

// withValue returns a copy of values in which a field has that text. It goes first, to
// outrank an empty entry of the same name.
func withValue(values policy.Values, name, text string) policy.Values {
	return append(policy.Values{{Name: name, Text: text}}, values...)
}
