package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/operator"
	"github.com/rollcap/rollcap/internal/server/service"
)

// maxLeads bounds the refusals offered for a rule that could not be checked.
const maxLeads = 5

var (
	errBody     = fmt.Errorf("%w: the body is not a look-up in JSON of up to 1 MiB", rollcap.ErrInvalid)
	errOtherKey = fmt.Errorf("%w: a rule is not keyed on exactly those fields: look the key up again", rollcap.ErrInvalid)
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
	return p.Reset(r.Context(), service.OperatorOf(r), operator.Order{Values: values, Rules: rules})
}

// lookUp inspects every rule whose key the fields make up, keyless ones included.
func (c *Console) lookUp(r *http.Request) (*findings, error) {
	p, values, _, err := c.readQuery(r)
	if err != nil {
		return nil, err
	}
	found, err := p.LookUp(r.Context(), values)
	if err != nil {
		return nil, err
	}
	f := &findings{NowMS: time.Now().UnixMilli(), Keys: []foundKey{}, Unchecked: []unchecked{}}
	for _, inRule := range found.Rules {
		if inRule.Standing != nil {
			f.addStanding(&p.Rules[inRule.Rule], inRule.Standing)
		} else {
			f.addUnchecked(&p.Rules[inRule.Rule], inRule)
		}
	}
	return f, nil
}

func (f *findings) addStanding(r *policy.Rule, view *service.Standing) {
	s := standing{Rule: describeRule(*r), Overridden: view.Source >= policy.FromOverride, WaitMS: millis(view.RetryAfter), Entries: []entry{}}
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
	parts := partsOf(view.Key)
	at := slices.IndexFunc(f.Keys, func(k foundKey) bool { return len(k.Key) == len(parts) && includes(k.Key, parts) })
	if at < 0 {
		at = len(f.Keys)
		f.Keys = append(f.Keys, foundKey{Key: parts})
	}
	f.Keys[at].Standings = append(f.Keys[at].Standings, s)
}

func (f *findings) addUnchecked(r *policy.Rule, found service.RuleFinding) {
	u := unchecked{describeRule(*r), found.Needs, each(found.Leads[:min(len(found.Leads), maxLeads)], describeRefusal)}
	// If the leads were in order of time, they would move while the operator tries to click one.
	slices.SortFunc(u.Leads, func(a, b refusal) int {
		return slices.CompareFunc(a.Key, b.Key, func(a, b part) int { return cmp.Compare(a.Text, b.Text) })
	})
	f.Unchecked = append(f.Unchecked, u)
}

func includes(key, parts []part) bool {
	return !slices.ContainsFunc(parts, func(p part) bool { return !slices.Contains(key, p) })
}

func fieldName(f policy.Field) string { return f.Name }
