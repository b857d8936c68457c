package service

import (
	"context"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// A View is the state of one key in one rule.
type View struct {
	// Limit is the key's own, or rollcap.Unlimited.
	Limit int
	// Status is that of a peek at one unit.
	rollcap.Status
	Entries []rollcap.Entry
}

// Inspect returns the state of a claim's key, as KeyClaim gives it. It changes nothing.
func (p *Policy) Inspect(ctx context.Context, rule int, claim policy.Claim) (View, error) {
	r := &p.Rules[rule]
	view := View{Limit: r.LimitOf(claim)}
	check := r.Check(claim)
	check.Shadow = false
	var result rollcap.Result
	err := p.Judge(ctx, rollcap.Request{Checks: []rollcap.Check{check}, Peek: true}, &result)
	if err != nil {
		return View{}, err
	}
	if result.Degraded {
		return View{}, rollcap.ErrUnavailable
	}
	view.Status = result.Checks[0]
	view.Entries, err = p.limiter.Entries(ctx, claim.Key, r.Name)
	return view, err
}
