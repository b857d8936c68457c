package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
)

type lookUpQuery struct {
	Fields []part `json:"fields"`
}

type findings struct {
	NowMS int64     `json:"now_ms"`
	Rules []finding `json:"rules"`
	// Overrides are the operators' that apply to a key which has the fields.
	Overrides []override `json:"overrides"`
	// Clearing is what Unblock would do.
	Clearing []clearing `json:"clearing"`
}

// A finding is what one rule has on the fields.
type finding struct {
	Rule  rule           `json:"rule"`
	Reach operator.Reach `json:"reach"`
	Key   []part         `json:"key"`
	// Needs names the fields without which the key, or else its limit, is not known.
	Needs []string `json:"needs"`
	// Verdict is one of verdictNames. Outlook is for the request that it is about.
	Verdict string  `json:"verdict"`
	Outlook outlook `json:"outlook"`
	// Standing is set if Key is the rule's whole key. Otherwise Leads are keys that have it as a
	// part, and are still refused.
	Standing *standing `json:"standing"`
	Leads    []refusal `json:"leads"`

	// enforced is the verdict, or Clear if the rule cannot refuse this customer.
	enforced service.Verdict
}

var verdictNames = [...]string{service.Clear: "clear", service.Unknown: "unknown", service.Short: "short", service.Blocked: "blocked"}

// A standing is a key's state in one rule.
type standing struct {
	// Limit is the key's own, and nil if it is unlimited. Source is one of sourceNames.
	Limit   *int    `json:"limit"`
	Source  string  `json:"source"`
	Entries []entry `json:"entries"`
	// Used includes the newer entries that a long log leaves unlisted. If those may
	// go beyond the limit, it is only AtLeast that.
	Used    int64 `json:"used"`
	AtLeast bool  `json:"at_least"`
	// RefusedCost is what the key's last refused request asked for.
	RefusedCost int `json:"refused_cost"`
}

var sourceNames = [...]string{
	policy.FromRule: "rule", policy.FromTier: "tier", policy.FromField: "field", policy.FromOverride: "file", policy.FromOperator: "operator",
}

type entry struct {
	Units  int    `json:"units"`
	LeftMS *int64 `json:"left_ms"`
}

// lookUp inspects every rule, with as much of its key as the fields make up.
func lookUp(ctx context.Context, asked call[lookUpQuery]) (*findings, error) {
	p, values := asked.policy, valuesOf(asked.query.Fields)
	found, err := p.LookUp(ctx, values)
	if err != nil {
		return nil, err
	}
	f := &findings{}
	for _, inRule := range found.Rules {
		described, err := describeFinding(&p.Rules[inRule.Rule], inRule, values)
		if err != nil {
			return nil, err
		}
		f.Rules = append(f.Rules, described)
	}
	overrides, err := overridesOn(ctx, p, found, values)
	if err != nil {
		return nil, err
	}
	f.Overrides, f.Clearing, f.NowMS = groupOverrides(overrides), planUnblock(p, f.Rules), time.Now().UnixMilli()
	return f, nil
}

func describeFinding(r *policy.Rule, found service.RuleFinding, values policy.Values) (finding, error) {
	key, err := operator.GivenKey(r, values)
	if err != nil {
		return finding{}, err
	}
	f := finding{
		Rule: describeRule(*r), Key: partsOf(key), Verdict: verdictNames[found.Verdict], Outlook: outlook{WaitMS: millis(0)},
		Needs: missing(r, values, policy.RoleKey), Leads: each(found.Leads, describeRefusal),
	}
	// If the leads were in order of time, they would move while the operator tries to click one.
	slices.SortFunc(f.Leads, func(a, b refusal) int {
		return slices.CompareFunc(a.Key, b.Key, func(a, b part) int { return cmp.Compare(a.Text, b.Text) })
	})
	if s := found.Standing; s != nil {
		f.Standing = describeStanding(s)
		if s.Source < policy.FromField {
			f.Needs = missing(r, values, policy.RoleTier, policy.RoleLimit)
		}
		if found.Verdict >= service.Short {
			f.Outlook = outlookOf(s, len(f.Needs) == 0)
		}
	}
	f.Reach, err = operator.ReachOf(r, values)
	if f.Reach != operator.NoRequests && !r.Shadow {
		f.enforced = found.Verdict
	}
	return f, err
}

// missing names the fields that a rule reads in some roles, and that have no value.
func missing(r *policy.Rule, values policy.Values, roles ...policy.Role) []string {
	names := []string{}
	for _, use := range r.Uses() {
		if slices.Contains(roles, use.Role) && use.KeyText(values) == "" && !slices.Contains(names, use.Source()) {
			names = append(names, use.Source())
		}
	}
	return names
}

// outlookOf returns the wait of a request of one unit. If that fits, or was judged by a limit
// that may be the wrong one, it returns that of the request last refused.
func outlookOf(s *service.Standing, knowsLimit bool) outlook {
	status := s.Status
	if s.Refusal != nil && s.Refusal.Now.Refused && (!s.Refused || !knowsLimit) {
		status = *s.Refusal.Now
	}
	return outlook{millis(status.RetryAfter), status.Banned}
}

func describeStanding(found *service.Standing) *standing {
	s := &standing{Limit: bounded(found.Limit), Source: sourceNames[found.Source], Entries: []entry{}}
	for _, e := range found.Entries {
		s.Entries = append(s.Entries, entry{e.Units, millis(e.ExpiresIn)})
		s.Used += int64(e.Units)
	}
	if len(s.Entries) == rollcap.MaxEntries {
		s.AtLeast = s.Limit == nil || found.Remaining == 0
		if s.Limit != nil && !found.Banned { // a ban leaves no room, whatever is used
			s.Used = max(s.Used, int64(found.Limit-found.Remaining))
		}
	}
	if found.Refusal != nil {
		s.RefusedCost = found.Refusal.Cost
	}
	return s
}

// overridesOn returns the overrides of the keys that were found, and of longer keys that have the fields.
func overridesOn(ctx context.Context, p *service.Policy, found service.Findings, values policy.Values) (overrides []operator.Override, err error) {
	partOf := map[string]operator.Key{}
	for _, inRule := range found.Rules {
		r := &p.Rules[inRule.Rule]
		if inRule.Standing != nil && inRule.Standing.Override != nil {
			overrides = append(overrides, *inRule.Standing.Override)
		}
		if inRule.Standing == nil && len(inRule.Needs) < len(r.Key) {
			partOf[r.Name], _ = operator.GivenKey(r, values) // the look-up has checked the values
		}
	}
	if len(partOf) == 0 {
		return overrides, nil
	}
	longer, err := p.OverridesIncluding(ctx, partOf)
	room := max(maxListed-len(overrides), 0)
	overrides = append(overrides, longer[:min(len(longer), room)]...)
	return overrides, err
}
