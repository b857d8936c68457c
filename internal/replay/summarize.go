package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// Summarize judges the logs at paths under the policy and under each
// alternative. It lists up to top of each rule's most refused keys.
func Summarize(ctx context.Context, paths []string, options Options, top int, alternatives []Alternative) (*Summary, error) {
	t, err := load(ctx, paths, options, false)
	if err != nil {
		return nil, err
	}
	m, err := t.measure(ctx, options, alternatives)
	if err != nil {
		return nil, err
	}
	s := &Summary{
		Policy: t.policy.Name, Requests: t.requests, Allowed: t.requests - m.current.refused, Refused: m.current.refused,
		Skipped: Skipped{t.skipped.Lines, append([]BadLine{}, t.skipped.First...)}, timeline: m.overTime,
	}
	if t.requests > 0 {
		s.Span = new(spanOf(t.times.first, t.times.last))
	}
	for _, f := range t.files {
		s.Logs = append(s.Logs, Log{f.name, f.requests})
	}
	for i, rule := range t.policy.Rules {
		s.Rules = append(s.Rules, t.summarizeRule(i, &m.current, m.busiest[i], m.requests[t.columnOf[i]], top))
		s.Rules[i].Cost = cmp.Or(rule.CostField, options.CostField)
		if rule.Shadow {
			s.WouldRefuse = new(m.current.wouldRefuse)
		}
	}
	for i, a := range alternatives {
		s.Rules[a.index].compareWith(m.others[i], m.current.refused)
	}
	return s, nil
}

func (t *requestTable) summarizeRule(index int, counts *tally, busiest peaks, requests []uint32, top int) RuleSummary {
	rule, keys := &t.policy.Rules[index], t.keysOf(index)
	s := RuleSummary{
		Name: rule.Name, Key: []string{}, Outcome: t.outcome(counts, index, rule.Rule),
		Overrides: rule.Overrides(), Shadow: rule.Shadow,
		Keys: keys.count, MostRefused: []KeyRefusals{},
	}
	for _, field := range rule.Key {
		s.Key = append(s.Key, field.Name)
	}
	for _, c := range rule.When {
		s.When = append(s.When, Condition{c.Field.Name, c.Values})
	}
	for _, key := range mostRefused(rule, keys, counts.rules[index].byKey, top) {
		s.MostRefused = append(s.MostRefused, KeyRefusals{key.text, int(requests[key.id]), int(key.refused)})
	}
	if s.Units != nil {
		s.Units.Asked, s.Units.AtLeast = busiest.asked, busiest.capped
	}
	if p := busiest.overall; p.demand > 0 {
		s.BusiestWindow = &Peak{Demand: p.demand, AtLeast: busiest.capped, Span: spanOf(p.first, p.last)}
	}
	if p := busiest.ofKey; p.demand > 0 {
		s.BusiestKey = &Peak{Key: rule.DisplayKey(keys.text(p.key)), Demand: p.demand, AtLeast: busiest.capped, Span: spanOf(p.first, p.last)}
	}
	return s
}

// outcome returns what the rule at an index refused, when it had that limit and window.
func (t *requestTable) outcome(counts *tally, index int, rule rollcap.Rule) Outcome {
	refusals := &counts.rules[index]
	o := Outcome{Limit: rule.Limit, Window: policy.FormatWindow(rule.Window), window: rule.Window}
	o.Refused, o.KeysRefused = refusals.totals()
	if t.columns[t.columnOf[index]].costWord != 0 {
		o.Units = &Units{Refused: refusals.units}
	}
	if t.policy.Rules[index].Shadow {
		o.WouldRefuse = new(o.Refused)
		o.Refused = 0
	}
	return o
}

func (s *RuleSummary) compareWith(other Comparison, policyRefused int) {
	if len(s.Compare) == 0 {
		s.Compare = []Comparison{{Outcome: s.Outcome, PolicyRefused: policyRefused, Current: true}}
	}
	if s.Units != nil {
		other.Units.Asked, other.Units.AtLeast = s.Units.Asked, s.Units.AtLeast
	}
	if other.Limit != s.Limit || other.window != s.window {
		s.Compare = append(s.Compare, other)
	}
	slices.SortFunc(s.Compare, func(a, b Comparison) int {
		return cmp.Or(cmp.Compare(a.window, b.window), cmp.Compare(a.Limit, b.Limit))
	})
}

func spanOf(first, last int64) Span {
	return Span{time.UnixMicro(first).UTC(), time.UnixMicro(last).UTC()}
}
