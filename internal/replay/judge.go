package replay

import (
	"context"
	"math"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/wire"
)

// A judge puts rows to a fresh limiter.
type judge struct {
	log     *requestLog
	store   *rollcap.MemoryStore
	limiter *rollcap.Limiter
	checks  []rollcap.Check
	result  rollcap.Result
}

// newJudge takes the policy's rules, perhaps with other limits and windows.
func (l *requestLog) newJudge(ctx context.Context, rules []rollcap.Rule, requests int) (*judge, error) {
	// The store sizes its tables by its cap, so the cap is ample, not infinite.
	const ampleBytes, ampleBytesPerEntry = 64 << 20, 256
	store := rollcap.NewMemoryStore(ampleBytes + int64(requests)*int64(len(rules))*ampleBytesPerEntry)
	limiter, err := rollcap.Open(ctx, rollcap.Config{Name: l.policy.Name, Rules: rules, Store: store})
	if err != nil {
		store.Close()
		return nil, err
	}
	j := &judge{log: l, store: store, limiter: limiter}
	for _, rule := range rules {
		j.checks = append(j.checks, rollcap.Check{Rule: rule.Name})
	}
	return j, nil
}

func (j *judge) close() {
	j.limiter.Close()
	j.store.Close()
}

// decide leaves the decision in j.result and returns the refusing rules.
func (j *judge) decide(ctx context.Context, r row) (wire.RuleSet, error) {
	cost := int(min(j.log.cost(r), math.MaxInt32))
	for i, column := range j.log.columnOf {
		check := &j.checks[i]
		check.Key, check.Cost, check.Skip = r.keyText(column), cost, r.key(column) == noKey
	}
	err := j.limiter.Do(ctx, rollcap.Request{At: time.UnixMicro(r.micros()), Checks: j.checks}, &j.result)
	var refusedBy wire.RuleSet
	for i := range j.result.Checks {
		if j.result.Checks[i].Refused {
			refusedBy |= 1 << i
		}
	}
	return refusedBy, err
}

// judgeAll judges rows under rules, and calls each for every request.
func (l *requestLog) judgeAll(ctx context.Context, rules []rollcap.Rule, rows pageList, each func(row, rollcap.Decision, wire.RuleSet)) error {
	j, err := l.newJudge(ctx, rules, len(rows)*pageRows)
	if err != nil {
		return err
	}
	defer j.close()
	width := l.width()
	for i, p := range rows {
		for r := range rows[i : i+1].rows(width) {
			refusedBy, err := j.decide(ctx, r)
			if err != nil {
				return err
			}
			each(r, j.result.Decision, refusedBy)
		}
		l.progress.advance(len(p) / width)
	}
	return nil
}
