package service

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

var errAbandoned = errors.New("the client left or timed out before its answer")

// Counts are a policy's totals on this instance. Peeks are not among them.
type Counts struct {
	Allowed, Refused atomic.Int64
	// WouldRefuse and Degraded are parts of Allowed: what a shadow rule would have
	// refused, and what was admitted unjudged. They are counted after Allowed.
	WouldRefuse, Degraded atomic.Int64
	// Banned is the part of Refused that met a ban or started one.
	Banned atomic.Int64
	// Unmatched is the part of Allowed to which no rule applied.
	Unmatched atomic.Int64
	// Charged and Settled count the charges and the settles that were recorded.
	Charged, Settled atomic.Int64
	// Repeated counts the repeats of admissions, charges and settles, which are in none of
	// the counts above.
	Repeated atomic.Int64
	// Local counts the answers that came from this instance's memory in an outage.
	Local atomic.Int64
	// Invalid counts the clients' errors, and Failed the store's.
	Invalid, Failed atomic.Int64
	// Abandoned requests lost their client before they were answered.
	Abandoned atomic.Int64
	Resets    atomic.Int64
}

// RuleCounts count the requests that did not fit a rule.
type RuleCounts struct{ Refused, WouldRefuse atomic.Int64 }

// inheritCounts shares the counts of the policy that p replaces, if there is one.
func (p *Policy) inheritCounts(old *Policy) {
	p.Counts = new(Counts)
	if old != nil {
		p.Counts = old.Counts
	}
	for _, rule := range p.Rules {
		counts := new(RuleCounts)
		if old != nil && old.RuleIndex(rule.Name) >= 0 {
			counts = old.RuleCounts[old.RuleIndex(rule.Name)]
		}
		p.RuleCounts = append(p.RuleCounts, counts)
	}
}

// CountDecision adds a decision to the totals. Judge does so itself, except for a peek.
func (p *Policy) CountDecision(ctx context.Context, checks []rollcap.Check, result *rollcap.Result) {
	unjudged := result.Degraded && p.FailOpen
	if result.Degraded && !unjudged {
		p.countLocal(ctx)
	}
	if result.Repeated {
		p.Counts.Repeated.Add(1)
		return
	}
	refusing := p.countRules(checks, result)
	if !result.Allowed {
		p.Counts.Refused.Add(1)
		if result.Banned {
			p.Counts.Banned.Add(1)
		}
		return
	}
	p.Counts.Allowed.Add(1)
	if !anyRuleApplies(checks) {
		p.Counts.Unmatched.Add(1)
	}
	if !refusing.Empty() { // these can only be shadow rules
		p.Counts.WouldRefuse.Add(1)
	}
	if unjudged {
		p.Counts.Degraded.Add(1)
		p.failedLog.Error(ctx, "request admitted unjudged", rollcap.ErrUnavailable, slog.String("policy", p.Name))
	}
}

// anyRuleApplies reports whether some check has a key, even one that is unlimited.
func anyRuleApplies(checks []rollcap.Check) bool {
	for i := range checks {
		if checks[i].Key != "" {
			return true
		}
	}
	return false
}

func (p *Policy) countCharge(ctx context.Context, checks []rollcap.Check, result *rollcap.Result) {
	if result.Degraded {
		p.countLocal(ctx)
	}
	if result.Repeated {
		p.Counts.Repeated.Add(1)
	} else if slices.ContainsFunc(checks, hasCost) {
		p.Counts.Charged.Add(1)
	}
}

func (p *Policy) countLocal(ctx context.Context) {
	p.Counts.Local.Add(1)
	p.failedLog.Error(ctx, "request judged locally", rollcap.ErrUnavailable, slog.String("policy", p.Name))
}

// countRules counts a request once in each rule that it did not fit, and returns those rules.
func (p *Policy) countRules(checks []rollcap.Check, result *rollcap.Result) (counted reply.RuleSet) {
	for i, status := range result.Checks {
		if !status.Refused {
			continue
		}
		check := &checks[i]
		rule := p.RuleIndex(check.Rule)
		counter := &p.RuleCounts[rule].WouldRefuse
		if !check.Shadow {
			counter = &p.RuleCounts[rule].Refused
			p.desk.CountRefusal(rule, check)
		}
		if !counted.Has(rule) {
			counter.Add(1)
		}
		counted.Add(rule)
	}
	return counted
}

// CountError counts and logs a request that could not be judged. An error that matches
// rollcap.ErrInvalid is the client's. The error must not quote the request.
func (p *Policy) CountError(ctx context.Context, err error) {
	count, log := &p.Counts.Failed, &p.failedLog
	switch {
	case errors.Is(err, rollcap.ErrInvalid):
		count, log = &p.Counts.Invalid, &p.invalidLog
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		count, log = &p.Counts.Abandoned, &p.abandonedLog
		err = errAbandoned
	}
	count.Add(1)
	log.Error(ctx, "request not judged", err, slog.String("policy", p.Name))
}
