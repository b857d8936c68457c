package replay

import (
	"context"
	"math/bits"
	"runtime"
	"slices"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/store"
)

// judgeAll judges the rows in order, and calls each with every row and its result, which
// is reused. The policy is the table's, perhaps with other limits and windows.
func (t *requestTable) judgeAll(ctx context.Context, p *policy.Policy, each func(row, *result)) error {
	j, width := newJudge(t, p), t.rows.width
	for _, words := range t.rows.pages {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		j.prefetch(words)
		for rest := words; len(rest) > 0; rest = rest[width:] {
			r := row(rest[:width])
			j.decide(r)
			each(r, &j.result)
		}
		t.progress.advance(len(words) / width)
	}
	return nil
}

// A judge turns each row into a call for [decision.Decide]. It belongs to one goroutine
// and its keys are numbered, so it needs none of a store's hashing and locks.
type judge struct {
	table   *requestTable
	policy  *policy.Policy
	plan    decision.Plan
	columns []judgedColumn
	logOf   []ruleLog // by rule of the plan

	// claims are those of the latest request, and planned those that the calls are for.
	claims, planned []claim
	// The charge follows an admission, for the rules that charge afterwards.
	admission, charge call
	result            result
}

// A judgedColumn is a column with its logs.
type judgedColumn struct {
	*keyColumn
	// bans is nil unless the column's rule has a ban.
	logs, bans *logSet
	// next is at a sparse column's next row.
	next cursor
	// latestKey and latest are from the latest request that the column's rules applied to.
	latestKey keyID
	latest    claim
}

// A claim is what a request asks of a column's rules, apart from its key.
type claim struct {
	column, cost uint32
	limit        packedLimit
}

// A call has the log of each of its checks.
type call struct {
	store.Call
	logs []ruleLog
}

func newJudge(t *requestTable, p *policy.Policy) *judge {
	var rules []decision.Rule
	for _, rule := range p.LimiterRules() {
		rules = append(rules, decision.Rule(rule))
	}
	j := &judge{table: t, policy: p, plan: decision.NewPlan(rules, 0)}
	j.result.admission = &j.admission.Call
	j.logOf = make([]ruleLog, len(j.plan.Rules))
	for i := range t.columns {
		column := &t.columns[i]
		judged := judgedColumn{keyColumn: column, logs: newLogSet(&column.keys), next: column.rows.cursor()}
		for _, rule := range column.rules {
			j.logOf[rule] = judged.logs.forRule(j.plan.Rules[rule].Window)
			ban := j.plan.BanCheck(rule)
			if ban != nil {
				judged.bans = newLogSet(&column.keys)
				j.logOf[ban.Rule] = judged.bans.forRule(j.plan.Rules[ban.Rule].Window)
			}
		}
		j.columns = append(j.columns, judged)
	}
	return j
}

// decide judges a row, which must be no earlier than the last, and records it if it is
// admitted and counted.
func (j *judge) decide(r row) {
	t := j.table
	now, counted := r.micros(), t.rows.isCounted(r)
	j.claims = j.claims[:0]
	for _, column := range t.dense {
		j.addClaim(column, r, now, counted)
	}
	for i, word := range r[t.sparseWord:t.sparseEnd] {
		for ; word != 0; word &= word - 1 {
			column := i*wordBits + bits.TrailingZeros32(word)
			next := &j.columns[column].next
			j.addClaim(column, next.row(), now, counted)
			next.advance()
		}
	}
	// Most rows need the checks of the row before. Planning anew for each makes 16 rules
	// take 20% longer.
	if !slices.Equal(j.claims, j.planned) {
		j.planCalls()
	}
	decision.Decide(&j.admission.Call, j.admission.logs, now)
	j.readVerdicts(counted)
	if j.result.allowed && len(j.charge.Checks) > 0 {
		decision.Decide(&j.charge.Call, j.charge.logs, now)
	}
}

// addClaim takes the request's claim from one of a column's rows, and makes its logs current.
func (j *judge) addClaim(column int, r row, now int64, counted bool) {
	c := &j.columns[column]
	key := c.key(r)
	if key == noKey {
		return
	}
	c.logs.begin(key, now, counted)
	if c.bans != nil {
		c.bans.begin(key, now, true) // any refusal starts a ban, counted or not
	}
	claimed := claim{uint32(column), c.cost(r), c.limit(r)}
	c.latestKey, c.latest = key, claimed
	j.claims = append(j.claims, claimed)
}

// planCalls sets the checks of both calls, and their logs, from the claims.
func (j *judge) planCalls() {
	j.planned = append(j.planned[:0], j.claims...)
	j.admission.Checks, j.charge.Checks = j.admission.Checks[:0], j.charge.Checks[:0]
	for _, claimed := range j.claims {
		for _, rule := range j.columns[claimed.column].rules {
			j.planRule(rule, claimed)
		}
	}
	for _, c := range []*call{&j.admission, &j.charge} {
		c.logs = c.logs[:0]
		for i := range c.Checks {
			c.logs = append(c.logs, j.logOf[c.Checks[i].Rule])
		}
	}
}

func (j *judge) planRule(index int, claimed claim) {
	rule := &j.policy.Rules[index]
	limit, cost := claimed.limit.or(rule.Limit), int(min(claimed.cost, policy.MaxCost))
	// The current logs stand for the key, so any text will do.
	asked := policy.Claim{Key: "current", Units: cost, Limit: &limit}
	// With a counter each request is a reservation, which needs room even at no cost.
	needsOnlyRoom := rule.ChargeAfter || cost == 0 && j.table.rows.uncountedWord != 0
	if needsOnlyRoom {
		asked.Units = 1
	}
	check := rule.Check(asked)
	if check.Skip {
		return
	}
	c := store.Check{Log: store.Log{Rule: index}, Cost: int64(check.Cost), Limit: int64(limit), Shadow: check.Shadow}
	if needsOnlyRoom {
		c.Cost = 0
	}
	j.admission.Checks = j.plan.AppendAdmission(j.admission.Checks, c)
	if rule.ChargeAfter && cost > 0 {
		c.Cost = int64(cost)
		j.charge.Checks = j.plan.AppendCharge(j.charge.Checks, c)
	}
}

// prefetch reads the logs of a page's rows at once, so that their cache misses overlap.
// Without it, requests from a million keys take 40% longer.
func (j *judge) prefetch(rows page) {
	var sum uint64
	width := j.table.rows.width
	for _, column := range j.table.dense {
		c := &j.columns[column]
		heads := c.logs.heads
		for word := c.keyWord; word < len(rows); word += width {
			sum += heads[rows[word]].Touch()
		}
	}
	runtime.KeepAlive(sum)
}
