package replay

import (
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/store"
)

// A result sums up the verdicts on one request.
type result struct {
	allowed, counted, banned bool
	// refusals has one for each rule that refused the request, or as a shadow would have.
	refusals []refusal
	// admission has the verdicts.
	admission *store.Call
}

// A refusal is one rule's part in a result.
type refusal struct {
	rule int
	key  keyID
	claim
	shadow bool
	// banned is set from the refusal that starts a ban until that ban ends.
	banned, startsBan bool
}

// readVerdicts sets j.result from the admission that has just been decided.
func (j *judge) readVerdicts(counted bool) {
	res := &j.result
	res.allowed, res.counted, res.banned, res.refusals = true, counted, false, res.refusals[:0]
	for checks := j.admission.Checks; len(checks) > 0; {
		own := &checks[0]
		verdict, banned, rest := decision.Outcome(checks)
		checks = rest
		if verdict.Wait == 0 {
			continue
		}
		column := &j.columns[j.table.columnOf[own.Rule]]
		res.refusals = append(res.refusals, refusal{own.Rule, column.latestKey, column.latest, own.Shadow, banned, banned && column.bans.recorded})
		res.allowed = res.allowed && own.Shadow
		res.banned = res.banned || banned
	}
}

// wouldBeRefused reports whether the request is allowed, but a shadow rule would refuse it.
func (res *result) wouldBeRefused() bool { return res.allowed && len(res.refusals) > 0 }

// decision returns the result as the server would give it.
func (res *result) decision() (d rollcap.Decision, refusedBy, wouldRefuse reply.RuleSet) {
	room, wait := decision.Combine(res.admission.Checks)
	d = rollcap.Decision{Allowed: res.allowed, Remaining: int(room), RetryAfter: rollcap.Never, Marks: rollcap.Marks{Banned: res.banned}}
	if wait != store.Never {
		d.RetryAfter = time.Duration(wait) * time.Microsecond
	}
	for _, r := range res.refusals {
		if r.shadow {
			wouldRefuse.Add(r.rule)
		} else {
			refusedBy.Add(r.rule)
		}
	}
	return d, refusedBy, wouldRefuse
}
