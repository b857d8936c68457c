package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/service"
)

// maxLeads bounds the refusals offered for a rule that could not be checked.
const maxLeads = 5

var (
	errBody     = fmt.Errorf("%w: the body is not a look-up in JSON of up to 1 MiB", rollcap.ErrInvalid)
	errOtherKey = fmt.Errorf("%w: a rule is not keyed on exactly those fields: look the key up again", rollcap.ErrInvalid)
	errNoFields = fmt.Errorf("%w: fill in at least one field", rollcap.ErrInvalid)
)

// A query is the body of a look-up or an unblock.
type query struct {
	Policy string   `json:"policy"`
	Fields []part   `json:"fields"`
	Rules  []string `json:"rules"`
}

type findings struct {
	NowMS     int64       `json:"now_ms"`
	Keys      []foundKey  `json:"keys"`
	Unchecked []unchecked `json:"unchecked"`
}

// A foundKey has the rules that are keyed on exactly its fields.
type foundKey struct {
	Key       []part     `json:"key"`
	Standings []standing `json:"standings"`
}

// A standing is a key's state in one rule, as a request of one unit would find it.
type standing struct {
	Rule rule `json:"rule"`
	// Limit is the key's own, and nil if it is unlimited.
	Limit      *int    `json:"limit"`
	Overridden bool    `json:"overridden"`
	WaitMS     *int64  `json:"wait_ms"`
	Entries    []entry `json:"entries"`
	// Used includes the newer entries that a long log leaves unlisted. If those may
	// go beyond the limit, it is only AtLeast that.
	Used    int64 `json:"used"`
	AtLeast bool  `json:"at_least"`
}

type entry struct {
	Units  int    `json:"units"`
	LeftMS *int64 `json:"left_ms"`
}

// An unchecked rule needs fields that were not given. Its leads are recent refusals
// that agree with those that were, such as an account's from some address.
type unchecked struct {
	Rule  rule      `json:"rule"`
	Needs []string  `json:"needs"`
	Leads []refusal `json:"leads"`
}

func (c *Console) readQuery(r *http.Request) (p *service.Policy, values policy.Values, rules []string, err error) {
	var q query
	if err := json.NewDecoder(r.Body).Decode(&q); err != nil {
		return nil, nil, nil, errBody
	}
	for _, field := range q.Fields {
		text := unspell(field.Text)
		if text != "" {
			values = append(values, policy.Value{Name: field.Field, Text: text})
		}
	}
	p, err = c.service.Policy(r.Context(), q.Policy)
	return p, values, q.Rules, err
}

// unblock is a reset that takes its values as [spell] writes them, since JSON cannot carry
// every byte of a key.
func (c *Console) unblock(r *http.Request) ([]string, error) {
	p, values, rules, err := c.readQuery(r)
	if err != nil {
		return nil, err
	}
	// A reload may have given a name to a wider key since the operator was asked.
	exact := p.RulesKeyedOn(values)
	if slices.ContainsFunc(rules, func(name string) bool { return !slices.Contains(exact, p.RuleIndex(name)) }) {
		return nil, errOtherKey
	}
	return p.Reset(r.Context(), values, rules, r.RemoteAddr)
}

// lookUp inspects every rule whose key the fields make up, keyless ones included.
func (c *Console) lookUp(r *http.Request) (*findings, error) {
	p, values, _, err := c.readQuery(r)
	if err != nil {
		return nil, err
	}
	f := &findings{Keys: []foundKey{}, Unchecked: []unchecked{}}
	refusals := refusalsOf(p, c.service.Recent())
	for i := range p.Rules {
		needs := slices.DeleteFunc(slices.Clone(p.Rules[i].Key), given(values))
		if len(needs) > 0 {
			err = f.addUnchecked(&p.Rules[i], needs, values, refusals)
		} else {
			err = f.addStanding(r.Context(), p, i, values)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(values) == 0 && len(f.Keys) == 0 {
		return nil, errNoFields
	}
	f.NowMS = time.Now().UnixMilli()
	return f, nil
}

func given(values policy.Values) func(policy.Field) bool {
	return func(f policy.Field) bool { return values.Get(f.Name) != "" }
}

func (f *findings) addStanding(ctx context.Context, p *service.Policy, index int, values policy.Values) error {
	r := &p.Rules[index]
	claim, err := p.KeyClaim(index, values)
	if err != nil {
		return err
	}
	view, err := p.Inspect(ctx, index, claim)
	if err != nil {
		return err
	}
	s := standing{Rule: describeRule(*r), Overridden: claim.Source >= policy.FromOverride, WaitMS: millis(view.RetryAfter), Entries: []entry{}}
	for _, e := range view.Entries {
		s.Entries = append(s.Entries, entry{e.Units, millis(e.ExpiresIn)})
		s.Used += int64(e.Units)
	}
	if view.Limit != rollcap.Unlimited {
		s.Limit = &view.Limit
	}
	if len(s.Entries) == rollcap.MaxEntries {
		s.Used = max(s.Used, int64(view.Limit-view.Remaining))
		s.AtLeast = s.Limit == nil || view.Remaining == 0
	}
	parts := partsOf(r, claim.Key)
	at := slices.IndexFunc(f.Keys, func(k foundKey) bool { return len(k.Key) == len(parts) && includes(k.Key, parts) })
	if at < 0 {
		at = len(f.Keys)
		f.Keys = append(f.Keys, foundKey{Key: parts})
	}
	f.Keys[at].Standings = append(f.Keys[at].Standings, s)
	return nil
}

func (f *findings) addUnchecked(r *policy.Rule, needs []policy.Field, values policy.Values, refusals []service.Refusal) error {
	// The same rule with only the given fields folds them as the whole one does.
	partial := policy.Rule{Rule: r.Rule, Key: slices.DeleteFunc(slices.Clone(r.Key), func(f policy.Field) bool { return slices.Contains(needs, f) })}
	key, err := partial.KeyOf(values)
	if err != nil {
		return err
	}
	u := unchecked{describeRule(*r), each(needs, fieldName), []refusal{}}
	known := partsOf(&partial, key)
	for _, lead := range refusals {
		if len(known) > 0 && len(u.Leads) < maxLeads && lead.Rule.Name == r.Name && waitLeft(lead) > 0 && includes(partsOf(r, lead.Key), known) {
			u.Leads = append(u.Leads, describeRefusal(lead))
		}
	}
	// If the leads were in order of time, they would move while the operator tries to click one.
	slices.SortFunc(u.Leads, func(a, b refusal) int {
		return slices.CompareFunc(a.Key, b.Key, func(a, b part) int { return cmp.Compare(a.Text, b.Text) })
	})
	f.Unchecked = append(f.Unchecked, u)
	return nil
}

func includes(key, parts []part) bool {
	return !slices.ContainsFunc(parts, func(p part) bool { return !slices.Contains(key, p) })
}

func fieldName(f policy.Field) string { return f.Name }
