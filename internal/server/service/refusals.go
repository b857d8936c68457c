package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
)

// A Refusal is what one rule has refused one key in the last hour. It contains key text, which
// must never be logged.
type Refusal struct {
	Rule string
	Key  operator.Key
	// Count is never too high. It is too low if the key was crowded out of an instance's list.
	Count int64
	// Ago is the time since the latest, and Cost is what that request asked for.
	Ago  time.Duration
	Cost int
	// Now is how that request would fare in the rule now, or nil if the store does not answer.
	Now *rollcap.Status
}

// RefusalLists have up to [operator.MaxListed] keys each.
type RefusalLists struct {
	Most, Recent []Refusal
	// Unlisted counts the keys that are known, but are not among the recent.
	Unlisted int
	// ThisInstanceOnly says that other instances' refusals are left out, because the store is
	// shared without a secret, or does not answer.
	ThisInstanceOnly bool
}

// Refused returns the keys that the policy has refused most, and most lately. It peeks at each.
// It fails only if ctx ends.
func (p *Policy) Refused(ctx context.Context) (RefusalLists, error) {
	storeErr := p.service.desk.Sync(ctx)
	all := p.desk.OwnRefusals()
	if storeErr == nil {
		all, storeErr = p.desk.Refusals(ctx)
	}
	recent := min(len(all), operator.MaxListed)
	mostFirst := func(a, b operator.Refusal) int { return cmp.Compare(b.Count, a.Count) }
	slices.SortStableFunc(all[recent:], mostFirst)
	candidates := all[:min(len(all), 2*operator.MaxListed)]

	refusals := p.describeRefusals(candidates)
	if storeErr == nil {
		_ = p.peekAtRefusals(ctx, candidates, refusals) // the rest are left without Now
	}
	most := slices.SortedStableFunc(slices.Values(refusals), func(a, b Refusal) int { return cmp.Compare(b.Count, a.Count) })
	lists := RefusalLists{Most: most[:recent], Recent: refusals[:recent], Unlisted: len(all) - recent}
	lists.ThisInstanceOnly = !p.service.SharesKeyText() || storeErr != nil && p.service.desk.Shared()
	return lists, ctx.Err()
}

func (p *Policy) describeRefusals(counted []operator.Refusal) []Refusal {
	refusals := make([]Refusal, len(counted))
	for i, r := range counted {
		refusals[i] = Refusal{Rule: p.Rules[r.Rule].Name, Key: r.Key, Count: r.Count, Ago: r.Ago, Cost: r.Cost}
	}
	return refusals
}

// peekAtRefusals sets the Now of each refusal. It asks about many at once, so that a shared
// store takes them in a few batches.
func (p *Policy) peekAtRefusals(ctx context.Context, counted []operator.Refusal, refusals []Refusal) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(operator.MaxListed)
	for i := range counted {
		group.Go(func() (err error) {
			refusals[i].Now, err = p.peekAtRefusal(ctx, &counted[i], counted[i].Key.Values())
			return err
		})
	}
	return group.Wait()
}

// peekAtRefusal returns how the latest of a key's refused requests would fare now.
func (p *Policy) peekAtRefusal(ctx context.Context, r *operator.Refusal, values policy.Values) (*rollcap.Status, error) {
	return p.peek(ctx, r.Rule, func(described *policy.Policy) (policy.Claim, error) {
		claim, err := described.KeyClaim(r.Rule, values)
		claim.Units = r.Cost
		if r.Limit > 0 && p.limitIsUnknown(r.Rule, claim, values) {
			claim.Limit = &r.Limit
		}
		return claim, err
	})
}
