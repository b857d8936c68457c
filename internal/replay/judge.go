package replay

import (
	"context"
	"runtime"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/store"
)

// judgeAll judges the rows in order, and calls each with every row and its result. The
// policy is the table's, perhaps with other limits and windows.
func (t *requestTable) judgeAll(ctx context.Context, p *policy.Policy, each func(row, result)) error {
	j, width := newJudge(t, p), t.width()
	for i, words := range t.pages {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		j.prefetch(words)
		for r := range t.pages[i : i+1].rows(width) {
			each(r, j.decide(r))
		}
		t.progress.advance(len(words) / width)
	}
	return nil
}

// A judge turns each row into a call for [decision.Decide]. It belongs to one goroutine
// and its keys are numbered, so it needs none of a store's hashing and locks.
type judge struct {
	table  *requestTable
	policy *policy.Policy
	sets   []*logSet // by column
	logOf  []ruleLog // by rule

	// claims has the latest row's claim in each column, and call has the checks made from
	// them. logs has the log of each check.
	claims []claim
	call   store.Call
	logs   []ruleLog
}

func newJudge(t *requestTable, p *policy.Policy) *judge {
	j := &judge{table: t, policy: p, claims: make([]claim, len(t.columns))}
	for i := range t.columns {
		j.sets = append(j.sets, newLogSet(&t.columns[i].keys))
	}
	for rule, column := range t.columnOf {
		j.logOf = append(j.logOf, j.sets[column].forRule(p.Rules[rule].Window.Microseconds()))
	}
	return j
}

// decide judges a row, which must be no earlier than the last, and records it if it is
// admitted.
func (j *judge) decide(r row) result {
	now, samePlan := r.micros(), true
	for column, set := range j.sets {
		id := r.key(column)
		set.begin(id, now)
		claimed := j.table.columns[column].claimOf(id, r)
		if claimed != j.claims[column] {
			j.claims[column] = claimed
			samePlan = false
		}
	}
	// Most rows need the checks of the row before. Planning anew for each makes 16 rules
	// take 20% longer.
	if !samePlan {
		j.plan()
	}
	decision.Decide(&j.call, j.logs, now)
	return resultOf(j.call.Checks)
}

// plan sets the call's checks, and their logs, from the claims.
func (j *judge) plan() {
	j.call.Checks, j.logs = j.call.Checks[:0], j.logs[:0]
	for i, column := range j.table.columnOf {
		rule, claimed := &j.policy.Rules[i], j.claims[column]
		check := rule.Check(policy.Claim{Key: claimed.key, Units: claimed.units, Limit: rule.OverrideOf(claimed.key)})
		if check.Skip {
			continue
		}
		limit := rule.Limit
		if check.Limit != nil {
			limit = *check.Limit
		}
		j.call.Checks = append(j.call.Checks, store.Check{Log: store.Log{Rule: i}, Cost: int64(check.Cost), Limit: int64(limit), Shadow: rule.Shadow})
		j.logs = append(j.logs, j.logOf[i])
	}
}

// prefetch reads the logs of a page's rows at once, so that their cache misses overlap.
// Without it, requests from a million keys take 40% longer.
func (j *judge) prefetch(rows page) {
	var sum int64
	width := j.table.width()
	for column, set := range j.sets {
		for word := wordFirstKey + column; word < len(rows); word += width {
			sum += set.heads[rows[word]].Oldest()
		}
	}
	runtime.KeepAlive(sum)
}

// A result sums up the verdicts on one request.
type result struct {
	// room and wait are the least and the longest among the enforced rules.
	room, wait             int64
	refusedBy, wouldRefuse reply.RuleSet
}

func resultOf(checks []store.Check) result {
	var res result
	res.room, res.wait = decision.Combine(checks)
	for i := range checks {
		c := &checks[i]
		if c.Refuses() {
			res.refusedBy.Add(c.Rule)
		} else if c.Wait != 0 {
			res.wouldRefuse.Add(c.Rule)
		}
	}
	return res
}

func (res result) decision() rollcap.Decision {
	d := rollcap.Decision{Allowed: res.refusedBy.Empty(), Remaining: int(res.room), RetryAfter: rollcap.Never}
	if res.wait != store.Never {
		d.RetryAfter = time.Duration(res.wait) * time.Microsecond
	}
	return d
}
