package console

import (
	"context"
	"slices"

	"github.com/rollcap/rollcap/internal/policy/operator"
)

type auditQuery struct {
	search
	EveryPolicy bool `json:"every_policy"`
}

type event struct {
	AtMS   int64           `json:"at_ms"`
	By     string          `json:"by"`
	Action operator.Action `json:"action"`
	Policy string          `json:"policy"`
	Rules  []string        `json:"rules"`
	Key    []part          `json:"key"`
	// Limit, which is nil for unlimited, and ForMS are those of an override.
	Limit  *int   `json:"limit"`
	ForMS  int64  `json:"for_ms"`
	Reason string `json:"reason"`
}

func (c *Console) listAudit(ctx context.Context, asked call[auditQuery]) (listing[event], error) {
	name := asked.policy.Name
	if asked.query.EveryPolicy {
		name = ""
	}
	all, err := c.service.Audit(ctx, name, operator.MaxEvents)
	all = slices.DeleteFunc(all, func(e operator.Event) bool { return !asked.query.finds(e.Key, e.By, e.Reason) })
	return listingOf(each(all, func(e operator.Event) event {
		return event{e.At.UnixMilli(), e.By, e.Action, e.Policy, e.Rules, partsOf(e.Key), bounded(e.Limit), e.For.Milliseconds(), e.Reason}
	})), err
}
