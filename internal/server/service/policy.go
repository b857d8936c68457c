package service

import (
	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/reply"
)

// A Policy is a policy that is open on the store. Its methods count and log their own errors.
type Policy struct {
	*policy.Policy
	// Counts and RuleCounts outlast a reload, for the names that stay.
	Counts *Counts
	// RuleCounts has an item for each rule.
	RuleCounts []*RuleCounts

	service *Service
	limiter *rollcap.Limiter
	desk    *operator.Policy
	encoder *reply.DecisionEncoder
	observe func(seconds float64)
	// Each kind of error has its own log, so that those which clients cause cannot
	// drown a store's failure.
	failedLog, invalidLog, abandonedLog faultlog.Log
}

// newPolicy takes over the counts of old, which may be nil.
func (s *Service) newPolicy(limiter *rollcap.Limiter, desk *operator.Policy, old *Policy) *Policy {
	p := &Policy{Policy: desk.Amended(), service: s, limiter: limiter, desk: desk, encoder: reply.NewDecisionEncoder(limiter.Rules())}
	p.failedLog.Logger, p.invalidLog.Logger, p.abandonedLog.Logger = s.logger, s.logger, s.logger
	if s.timers != nil {
		p.observe = s.timers.For(p.Name)
	}
	p.inheritCounts(old)
	return p
}

// AppendDecision appends the JSON members of a judged call's decision.
func (p *Policy) AppendDecision(dst []byte, c *Call) []byte {
	refusedBy, wouldRefuse := p.Refusals(c.Checks, c.Result.Checks)
	dst = p.encoder.AppendMembers(dst, c.Result.Decision, refusedBy, wouldRefuse)
	if c.Explain {
		dst = p.encoder.AppendUsages(append(dst, ','), p.Usages(c.Checks, c.Result.Checks))
	}
	return dst
}
