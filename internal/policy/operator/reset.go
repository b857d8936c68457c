package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/store"
)

// MaxResets bounds the resets by part of a key that a store keeps. A key has one in each rule.
const MaxResets = 50_000

// A Resetter forgets a whole key's entries and bans in some rules. It is a [rollcap.Limiter].
type Resetter interface {
	Reset(ctx context.Context, key string, rules ...string) error
}

// Reset has the keys that agree with an order's fields start afresh, and names their rules.
//
// A whole key's logs are deleted. Those of a part of a key cannot be found, since a store has
// only their digests, so checks ignore what they had at the time of the reset.
func (p *Policy) Reset(ctx context.Context, by string, order Order, logs Resetter) ([]string, error) {
	drafts, err := p.draftResets(order)
	if err != nil {
		return nil, err
	}
	var kept []*amendment
	rulesByKey := map[string][]string{}
	for _, a := range drafts {
		r := &p.described.Rules[p.described.RuleIndex(a.Rule)]
		if a.Whole {
			key, err := r.KeyOf(order.Values)
			if err != nil {
				return nil, err
			}
			rulesByKey[key] = append(rulesByKey[key], r.Name)
		}
		if !a.Whole || p.described.JudgesLocally { // each instance may then have logs of its own
			kept = append(kept, a)
		}
	}
	edits, err := p.editsToKeep(ctx, kept)
	if err != nil {
		return nil, err
	}
	event := p.newEvent(ActionReset, by, order, drafts)
	_, err = p.desk.commit(ctx, edits, event)
	if errors.Is(err, rollcap.ErrMemoryCap) && len(edits) == 0 {
		// Deleting logs needs no space, so a full disk must not keep a customer locked out.
		p.desk.report(ctx, "a reset is missing from the audit trail", err)
	} else if err != nil {
		return nil, err
	}
	for key, rules := range rulesByKey {
		if err := logs.Reset(context.WithoutCancel(ctx), key, rules...); err != nil {
			return nil, err
		}
	}
	return event.Rules, nil
}

// RulesToReset names the rules that [Policy.Reset] would: those of the order, or else every rule
// whose key includes all its fields.
func (p *Policy) RulesToReset(order Order) ([]string, error) {
	drafts, err := p.draftResets(order)
	return rulesOf(drafts), err
}

func rulesOf(amendments []*amendment) (names []string) {
	for _, a := range amendments {
		names = append(names, a.Rule)
	}
	return names
}

func (p *Policy) draftResets(order Order) (drafts []*amendment, err error) {
	rules, err := p.namedRules(order)
	if err != nil {
		return nil, err
	}
	if len(rules) == 0 {
		rules = p.rulesWhere(func(r *policy.Rule) bool { return !hasOtherField(order.Values, r.Key, policy.Field.Named) })
	}
	if len(rules) == 0 {
		return nil, invalid("no rule's key has all of those fields: give some or all of one of the keys %q, or name the rules", p.keyList())
	}
	var partial *policy.Rule
	for _, rule := range rules {
		r := &p.described.Rules[rule]
		key, err := GivenKey(r, order.Values)
		if err == nil && len(key) == 0 {
			_, err = r.KeyOf(order.Values) // it names a missing field, unless the rule has no key
		}
		if err != nil {
			return nil, err
		}
		if len(key) < len(r.Key) {
			partial = r
		}
		drafts = append(drafts, p.draftReset(rule, key))
	}
	if partial != nil {
		err = p.checkFieldsAreUsed(order, rules, partial)
	}
	return drafts, err
}

func (p *Policy) draftReset(rule int, key Key) *amendment {
	r := &p.described.Rules[rule]
	s := shape{Reset: true}
	for i, field := range r.Key {
		if slices.Contains(key.fields(), field.Name) {
			s.Fields |= 1 << i
		}
	}
	draft := p.newDraft(rule, s, key, noRange)
	draft.Horizon, draft.Whole = horizonOf(r), len(key) == len(r.Key)
	return draft
}

// horizonOf returns at least the microseconds for which a rule's entries and bans can count.
func horizonOf(r *policy.Rule) int64 {
	horizon := r.Window
	if r.Ban != nil {
		horizon = max(horizon, r.Ban.Remember, slices.Max(r.Ban.Lengths)+24*time.Hour)
	}
	return horizon.Microseconds()
}

// editsToKeep returns the edits that store some resets.
//
// A reset is kept for longer than any window, since its rule's may yet grow. Only a store that
// has too many drops the oldest of those that hide nothing in it.
func (p *Policy) editsToKeep(ctx context.Context, resets []*amendment) (edits []store.RecordEdit, err error) {
	if len(resets) == 0 {
		return nil, nil
	}
	d := p.desk
	var excess int
	var spent []*amendment
	err = d.amendments.read(ctx, func() {
		_, stored := d.count()
		excess = stored + d.countNew(resets) - d.maxResets
		if excess > 0 {
			spent = d.spentResets(resets)
		}
	})
	if err != nil {
		return nil, err
	}
	if excess > len(spent) { // whole keys are reset even if they cannot be noted
		wanted := len(resets)
		resets = slices.DeleteFunc(resets, func(a *amendment) bool { return a.Whole })
		excess -= wanted - len(resets)
	}
	if excess > len(spent) && len(resets) > 0 {
		return nil, invalid("the store has its limit of %d resets by part of a key that still apply: give every field of the key, and name its rule", d.maxResets)
	}
	for _, a := range spent[:min(max(excess, 0), len(spent))] {
		edits = append(edits, d.amendments.edit(a.id, nil, 0))
	}
	for _, a := range resets {
		edits = append(edits, d.amendments.edit(a.id, encode(&d.codec, a.id, a.storedAmendment), longestLife))
	}
	return edits, nil
}

// spentResets returns, oldest first, the resets of whole keys and those that have outlasted their
// rule's horizon both as it was and as it is. It leaves out those about to be replaced. The mirror
// must be locked.
func (d *Desk) spentResets(replaced []*amendment) (spent []*amendment) {
	// margin is well over the time for which a store keeps entries for a window that has gone.
	const margin = int64(time.Hour / time.Microsecond)
	now := d.clock.now()
	for a := range d.amendments.all() {
		if !a.Shape.Reset || slices.ContainsFunc(replaced, func(r *amendment) bool { return r.id == a.id }) {
			continue
		}
		if a.Whole || now-a.at > max(a.Horizon, d.indexOf(a.rule()).horizon.Load())+margin {
			spent = append(spent, a)
		}
	}
	slices.SortFunc(spent, func(a, b *amendment) int { return a.since.Compare(b.since) })
	return spent
}
