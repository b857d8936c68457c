package policy

import (
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// A Decision is the answer to a request. The zero Decision, which comes with every
// error, refuses.
type Decision struct {
	rollcap.Decision
	// RefusedBy names the rules that refused the request, in rule order.
	RefusedBy []string
	// WouldRefuse names the shadow rules that would have refused it.
	WouldRefuse []string
	// Rules has each rule that applied, other than shadows. It is set only in a view from
	// [Limiter.WithExplain].
	Rules []Usage
}

// A Usage is one rule's view of a request.
type Usage struct {
	Name string
	// Limit is the one that applied to this request, and may be [rollcap.Unlimited].
	Limit  int
	Window time.Duration
	rollcap.Status
}

func (v *version) fillDecision(d *Decision, checks []rollcap.Check, result *rollcap.Result, explain bool) {
	refusedBy, wouldRefuse := v.Refusals(checks, result.Checks)
	d.Decision = result.Decision
	if !refusedBy.Empty() || !wouldRefuse.Empty() {
		d.RefusedBy, d.WouldRefuse = v.ruleNames(refusedBy), v.ruleNames(wouldRefuse)
	}
	if explain {
		for u := range v.Usages(checks, result.Checks) {
			d.Rules = append(slices.Grow(d.Rules, len(checks)-len(d.Rules)), Usage{v.Rules[u.Rule].Name, u.Limit, u.Window, u.Status})
		}
	}
}

func (v *version) ruleNames(rules reply.RuleSet) (names []string) {
	for i := range rules.All() {
		names = append(names, v.Rules[i].Name)
	}
	return names
}
