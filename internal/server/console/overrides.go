package console

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/operator"
)

// An override is what an operator has set in one step, which may be in several rules.
type override struct {
	IDs   []string `json:"ids"`
	Rules []string `json:"rules"`
	Key   []part   `json:"key"`
	// Limit is nil for unlimited.
	Limit  *int   `json:"limit"`
	By     string `json:"by"`
	Reason string `json:"reason"`
	AtMS   int64  `json:"at_ms"`
	LeftMS *int64 `json:"left_ms"`
	// Idle is set if the policy no longer has a rule with that name and key.
	Idle bool `json:"idle"`
}

// groupOverrides joins those that were set together.
func groupOverrides(overrides []operator.Override) []override {
	groups := []override{}
	places := map[time.Time][]int{}
	for _, o := range overrides {
		next := override{
			Key: partsOf(o.Key), Limit: bounded(o.Limit), By: o.By, Reason: o.Reason,
			AtMS: o.At.UnixMilli(), LeftMS: millis(o.Left), Idle: o.Idle,
		}
		candidates := places[o.Until]
		at := slices.IndexFunc(candidates, func(i int) bool {
			g := groups[i]
			return slices.Equal(g.Key, next.Key) && g.AtMS == next.AtMS && g.Idle == next.Idle && !slices.Contains(g.Rules, o.Rule)
		})
		if at < 0 {
			at, places[o.Until], groups = len(candidates), append(candidates, len(groups)), append(groups, next)
		}
		group := &groups[places[o.Until][at]]
		group.IDs, group.Rules = append(group.IDs, o.ID), append(group.Rules, o.Rule)
	}
	return groups
}

func listOverrides(ctx context.Context, asked call[search]) (listing[override], error) {
	all, err := asked.policy.Overrides(ctx)
	all = slices.DeleteFunc(all, func(o operator.Override) bool { return !asked.query.finds(o.Key, o.By, o.Reason) })
	return listingOf(groupOverrides(all)), err
}

type overrideQuery struct {
	Fields []part   `json:"fields"`
	Rules  []string `json:"rules"`
	// Limit is ignored if Unlimited is set.
	Limit     int    `json:"limit"`
	Unlimited bool   `json:"unlimited"`
	ForMS     int64  `json:"for_ms"`
	Reason    string `json:"reason"`
}

func setOverride(ctx context.Context, asked call[overrideQuery]) ([]override, error) {
	q := asked.query
	order, err := newOrder(q.Fields, q.Rules, q.Reason)
	if err != nil {
		return nil, err
	}
	if q.Unlimited {
		q.Limit = rollcap.Unlimited
	}
	// A length that would overflow must stay out of range.
	length := time.Duration(min(max(q.ForMS, 0), operator.MaxLength.Milliseconds()+1)) * time.Millisecond
	set, err := asked.policy.SetOverride(ctx, asked.who, order, q.Limit, length)
	return groupOverrides(set), err
}

type liftQuery struct {
	IDs    []string `json:"ids"`
	Reason string   `json:"reason"`
}

// liftOverride ends an override in each of its rules, and names them.
func liftOverride(ctx context.Context, asked call[liftQuery]) (lifted []string, err error) {
	if err := checkReason(asked.query.Reason); err != nil {
		return nil, err
	}
	err = errNoRules
	for _, id := range asked.query.IDs {
		var rules []string
		rules, err = asked.policy.LiftOverrideByID(ctx, asked.who, id, asked.query.Reason)
		if err != nil && !errors.Is(err, rollcap.ErrInvalid) {
			return nil, err
		}
		lifted = append(lifted, rules...)
	}
	if len(lifted) == 0 {
		return nil, err
	}
	return lifted, nil // the others had already ended
}
