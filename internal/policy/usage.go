package policy

import (
	"iter"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// Usages yields the view of each rule that applied to a request, given its checks and their
// statuses. They are for showing to a customer, so shadow rules are left out.
func (p *Policy) Usages(checks []rollcap.Check, statuses []rollcap.Status) iter.Seq[reply.Usage] {
	return func(yield func(reply.Usage) bool) {
		for i, status := range statuses {
			check := &checks[i]
			if check.Key == "" || check.Shadow {
				continue
			}
			index := p.RuleIndex(check.Rule)
			usage := reply.Usage{Rule: index, Limit: p.Rules[index].Limit, Window: p.Rules[index].Window, Status: status}
			if check.Skip {
				usage.Limit = rollcap.Unlimited
			} else if check.Limit != nil {
				usage.Limit = *check.Limit
			}
			if !yield(usage) {
				return
			}
		}
	}
}
