package replay

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/wire"
)

// A Summary is what a policy would have done to a log. Its keys, file names and
// causes are raw text, which each way of showing them must escape.
type Summary struct {
	Policy   string `json:"policy"`
	Requests int    `json:"requests"`
	Allowed  int    `json:"allowed"`
	Refused  int    `json:"refused"`
	// Span is nil without requests.
	Span    *Span         `json:"span"`
	Skipped Skipped       `json:"skipped"`
	Rules   []RuleSummary `json:"rules"`

	hasCost bool
}

// A Span runs from the first to the last of some requests.
type Span struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// A RuleSummary is one rule's part in a Summary.
type RuleSummary struct {
	Name string `json:"name"`
	// Key lists the key's fields.
	Key []string `json:"key"`
	Outcome
	Keys        int           `json:"keys"`
	MostRefused []KeyRefusals `json:"most_refused"`
	// BusiestWindow counts all keys together, and BusiestKey each by itself.
	// They are nil if the rule saw no request.
	BusiestWindow *Peak `json:"busiest_window"`
	BusiestKey    *Peak `json:"busiest_key"`
	// Compare holds the alternatives and the rule itself, by window and limit.
	Compare []Comparison `json:"compare,omitempty"`
}

// An Outcome is what a rule refused at some limit and window.
type Outcome struct {
	Limit       int    `json:"limit"`
	Window      string `json:"window"`
	Refused     int    `json:"refused"`
	KeysRefused int    `json:"keys_refused"`

	window time.Duration
}

// A Comparison is the outcome of one limit within the whole policy.
type Comparison struct {
	Outcome
	// PolicyRefused counts the requests that any rule refused.
	PolicyRefused int  `json:"policy_refused"`
	Current       bool `json:"current"`
}

// KeyRefusals counts one key's requests and how many the rule refused.
type KeyRefusals struct {
	Key      string `json:"key"`
	Requests int    `json:"requests"`
	Refused  int    `json:"refused"`
}

// A Peak is the rolling window in which the most was asked for.
type Peak struct {
	Key string `json:"key,omitempty"`
	// Demand is the total cost of the requests, refused ones included.
	Demand uint64 `json:"demand"`
	Span
}

// Summarize judges the logs at paths under the policy and under each
// alternative. It lists up to top of each rule's most refused keys.
func Summarize(ctx context.Context, paths []string, options Options, top int, alternatives []Alternative) (*Summary, error) {
	l, err := load(paths, options)
	if err != nil {
		return nil, err
	}
	l.progress.begin("judging", int64(l.requests)*int64(1+len(alternatives)))
	rules := l.policy.LimiterRules()
	gauges := make([]*gauge, len(rules))
	var measuring sync.WaitGroup
	for i := range rules {
		gauges[i] = l.newGauge(i)
		measuring.Go(func() { gauges[i].measureOverall(l.pages) })
	}
	measuring.Wait()

	parts := l.takeParts()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers()) // which also bounds the limiters in memory
	current := l.startTally(ctx, group, parts, rules, ^wire.RuleSet(0))
	others := make([]*tally, len(alternatives))
	for i, a := range alternatives {
		others[i] = l.startTally(ctx, group, parts, a.within(l.policy), 1<<a.index)
	}
	for _, g := range gauges {
		g.startMeasuringKeys(group, parts)
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	refused := int(current.refused.Load())
	s := &Summary{
		Policy: l.policy.Name, Requests: l.requests, Allowed: l.requests - refused, Refused: refused,
		Skipped: Skipped{l.skipped.Lines, append([]BadLine{}, l.skipped.First...)},
		hasCost: l.hasCost,
	}
	if l.requests > 0 {
		s.Span = new(spanOf(l.times.first, l.times.last))
	}
	for i := range rules {
		s.Rules = append(s.Rules, l.summarizeRule(i, current, gauges[i], parts, top))
	}
	for i, a := range alternatives {
		s.Rules[a.index].compareWith(Comparison{others[i].outcome(a.index, a.rule), int(others[i].refused.Load()), false}, refused)
	}
	return s, nil
}

func (l *requestLog) summarizeRule(index int, t *tally, g *gauge, parts []pageList, top int) RuleSummary {
	rule, keys := &l.policy.Rules[index], l.keysOf(index)
	s := RuleSummary{
		Name: rule.Name, Key: []string{}, Outcome: t.outcome(index, rule.Rule),
		Keys: keys.count, MostRefused: []KeyRefusals{},
	}
	for _, field := range rule.Key {
		s.Key = append(s.Key, field.Name)
	}
	for _, key := range mostRefused(rule, keys, t.byKey[index], top) {
		s.MostRefused = append(s.MostRefused, KeyRefusals{key.text, int(g.keys[key.id].requests), int(key.refused)})
	}
	if keys.count > 0 {
		s.BusiestWindow = &Peak{Demand: g.overall.demand, Span: spanOf(g.overall.first, g.overall.last)}
		busiest := g.busiestKey(parts)
		s.BusiestKey = &Peak{rule.DisplayKey(keys.text(busiest.key)), busiest.demand, spanOf(busiest.first, busiest.last)}
	}
	return s
}

func (t *tally) outcome(index int, rule rollcap.Rule) Outcome {
	o := Outcome{Limit: rule.Limit, Window: policy.FormatWindow(rule.Window), window: rule.Window}
	o.Refused, o.KeysRefused = t.totals(index)
	return o
}

func (s *RuleSummary) compareWith(other Comparison, policyRefused int) {
	if len(s.Compare) == 0 {
		s.Compare = []Comparison{{s.Outcome, policyRefused, true}}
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
