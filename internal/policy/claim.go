package policy

import (
	"fmt"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// MaxCost is above every limit, so a larger cost can be cut down to it.
const MaxCost = rollcap.MaxLimit + 1

var errRequestCost = fmt.Errorf("%w: the cost is below 1, want 1 or more", rollcap.ErrInvalid)

// A Claim is what a request asks of one rule. [Rule.Check] turns it into a check.
type Claim struct {
	// Key is "" if the rule does not apply.
	Key string
	// Units is the cost in this rule, and may be 0.
	Units int
	// Limit, if set, takes the place of the rule's. It may be [rollcap.Unlimited]. What
	// it points to is shared, and must not be changed.
	Limit  *int
	Source LimitSource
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

// Claim is [Rule.Claim] for the rule of that index, followed by p.Amend.
func (p *Policy) Claim(rule int, values Values, cost int) (Claim, error) {
	claim, err := p.Rules[rule].Claim(values, cost)
	return p.amended(rule, values, claim), err
}

// KeyClaim returns a claim of one unit on the key that the values have in a rule, whether
// or not the rule applies to them. It is for looking a key up.
func (p *Policy) KeyClaim(rule int, values Values) (Claim, error) {
	r := &p.Rules[rule]
	key, err := r.KeyOf(values)
	if err != nil {
		return Claim{}, err
	}
	claim := Claim{Key: key, Units: 1}
	r.setLimit(&claim)
	return p.amended(rule, values, claim), nil
}

func (p *Policy) amended(rule int, values Values, claim Claim) Claim {
	if p.Amend == nil || claim.Key == "" {
		return claim
	}
	return p.Amend(rule, values, claim)
}

// Claim returns what a request, whose own cost is 1 or more, asks of the rule as its file
// has it.
//
// Errors match [rollcap.ErrInvalid]. A shadow rule must not affect the outcome,
// so it does not apply to a request whose fields it cannot use.
func (r *Rule) Claim(values Values, cost int) (Claim, error) {
	if cost < 1 {
		return Claim{}, errRequestCost
	}
	claim, err := r.claim(values, cost)
	if err != nil && r.Shadow {
		return Claim{}, nil
	}
	return claim, err
}

// claim takes the steps of Claim in order: the conditions, the key, the cost and the limit.
func (r *Rule) claim(values Values, cost int) (Claim, error) {
	applies, err := r.applies(values)
	if err != nil || !applies {
		return Claim{}, err
	}
	key, err := r.key(values, r.Optional || r.Shadow)
	if err != nil || key == "" {
		return Claim{}, err
	}
	claim := Claim{Key: key, Units: cost}
	if r.CostField != "" {
		claim.Units, err = r.costOf(values)
		if err != nil {
			return Claim{}, err
		}
	}
	r.setLimit(&claim)
	return claim, nil
}

func (r *Rule) setLimit(claim *Claim) {
	claim.Limit = r.overrides[claim.Key]
	if claim.Limit != nil {
		claim.Source = FromOverride
	}
}

// costOf reads the rule's cost field.
func (r *Rule) costOf(values Values) (int, error) {
	text := strings.TrimSpace(values.Get(r.CostField))
	switch {
	case text == "" && r.Optional:
		return 0, nil
	case text == "" && r.Shadow:
		return 0, ErrMissingField // Claim drops this error, so it need not name the field.
	case text == "":
		return 0, r.missing(r.CostField)
	}
	units, err := decimal.Count(text, true)
	if err != nil {
		return 0, &FieldError{r.CostField, fmt.Errorf("the cost for rule %q %w", r.Name, err)}
	}
	return int(min(units, MaxCost)), nil
}
