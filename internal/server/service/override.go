package service

import (
	"context"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/operator"
)

// SetOverride gives a key its own limit for a length of time, on every instance. The limit may
// be rollcap.Unlimited. It returns the key's override in each rule.
func (p *Policy) SetOverride(ctx context.Context, who Operator, order operator.Order, limit int, length time.Duration) (set []operator.Override, err error) {
	_, err = p.act(ctx, who, "override set", func() (rules []string, err error) {
		set, err = p.desk.SetOverride(ctx, who.Name, order, limit, length)
		for _, o := range set {
			rules = append(rules, o.Rule)
		}
		return rules, err
	})
	return set, err
}

// LiftOverride ends a key's overrides, and names their rules. Having none is an error.
func (p *Policy) LiftOverride(ctx context.Context, who Operator, order operator.Order) ([]string, error) {
	return p.act(ctx, who, "override lifted", func() ([]string, error) { return p.desk.LiftOverride(ctx, who.Name, order) })
}

// LiftOverrideByID is LiftOverride for one of [Policy.Overrides].
func (p *Policy) LiftOverrideByID(ctx context.Context, who Operator, id, reason string) ([]string, error) {
	return p.act(ctx, who, "override lifted", func() ([]string, error) { return p.desk.LiftOverrideByID(ctx, who.Name, id, reason) })
}

// Overrides returns the run-time overrides in force, newest first.
func (p *Policy) Overrides(ctx context.Context) ([]operator.Override, error) {
	return p.desk.Overrides(ctx)
}

// OverridesIncluding is Overrides for the keys that include a part, which is given for each rule.
func (p *Policy) OverridesIncluding(ctx context.Context, parts map[string]operator.Key) ([]operator.Override, error) {
	return p.desk.OverridesIncluding(ctx, parts)
}

// CountOverrides counts those that this instance applies.
func (p *Policy) CountOverrides() int { return p.desk.CountOverrides() }

// CorrectWaits makes a refusal's waits true where a run-time override ends before they do.
func (p *Policy) CorrectWaits(ctx context.Context, checks []rollcap.Check, result *rollcap.Result, remake operator.CheckMaker) {
	p.desk.CorrectWaits(ctx, p.limiter, checks, result, remake)
}

func (s *Service) warnOfIdleOverrides(ctx context.Context, losses []lostRule) {
	for _, lost := range losses {
		count := s.desk.CountOverridesIn(lost.policy, lost.Rule)
		if count > 0 {
			s.logger.WarnContext(ctx, "a rule's overrides no longer apply", "policy", lost.policy, "rule", lost.Rule, "overrides", count, "cause", lost.Cause)
		}
	}
}
