package replay

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// measurements are what a [Summary] is made from.
type measurements struct {
	// current and overTime are under the policy as it is. overTime may be nil.
	current  tally
	overTime *timeline
	others   []Comparison    // by alternative
	busiest  []peaks         // by rule
	requests []requestCounts // by column
}

// measure makes a pass over the rows for each measurement, several at once. The longest
// passes start first.
func (t *requestTable) measure(ctx context.Context, options Options, alternatives []Alternative) (*measurements, error) {
	t.progress.begin("judging", int64(t.requests)*int64(1+len(alternatives)))
	rules := t.policy.Rules
	m := &measurements{}
	if options.Timeline && t.requests > 0 {
		m.overTime = newTimeline(t.rows.times)
	}

	passes, err := t.passesThatFit(options.HowManyFit)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(passes)
	start := func(pass func() error) {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if passes < workers() {
				runtime.GC() // memory is short, so free what the pass before has left
			}
			return pass()
		})
	}
	start(func() (err error) {
		m.current, err = t.tally(ctx, t.policy, func(int) bool { return true }, m.overTime)
		return err
	})
	m.others = make([]Comparison, len(alternatives))
	for i, a := range alternatives {
		start(func() error {
			counts, err := t.tally(ctx, a.within(t.policy), func(rule int) bool { return rule == a.index }, nil)
			m.others[i] = t.comparison(&counts, a.index, a.rule)
			return err
		})
	}
	m.busiest = make([]peaks, len(rules))
	for i := range rules {
		start(func() error {
			m.busiest[i] = t.columnFor(i).measurePeaks(rules[i].Window.Microseconds())
			return nil
		})
	}
	m.requests = make([]requestCounts, len(t.columns))
	for i := range t.columns {
		start(func() error {
			m.requests[i] = t.columns[i].countRequests()
			return nil
		})
	}
	return m, group.Wait()
}

// passesThatFit returns how many passes over the rows may run at once. howManyFit is as
// in [Options].
func (t *requestTable) passesThatFit(howManyFit func(bytes int64) (int64, error)) (int, error) {
	if howManyFit == nil {
		return workers(), nil
	}
	const tallyBytes = 4 // for each key
	var passBytes int64
	for i := range t.columns {
		column, keyBytes := &t.columns[i], int64(logBytes+tallyBytes)
		if column.rule.Ban != nil {
			keyBytes += logBytes + tallyBytes
		}
		if column.rows.uncountedWord != 0 {
			keyBytes += tallyBytes
		}
		passBytes += int64(column.keys.idLimit()) * keyBytes
	}
	passes, err := howManyFit(passBytes)
	return int(min(passes, int64(workers()))), err
}
