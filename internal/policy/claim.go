package policy

import (
	"fmt"
	"strings"
	"time"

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
	// Units is the cost in this rule, and may be 0. An admission asks a rule with
	// ChargeAfter for 1.
	Units int
	// Limit, if set, takes the place of the rule's. It may be [rollcap.Unlimited]. What
	// it points to is shared, and must not be changed.
	Limit  *int
	Source LimitSource
	// Since is for [rollcap.Check]. Only [Policy.Amend] sets it.
	Since *time.Time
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
	texts := r.keyTexts(values)
	key, err := r.key(texts, false)
	if err != nil {
		return Claim{}, err
	}
	claim := Claim{Key: key, Units: 1}
	if err := r.setLimit(&claim, texts, values, new(pathCache)); err != nil {
		return Claim{}, err
	}
	return p.amended(rule, values, claim), nil
}

func (p *Policy) amended(rule int, values Values, claim Claim) Claim {
	if p.Amend != nil && claim.Key != "" {
		claim.amend(p.Amend(rule, values, claim.Key))
	}
	return claim
}

func (c *Claim) amend(limit *int, since *time.Time) {
	c.Since = since
	if limit != nil {
		c.Limit, c.Source = limit, FromOperator
	}
}

// Claim returns what a request, whose own cost is 1 or more, asks of the rule as its file
// has it.
//
// Errors match [rollcap.ErrInvalid]. A shadow rule must not affect the outcome,
// so it does not apply to a request whose fields it cannot use.
func (r *Rule) Claim(values Values, cost int) (claim Claim, err error) {
	err = r.fillClaim(&claim, values, &asking{cost: cost})
	return claim, err
}

// asking is what a claim depends on besides the request's fields.
type asking struct {
	cost int
	// charge is set for a charge, and not for an admission.
	charge bool
	// meetsWhen is set if an index has shown that the request meets the rule's When.
	meetsWhen bool
	path      pathCache
}

// fillClaim is Claim for a zero claim, which stays zero if there is an error.
func (r *Rule) fillClaim(claim *Claim, values Values, ask *asking) error {
	if ask.cost < 1 {
		return errRequestCost
	}
	if ask.charge && !r.ChargeAfter {
		return nil
	}
	err := r.claim(claim, values, ask)
	if err != nil || ask.charge && claim.Units == 0 {
		*claim = Claim{}
	}
	if r.Shadow {
		return nil
	}
	return err
}

// claim takes the steps of Claim in order: the conditions, the key, the cost and the limit.
func (r *Rule) claim(claim *Claim, values Values, ask *asking) error {
	if len(r.When) > 0 || len(r.Unless) > 0 {
		applies, err := r.applies(values, ask)
		if err != nil || !applies {
			return err
		}
	}
	texts := make([]string, 0, 4) // A constant size stays on the stack.
	for i := range r.Key {
		texts = append(texts, r.Key[i].text(values))
	}
	var err error
	claim.Key, err = r.key(texts, r.Optional || r.Shadow)
	if err != nil || claim.Key == "" {
		return err
	}
	switch {
	case r.ChargeAfter && !ask.charge:
		claim.Units = 1
	case r.CostField == "":
		claim.Units = ask.cost
	default:
		claim.Units, err = r.costOf(values)
		if err != nil {
			return err
		}
	}
	if !r.hasOtherLimits() {
		return nil
	}
	return r.setLimit(claim, texts, values, &ask.path)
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
