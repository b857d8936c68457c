package replay

import (
	"context"
	"math"
	"time"
	"unsafe"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/wire"
)

// A share is the part of a log that one limiter judges. Requests under
// different keys cannot affect each other if every rule has the same key, and
// then the keys can be divided among limiters.
type share struct{ index, of uint32 }

var wholeLog = share{0, 1}

// has deals out ids in runs, so that shares write to different cache lines of
// the tables that are indexed by id.
func (s share) has(r row) bool { return s.of == 1 || uint32(r.key(0))/16%s.of == s.index }

// shares divides the log into at most n parts.
func (l *Log) shares(n int) []share {
	if l.keyColumns > 1 {
		return []share{wholeLog}
	}
	shares := make([]share, min(n, 1+l.columns[0].keys.count/16))
	for i := range shares {
		shares[i] = share{uint32(i), uint32(len(shares))}
	}
	return shares
}

// A judge puts rows to a fresh limiter.
type judge struct {
	log     *Log
	store   *rollcap.MemoryStore
	limiter *rollcap.Limiter
	// The limiter's keys are the bytes of ids, which the checks point into.
	ids    []keyID
	checks []rollcap.Check
	result rollcap.Result
}

// newJudge takes the policy's rules, perhaps with other limits and windows.
func (l *Log) newJudge(ctx context.Context, rules []rollcap.Rule) (*judge, error) {
	// The store sizes its tables by its cap, so the cap is ample, not infinite.
	const ampleBytesPerEntry = 256
	store := rollcap.NewMemoryStore(rollcap.DefaultMemoryCap + int64(l.requests)*int64(len(rules))*ampleBytesPerEntry)
	limiter, err := rollcap.Open(ctx, rollcap.Config{Name: l.policy.Name, Rules: rules, Store: store})
	if err != nil {
		store.Close()
		return nil, err
	}
	j := &judge{log: l, store: store, limiter: limiter, ids: make([]keyID, len(rules))}
	for i, rule := range rules {
		key := unsafe.String((*byte)(unsafe.Pointer(&j.ids[i])), unsafe.Sizeof(noKey))
		j.checks = append(j.checks, rollcap.Check{Rule: rule.Name, Key: key})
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
		j.ids[i] = r.key(column)
		j.checks[i].Cost, j.checks[i].Skip = cost, j.ids[i] == noKey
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

// judgeAll judges a share of the log under rules, and calls each for every
// request.
func (l *Log) judgeAll(ctx context.Context, rules []rollcap.Rule, part share, each func(row, rollcap.Decision, wire.RuleSet)) error {
	j, err := l.newJudge(ctx, rules)
	if err != nil {
		return err
	}
	defer j.close()
	width := l.width()
	for i := range l.pages {
		judged := 0
		for r := range l.pages[i : i+1].rows(width) {
			if !part.has(r) {
				continue
			}
			refusedBy, err := j.decide(ctx, r)
			if err != nil {
				return err
			}
			each(r, j.result.Decision, refusedBy)
			judged++
		}
		l.progress.advance(judged)
	}
	return nil
}
