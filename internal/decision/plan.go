package decision

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollcap/rollcap/store"
)

// A Rule is a valid rollcap.Rule, which converts to it.
type Rule struct {
	Name        string
	Limit       int
	Window      time.Duration
	ChargeAfter bool
	Ban         *store.Bans
}

// Ids and bans are the logs of hidden rules, so a store needs no other format for them.
// These names are part of what is stored.
const (
	// idRuleName is the rule of the requests and the settles that must not count twice.
	idRuleName = "\x00id"
	// banSuffix follows a rule's name in that of its bans.
	banSuffix = "\x00ban"
)

// KeepsIDs reports whether a name is that of the hidden rule for ids.
func KeepsIDs(name string) bool { return name == idRuleName }

// KeepsBansOf returns the rule whose bans a hidden rule keeps, if it keeps bans.
func KeepsBansOf(name string) (rule string, ok bool) { return strings.CutSuffix(name, banSuffix) }

// IsHidden reports whether a name is kept for a hidden rule.
func IsHidden(name string) bool {
	_, keepsBans := KeepsBansOf(name)
	return keepsBans || KeepsIDs(name)
}

// WithHidden returns each policy's rule names, and those of the hidden rules that it may have.
func WithHidden(rulesByPolicy map[string][]string) map[string][]string {
	all := make(map[string][]string, len(rulesByPolicy))
	for policy, rules := range rulesByPolicy {
		names := append(slices.Clone(rules), idRuleName)
		for _, rule := range rules {
			names = append(names, rule+banSuffix)
		}
		all[policy] = names
	}
	return all
}

// None is the index of a hidden rule that a plan does not have.
const None = -1

// A Plan turns what a request asks of a policy's rules into a store's checks.
type Plan struct {
	// Rules are those to open on the store: the policy's own, and then the hidden ones.
	Rules []store.Rule
	// IDRule is the index of the rule for ids, or None.
	IDRule int

	own []plannedRule
}

type plannedRule struct {
	chargeAfter bool
	ban         *store.Check
}

// NewPlan returns the plan for a policy. It has no rule for ids if repeatWindow is 0.
func NewPlan(rules []Rule, repeatWindow time.Duration) Plan {
	p := Plan{IDRule: None}
	for _, r := range rules {
		p.Rules = append(p.Rules, store.Rule{Name: r.Name, Limit: int64(r.Limit), Window: r.Window.Microseconds()})
	}
	for _, r := range rules {
		planned := plannedRule{chargeAfter: r.ChargeAfter}
		if r.Ban != nil {
			bans := withDefaults(*r.Ban)
			planned.ban = &store.Check{Log: store.Log{Rule: len(p.Rules)}, Cost: 1, Limit: 1, Mode: store.Ban, Bans: bans}
			kept := max(bans.Remember, slices.Max(bans.Lengths))
			p.Rules = append(p.Rules, store.Rule{Name: r.Name + banSuffix, Limit: 1, Window: kept.Microseconds()})
		}
		p.own = append(p.own, planned)
	}
	if repeatWindow > 0 {
		p.IDRule = len(p.Rules)
		p.Rules = append(p.Rules, store.Rule{Name: idRuleName, Limit: 1, Window: repeatWindow.Microseconds(), OftenUnused: true})
	}
	return p
}

// withDefaults returns a copy. Bans of one length have no history to remember.
func withDefaults(bans store.Bans) *store.Bans {
	bans.Lengths = slices.Clone(bans.Lengths)
	if len(bans.Lengths) > 1 {
		bans.Remember = cmp.Or(bans.Remember, slices.Max(bans.Lengths)+24*time.Hour)
	}
	return &bans
}

// BanCheck returns the check of a rule's bans, without its key, or nil if it has none.
func (p *Plan) BanCheck(rule int) *store.Check { return p.own[rule].ban }

// AppendAdmission appends the checks by which a rule judges a request. c has the request's
// log, cost, limit, Shadow and Since. A cost of 0 is one that is not yet known.
func (p *Plan) AppendAdmission(dst []store.Check, c store.Check) []store.Check {
	r := &p.own[c.Rule]
	if r.chargeAfter || c.Cost == 0 {
		c.Mode, c.Cost = store.CheckOnly, 1
	}
	dst = append(dst, c)
	if r.ban == nil || c.Shadow {
		return dst
	}
	dst = append(dst, *r.ban)
	ban := &dst[len(dst)-1]
	ban.Key, ban.Since = c.Key, c.Since
	return dst
}

// AppendCharge appends the check that records a cost of 1 or more whatever the room.
func (p *Plan) AppendCharge(dst []store.Check, c store.Check) []store.Check {
	// A larger entry would leave no less room, under any limit, for no longer.
	c.Mode, c.Cost = store.RecordOnly, min(c.Cost, store.MaxLimit)
	return append(dst, c)
}

// AppendSettle appends the check that puts a true cost, which may be 0, in place of an estimate.
func (p *Plan) AppendSettle(dst []store.Check, c store.Check) []store.Check {
	// A shadow replaces only an estimate that it finds, and a rule that charges afterwards has
	// none. An enforced one may still have an estimate from before it was edited to do so.
	if c.Shadow && p.own[c.Rule].chargeAfter && c.Cost > 0 {
		return p.AppendCharge(dst, c)
	}
	c.Mode, c.Cost = store.Replace, min(c.Cost, store.MaxLimit)
	return append(dst, c)
}

// AppendOnce appends the check that makes a call a repeat of any with the same key.
func (p *Plan) AppendOnce(dst []store.Check, key string) []store.Check {
	return append(dst, store.Check{Log: store.Log{Rule: p.IDRule, Key: key}, Cost: 1, Limit: 1, Mode: store.Once})
}

// Outcome returns one rule's verdict from the checks that begin with its own, and the
// checks after those. banned reports that a ban refuses the request.
func Outcome(checks []store.Check) (v store.Verdict, banned bool, rest []store.Check) {
	v, rest = checks[0].Verdict, checks[1:]
	if len(rest) == 0 || rest[0].Mode != store.Ban {
		return v, false, rest
	}
	ban := &rest[0]
	if ban.Room > 0 {
		return v, false, rest[1:]
	}
	if v.Room > 0 {
		v.NextFree = 0 // the room is there as soon as the ban ends
	}
	return store.Verdict{Wait: max(v.Wait, ban.Wait), NextFree: max(v.NextFree, ban.NextFree)}, ban.Wait != 0, rest[1:]
}

// Banned reports whether a ban refuses a call.
func Banned(checks []store.Check) bool {
	for i := range checks {
		if checks[i].Mode == store.Ban && checks[i].Wait != 0 {
			return true
		}
	}
	return false
}
