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
		LeftOut: t.leftOut(), timeline: m.overTime,
	}
	if t.requests > 0 {
		s.Span = new(spanOf(t.rows.times.first, t.rows.times.last))
	}
	if len(options.Count) > 0 {
		s.Counting = &Counting{Uncounted: t.uncounted.count, RefusedUncounted: m.current.refusedUncounted}
		for _, condition := range options.Count {
			s.Count = append(s.Count, condition.String())
		}
	}
	for _, f := range t.files {
		s.Logs = append(s.Logs, Log{f.name, f.requests})
	}
	for i, rule := range t.policy.Rules {
		s.Rules = append(s.Rules, t.summarizeRule(i, m, top))
		s.Rules[i].Cost = cmp.Or(rule.CostField, options.CostField)
		if rule.Shadow {
			s.WouldRefuse = new(m.current.wouldRefuse)
		}
		if rule.Ban != nil {
			s.Banned = new(m.current.banned)
		}
	}
	for i, a := range alternatives {
		s.Rules[a.index].compare(t.comparison(&m.current, a.index, t.policy.Rules[a.index].Rule), m.others[i])
	}
	return s, nil
}

func (t *requestTable) summarizeRule(index int, m *measurements, top int) RuleSummary {
	rule, keys := &t.policy.Rules[index], &t.columnFor(index).keys
	counts, requests, busiest := m.current.rules[index], m.requests[t.columnOf[index]], m.busiest[index]
	s := RuleSummary{Name: rule.Name, Settings: settingsOf(rule), Outcome: t.outcome(counts, index, rule.Rule), Keys: keys.count}
	s.AbsentFields = t.absentFields(rule)
	s.MostRefused = counts.describe(mostRefused(rule, keys, counts.refused, top), requests.byKey)
	if counts.uncounted != nil {
		s.MostRefusedUncounted = counts.describe(mostRefused(rule, keys, counts.uncounted, top), requests.byKey)
	}
	if requests.atOtherLimits > 0 {
		s.OtherLimits = &OtherLimits{requests.atOtherLimits, counts.atOtherLimits}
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

func (t *ruleTally) describe(keys []rankedKey, requests keyCounts) []KeyRefusals {
	described := []KeyRefusals{}
	for _, key := range keys {
		described = append(described, KeyRefusals{
			Key: key.text, Requests: int(requests[key.id]), Refused: int(t.refused[key.id]),
			RefusedUncounted: t.uncounted.of(key.id), Bans: t.bans.of(key.id),
		})
	}
	return described
}

// outcome returns what the rule at an index refused, when it had that limit and window.
func (t *requestTable) outcome(counts *ruleTally, index int, rule rollcap.Rule) Outcome {
	column := t.columnFor(index)
	o := Outcome{Limit: rule.Limit, Window: policy.FormatWindow(rule.Window), window: rule.Window}
	o.Refused, o.KeysRefused = counts.refused.totals()
	if counts.uncounted != nil {
		uncounted, _ := counts.uncounted.totals()
		o.RefusedUncounted = &uncounted
	}
	if counts.bans != nil {
		o.Bans = &Bans{Refused: counts.duringBans}
		o.Bans.Started, o.Bans.Keys = counts.bans.totals()
	}
	if column.costWord != 0 {
		o.Units = &Units{Refused: counts.units}
	}
	if column.rule.Shadow {
		o.WouldRefuse, o.Refused = new(o.Refused), 0
		if o.RefusedUncounted != nil {
			o.WouldRefuseUncounted, o.RefusedUncounted = o.RefusedUncounted, new(0)
		}
	}
	return o
}

func (t *requestTable) comparison(counts *tally, index int, rule rollcap.Rule) Comparison {
	c := Comparison{Outcome: t.outcome(counts.rules[index], index, rule), PolicyRefused: counts.refused}
	if c.RefusedUncounted != nil {
		c.PolicyRefusedUncounted = new(counts.refusedUncounted)
	}
	return c
}

// compare adds another limit to the rule's comparison, which starts with the current one.
func (s *RuleSummary) compare(current, other Comparison) {
	if len(s.Compare) == 0 {
		current.Current, current.Outcome = true, s.Outcome
		s.Compare = []Comparison{current}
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
