package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
)

var errNoFields = fmt.Errorf("%w: fill in at least one field", rollcap.ErrInvalid)

// A Verdict says whether a customer is held up. Each outranks those before it.
type Verdict uint8

// The verdicts of a look-up.
const (
	// Clear means that a request of one unit fits.
	Clear Verdict = iota
	// Unknown means that the key or its limit depends on a field that was not given.
	Unknown
	// Short means that one unit fits, but that the request last refused still does not.
	Short
	// Blocked means that not even one unit fits.
	Blocked
)

// Findings are the result of a look-up.
type Findings struct {
	// Verdict is the highest among the rules that are not shadows.
	Verdict Verdict
	// Rules has an item for each of the policy's.
	Rules []RuleFinding
}

// A RuleFinding is what a look-up has found in one rule.
type RuleFinding struct {
	Rule    int
	Verdict Verdict
	// Standing is nil unless the fields make up the rule's whole key.
	Standing *Standing
	// Needs names the fields of the key that were not given.
	Needs []string
	// Leads are keys that agree with the fields given, and whose last refused request still does
	// not fit. There may be others, so having none proves nothing.
	Leads []Refusal
}

// A Standing is the state of one key in one rule.
type Standing struct {
	Key operator.Key
	// Limit is the key's own, and may be rollcap.Unlimited.
	Limit  int
	Source policy.LimitSource
	// Override is set if the limit comes from one that an operator has set.
	Override *operator.Override
	// Status is that of a peek at one unit.
	rollcap.Status
	Entries []rollcap.Entry
	// Refusal is set if the key has been refused lately.
	Refusal *Refusal
}

// LookUp finds what the policy has on the keys that some fields make up or are part of. It
// changes and counts nothing.
func (p *Policy) LookUp(ctx context.Context, values policy.Values) (Findings, error) {
	hasValue := slices.ContainsFunc(values, func(v policy.Value) bool { return v.Text != "" })
	if !hasValue && !slices.ContainsFunc(p.Rules, func(r policy.Rule) bool { return len(r.Key) == 0 }) {
		return Findings{}, errNoFields
	}
	if err := p.service.desk.Sync(ctx); err != nil {
		return Findings{}, err
	}
	refusals, err := p.desk.Refusals(ctx)
	if err != nil {
		return Findings{}, err
	}
	var findings Findings
	for i := range p.Rules {
		found, err := p.lookUpInRule(ctx, i, values, refusals)
		if err != nil {
			return Findings{}, err
		}
		findings.Rules = append(findings.Rules, found)
		if !p.Rules[i].Shadow {
			findings.Verdict = max(findings.Verdict, found.Verdict)
		}
	}
	return findings, nil
}

func (p *Policy) lookUpInRule(ctx context.Context, rule int, values policy.Values, refusals []operator.Refusal) (RuleFinding, error) {
	found := RuleFinding{Rule: rule, Verdict: Unknown}
	given, err := operator.GivenKey(&p.Rules[rule], values)
	if err != nil {
		return found, err
	}
	for _, field := range p.Rules[rule].Key {
		if field.KeyText(values) == "" {
			found.Needs = append(found.Needs, field.Name)
		}
	}
	var agreeing []operator.Refusal
	for _, r := range refusals {
		if r.Rule == rule && r.Key.Includes(given) && len(agreeing) < operator.MaxListed {
			agreeing = append(agreeing, r)
		}
	}
	switch {
	case len(found.Needs) == 0:
		err = p.findStanding(ctx, &found, values, agreeing)
	case len(given) > 0:
		err = p.findLeads(ctx, &found, agreeing)
	}
	return found, err
}

// findStanding takes the key's refusal, if it has one.
func (p *Policy) findStanding(ctx context.Context, found *RuleFinding, values policy.Values, refused []operator.Refusal) error {
	rule, r := found.Rule, &p.Rules[found.Rule]
	claim, err := p.KeyClaim(rule, values)
	if err != nil {
		return err
	}
	s := &Standing{Key: operator.KeyOf(r, claim.Key), Limit: r.LimitOf(claim), Source: claim.Source, Override: p.desk.OverrideOf(rule, values, claim.Key)}
	status, err := p.peek(ctx, rule, func(described *policy.Policy) (policy.Claim, error) { return described.KeyClaim(rule, values) })
	if err != nil {
		return err
	}
	s.Status = *status
	s.Entries, err = p.limiter.Entries(ctx, claim.Key, r.Name)
	if err != nil {
		return err
	}
	s.Entries = slices.DeleteFunc(s.Entries, func(e rollcap.Entry) bool { return p.desk.HidesEntry(claim, r.Window-e.ExpiresIn) })
	if len(refused) > 0 {
		s.Refusal = &p.describeRefusals(refused)[0]
		s.Refusal.Now, err = p.peekAtRefusal(ctx, &refused[0], values)
		if err != nil {
			return err
		}
	}
	found.Standing, found.Verdict = s, s.verdict(p.limitIsUnknown(rule, claim, values))
	return nil
}

func (s *Standing) verdict(limitIsUnknown bool) Verdict {
	switch {
	case s.Refusal != nil && s.Refusal.Now.Refused && !s.Refused:
		return s.Refusal.verdict()
	case s.Banned || s.Refused && (!limitIsUnknown || s.Refusal != nil && s.Refusal.Now.Refused):
		return Blocked
	case limitIsUnknown:
		return Unknown
	}
	return Clear
}

// verdict is for a request that still does not fit.
func (r *Refusal) verdict() Verdict {
	if r.Now.Remaining > 0 {
		return Short
	}
	return Blocked
}

func (p *Policy) findLeads(ctx context.Context, found *RuleFinding, agreeing []operator.Refusal) error {
	leads := p.describeRefusals(agreeing)
	if err := p.peekAtRefusals(ctx, agreeing, leads); err != nil {
		return err
	}
	found.Leads = slices.DeleteFunc(leads, func(r Refusal) bool { return !r.Now.Refused })
	for _, lead := range found.Leads {
		found.Verdict = max(found.Verdict, lead.verdict())
	}
	return nil
}

// limitIsUnknown reports whether a field that the values lack could give a claim another limit.
func (p *Policy) limitIsUnknown(rule int, claim policy.Claim, values policy.Values) bool {
	if claim.Source >= policy.FromField {
		return false
	}
	return slices.ContainsFunc(p.Rules[rule].Uses(), func(in policy.Input) bool {
		return (in.Role == policy.RoleTier || in.Role == policy.RoleLimit) && in.KeyText(values) == ""
	})
}

// peek returns a claim's status in a rule, even a shadow, with its true wait. It counts nothing.
func (p *Policy) peek(ctx context.Context, rule int, claimIn func(*policy.Policy) (policy.Claim, error)) (*rollcap.Status, error) {
	makeChecks := func(described *policy.Policy) ([]rollcap.Check, error) {
		claim, err := claimIn(described)
		check := p.Rules[rule].Check(claim)
		check.Shadow = false
		return []rollcap.Check{check}, err
	}
	checks, err := makeChecks(p.Policy)
	if err != nil {
		return nil, err
	}
	var result rollcap.Result
	if err := p.limiter.Do(ctx, rollcap.Request{Checks: checks, Peek: true}, &result); err != nil {
		return nil, err
	}
	if result.Degraded || operator.RefusedUnjudged(&result) {
		return nil, rollcap.ErrUnavailable
	}
	p.CorrectWaits(ctx, checks, &result, makeChecks)
	return &result.Checks[0], nil
}
