package envoy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

// A call is one request from Envoy, on its way from descriptors to a result. It asks for
// an admission, or charges "charge: after" rules for work already done, or does both.
//
// It never has a request id, which would be a free pass for the client that chose it.
type call struct {
	policy      *service.Policy
	descriptors []descriptor
	// candidates are the rules that may apply to any descriptor.
	candidates reply.RuleSet
	// Either of these has no checks if the call does not ask for it.
	admission, charge claimSet
	// mistake is the first thing found wrong. It stops the admission but not the charge,
	// because Envoy neither reads the answer to a charge nor sends it again.
	mistake error
}

func (c *call) note(mistake error) { c.mistake = cmp.Or(c.mistake, mistake) }

// read makes one check for each distinct rule and key.
func (c *call) read(request *rls.RateLimitRequest) {
	if len(request.Descriptors) == 0 || len(request.Descriptors) > maxDescriptors {
		c.note(errDescriptors)
		return
	}
	c.descriptors = make([]descriptor, len(request.Descriptors))
	for i, sent := range request.Descriptors {
		d, err := readDescriptor(c.policy.Policy, sent, request.HitsAddend)
		c.note(err)
		c.descriptors[i] = d
		for rule := range d.candidates.All() {
			c.candidates.Add(rule)
		}
	}
	c.readCharge()
	if c.mistake == nil {
		c.note(c.readAdmission())
	}
}

// readCharge claims the hits of each descriptor in the "charge: after" rules.
func (c *call) readCharge() {
	for index := range c.candidates.All() {
		rule := &c.policy.Rules[index]
		if !rule.ChargeAfter {
			continue
		}
		for i := range c.descriptors {
			d := &c.descriptors[i]
			if d.hits == 0 || !d.candidates.Has(index) || !d.hasKey(rule) {
				continue
			}
			asked, err := c.chargeClaim(index, d)
			if err != nil && !rule.Shadow {
				c.note(err)
			}
			if asked.Key != "" {
				c.charge.add(rule, asked, i)
				d.charged = d.charged || !rule.Shadow && d.statesCost(rule)
			}
		}
	}
	c.note(c.charge.makeChecks())
}

// chargeClaim takes the hits for the cost, unless the descriptor has the rule's cost field.
func (c *call) chargeClaim(index int, d *descriptor) (policy.Claim, error) {
	rule := &c.policy.Rules[index]
	values, err := c.valuesFor(rule, d)
	if err != nil {
		return policy.Claim{}, err
	}
	if rule.CostField != "" && !d.hasCostField(rule) {
		values = withValue(values, rule.CostField, strconv.Itoa(d.hits))
	}
	return c.policy.ChargeClaim(index, values, d.hits)
}

func (c *call) readAdmission() error {
	var unmatched reply.RuleSet
	for index := range c.candidates.All() {
		before := len(c.admission.claims)
		if err := c.claimAdmission(index); err != nil {
			return err
		}
		if len(c.admission.claims) == before {
			unmatched.Add(index)
		}
	}
	if c.onlyCharges() {
		c.admission = claimSet{}
		return nil
	}
	for index := range unmatched.All() {
		if err := c.explainUnmatched(&c.policy.Rules[index]); err != nil {
			return err
		}
	}
	err := c.admission.makeChecks()
	if len(c.admission.checks) == 0 { // no rule applies, but the admission must still be counted
		c.admission.checks = append(c.admission.checks, c.policy.Rules[0].Check(policy.Claim{}))
	}
	return err
}

// claimAdmission adds a rule's claims for the descriptors that ask it for room.
func (c *call) claimAdmission(index int) error {
	rule := &c.policy.Rules[index]
	for i := range c.descriptors {
		d := &c.descriptors[i]
		if !d.candidates.Has(index) || !d.hasKey(rule) || !d.asksForRoom(rule) {
			continue
		}
		asked, err := c.admissionClaim(index, d)
		if err != nil && !rule.Shadow {
			return err
		}
		if asked.Key != "" {
			c.admission.add(rule, asked, i)
		}
	}
	return nil
}

// asksForRoom reports whether the rule is to judge a descriptor that has its key.
//
// Envoy's default of one hit both checks and charges a "charge: after" rule. As a charge
// alone, it would leave the rule limiting nothing.
func (d *descriptor) asksForRoom(rule *policy.Rule) bool {
	if rule.ChargeAfter {
		return !d.statesCost(rule)
	}
	return rule.CostField == "" || rule.Optional || d.hasCostField(rule)
}

func (c *call) admissionClaim(index int, d *descriptor) (policy.Claim, error) {
	rule := &c.policy.Rules[index]
	values, err := c.valuesFor(rule, d)
	if err != nil {
		return policy.Claim{}, err
	}
	asked, err := c.policy.Claim(index, values, max(d.hits, 1))
	if asked.Key != "" && d.hits == 0 && !rule.ChargeAfter {
		return policy.Claim{}, fmt.Errorf("%w: a descriptor with 0 hits meets rule %q, which would not limit the hits that follow: "+
			"give the rule charge: after, or a key or condition that the descriptor lacks", rollcap.ErrInvalid, rule.Name)
	}
	return asked, err
}

// onlyCharges reports whether the call is the one that Envoy makes after a reply. It has
// only the descriptors of true costs, so the other rules must not miss their fields.
func (c *call) onlyCharges() bool {
	if !c.policy.ChargesAfter() || c.admission.enforced() > 0 {
		return false
	}
	for i := range c.descriptors {
		if !c.statesAnyCost(&c.descriptors[i]) {
			return false
		}
	}
	return true
}

func (c *call) statesAnyCost(d *descriptor) bool {
	for i := range c.policy.Rules {
		if d.statesCost(&c.policy.Rules[i]) {
			return true
		}
	}
	return false
}

// explainUnmatched returns an error for a rule that judges no descriptor, unless the rule is
// optional or a shadow, or has conditions that no descriptor meets.
func (c *call) explainUnmatched(rule *policy.Rule) error {
	if c.charge.has(rule) {
		return nil
	}
	for i := range c.descriptors {
		values, err := c.valuesFor(rule, &c.descriptors[i])
		if err != nil {
			continue // the descriptors that disagree speak for themselves
		}
		_, err = rule.Claim(values, 1)
		if errors.Is(err, policy.ErrMissingField) {
			return fmt.Errorf("no descriptor has all of a rule's fields: %w", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decide judges the admission, and then records the charge whatever came of that. It counts
// and logs any error that it returns.
func (c *call) decide(ctx context.Context) error {
	err := c.mistake
	if err != nil {
		c.policy.CountError(ctx, err)
	} else if len(c.admission.checks) > 0 {
		err = c.judgeAdmission(ctx)
	}
	if len(c.charge.checks) == 0 {
		return err
	}
	// The work is done, so it is charged even if Envoy has stopped waiting.
	request := rollcap.Request{Checks: c.charge.checks, Charge: true}
	return cmp.Or(err, c.policy.Judge(context.WithoutCancel(ctx), request, &c.charge.result))
}

func (c *call) judgeAdmission(ctx context.Context) error {
	err := c.policy.Judge(ctx, rollcap.Request{Checks: c.admission.checks}, &c.admission.result)
	if err == nil && c.refused() {
		c.policy.CorrectWaits(ctx, c.admission.checks, &c.admission.result, func(later *policy.Policy) ([]rollcap.Check, error) {
			again := *c
			again.policy, again.admission = &service.Policy{Policy: later}, claimSet{} // reading needs only the rules
			err := again.readAdmission()
			return again.admission.checks, err
		})
	}
	return err
}

// refused reports whether a rule refused the admission.
func (c *call) refused() bool { return len(c.admission.checks) > 0 && !c.admission.result.Allowed }
