package operator

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/store"
)

const (
	// MaxOverrides bounds those in force on a store. A key has one in each of its rules.
	MaxOverrides = 50_000
	// MaxLength is how long an override may last.
	MaxLength = rollcap.MaxWindow
)

// An Override is a key's own limit in one rule, until a time.
type Override struct {
	ID           string
	Policy, Rule string
	// Key may have a range as the value of an ip field.
	Key Key
	// Limit may be [rollcap.Unlimited].
	Limit      int
	By, Reason string
	At, Until  time.Time
	Left       time.Duration
	// Idle is set if the policy no longer has a rule with that name and key.
	Idle bool
}

func (p *Policy) describe(a *amendment, now int64) Override {
	return Override{
		ID: hex.EncodeToString(a.id[:]), Policy: a.Policy, Rule: a.Rule, Key: a.key(), Limit: a.Limit, By: a.By, Reason: a.Reason,
		At: time.UnixMicro(a.at), Until: time.UnixMicro(a.until), Left: duration(max(a.until-now, 0)), Idle: p.isIdle(a),
	}
}

func (p *Policy) isIdle(a *amendment) bool {
	i := p.described.RuleIndex(a.Rule)
	return i < 0 || !slices.EqualFunc(p.described.Rules[i].Key, a.Fields, policy.Field.Named)
}

// SetOverride gives a key a limit for a length of time, in place of any that it was given before.
// It does so in the order's rules, or else in those keyed on exactly its fields.
func (p *Policy) SetOverride(ctx context.Context, by string, order Order, limit int, length time.Duration) ([]Override, error) {
	switch {
	case limit != rollcap.Unlimited && (limit < 0 || limit > rollcap.MaxLimit):
		return nil, invalid("the limit is out of range, want 0 to %d, or unlimited", rollcap.MaxLimit)
	case length < time.Millisecond || length > MaxLength:
		return nil, invalid("an override must end: want a length of time of up to %s", policy.FormatWindow(MaxLength))
	}
	drafts, err := p.draftOverrides(order)
	if err != nil {
		return nil, err
	}
	if err := p.checkEffect(order, drafts, limit); err != nil {
		return nil, err
	}
	d := p.desk
	if err := d.checkRoomForOverrides(ctx, drafts); err != nil {
		return nil, err
	}
	event := p.newEvent(ActionOverride, by, order, drafts)
	event.Limit, event.For = limit, length
	var edits []store.RecordEdit
	for _, a := range drafts {
		a.Limit, a.By, a.Reason = limit, by, event.Reason
		stored := a.storedAmendment
		stored.Limit, stored.storedKey = storeLimit(limit), d.codec.storeKey(a.key())
		edits = append(edits, d.amendments.edit(a.id, encode(&d.codec, a.id, stored), length.Microseconds()))
	}
	at, err := d.commit(ctx, edits, event)
	if err != nil {
		return nil, err
	}
	var overrides []Override
	for _, a := range drafts {
		d.shareText(a)
		a.at, a.until = at, at+length.Microseconds()
		overrides = append(overrides, p.describe(a, at))
	}
	return overrides, nil
}

// checkEffect fails if an override would do nothing in any of its rules. An operator who names
// a shadow is taken to mean it.
func (p *Policy) checkEffect(order Order, drafts []*amendment, limit int) error {
	var cause string
	for _, a := range drafts {
		r := &p.described.Rules[p.described.RuleIndex(a.Rule)]
		switch {
		case skips(r, order.Values):
			cause = fmt.Sprintf(`the "when" or "unless" of rule %q skips that key`, r.Name)
		case r.Shadow && limit == 0 && len(order.Rules) == 0:
			cause = fmt.Sprintf("rule %q is a shadow", r.Name)
		default:
			return nil
		}
	}
	return invalid("the override would change nothing, since %s: give other fields, or edit the policy", cause)
}

// shareText tells the instance's copy of an amendment the key text that its draft has.
func (d *Desk) shareText(draft *amendment) {
	current := d.indexOf(draft.rule()).current.Load()
	if current == nil {
		return
	}
	for a := range current.withTag(draft.Tag) {
		if a.id == draft.id {
			a.text.Store(draft.text.Load())
		}
	}
}

func (d *Desk) checkRoomForOverrides(ctx context.Context, drafts []*amendment) error {
	added := 0
	err := d.amendments.read(ctx, func() { added = d.countNew(drafts) })
	if err != nil {
		return err
	}
	inForce, _ := d.count()
	if added > 0 && inForce+added > d.maxOverrides {
		return invalid("the store has %d overrides, and takes at most %d: lift some, or move them to the policy file", inForce, d.maxOverrides)
	}
	return nil
}

// countNew counts the drafts that replace nothing. The mirror must be locked.
func (d *Desk) countNew(drafts []*amendment) (added int) {
	for _, a := range drafts {
		if d.amendments.get(a.id) == nil {
			added++
		}
	}
	return added
}

// LiftOverride ends the overrides that [Policy.SetOverride] would replace, and names their rules.
func (p *Policy) LiftOverride(ctx context.Context, by string, order Order) ([]string, error) {
	drafts, err := p.draftOverrides(order)
	if err != nil {
		return nil, err
	}
	err = p.desk.amendments.read(ctx, func() {
		drafts = slices.DeleteFunc(drafts, func(a *amendment) bool { return p.desk.amendments.get(a.id) == nil })
	})
	if err != nil {
		return nil, err
	}
	if len(drafts) == 0 {
		return nil, invalid("that key has no override to lift: one on a range is lifted by that range, and one in the policy file by editing the file")
	}
	return p.lift(ctx, by, order, drafts)
}

// LiftOverrideByID is LiftOverride for an override from the list, whose key may be hidden and
// whose rule may be gone.
func (p *Policy) LiftOverrideByID(ctx context.Context, by, id, reason string) ([]string, error) {
	if err := checkReason(reason); err != nil {
		return nil, err
	}
	var found *amendment
	digest, err := hex.DecodeString(id)
	if err == nil && len(digest) == len(store.RecordID{}) {
		err := p.desk.amendments.read(ctx, func() { found = p.desk.amendments.get(store.RecordID(digest)) })
		if err != nil {
			return nil, err
		}
	}
	if found == nil || !p.isOverride(found) {
		return nil, invalid("the policy has no override with that id: it may have ended")
	}
	return p.lift(ctx, by, Order{Reason: reason}, []*amendment{found})
}

func (p *Policy) isOverride(a *amendment) bool { return a.Policy == p.described.Name && !a.Shape.Reset }

func (p *Policy) lift(ctx context.Context, by string, order Order, overrides []*amendment) ([]string, error) {
	var edits []store.RecordEdit
	for _, a := range overrides {
		edits = append(edits, p.desk.amendments.edit(a.id, nil, 0))
	}
	event := p.newEvent(ActionLift, by, order, overrides)
	if _, err := p.desk.commit(ctx, edits, event); err != nil {
		return nil, err
	}
	return event.Rules, nil
}

// Overrides returns those in force, newest first.
func (p *Policy) Overrides(ctx context.Context) ([]Override, error) {
	return p.overridesWhere(ctx, func(*amendment) bool { return true })
}

// OverridesIncluding is Overrides for the keys that include a part. parts has one for each rule
// to search, by the rule's name.
func (p *Policy) OverridesIncluding(ctx context.Context, parts map[string]Key) ([]Override, error) {
	return p.overridesWhere(ctx, func(a *amendment) bool {
		part, text := parts[a.Rule], a.text.Load()
		// Searching the text is far quicker than taking each key apart.
		return len(part) > 0 && text != nil && strings.Contains(*text, part[0].Value) && a.key().Includes(part)
	})
}

func (p *Policy) overridesWhere(ctx context.Context, wanted func(*amendment) bool) ([]Override, error) {
	var found []*amendment
	err := p.desk.amendments.read(ctx, func() {
		for a := range p.desk.amendments.all() {
			if p.isOverride(a) && wanted(a) {
				found = append(found, a)
			}
		}
	})
	slices.SortFunc(found, func(a, b *amendment) int {
		if a.at != b.at {
			return cmp.Compare(b.at, a.at)
		}
		return cmp.Compare(a.Rule, b.Rule)
	})
	now := p.desk.clock.now()
	overrides := slices.Grow([]Override(nil), len(found))
	for _, a := range found {
		overrides = append(overrides, p.describe(a, now))
	}
	return overrides, err
}

// OverrideOf returns the override that applies to a request's key in a rule, or nil.
func (p *Policy) OverrideOf(rule int, values policy.Values, key string) *Override {
	found := p.find(rule, values, key, 0).override
	if found == nil {
		return nil
	}
	return new(p.describe(found, p.desk.clock.now()))
}

// CountOverrides counts those of the policy's present rules, without asking the store.
func (p *Policy) CountOverrides() (sum int) {
	for _, index := range p.indexes {
		overrides, _ := index.count()
		sum += overrides
	}
	return sum
}
