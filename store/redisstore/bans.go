package redisstore

import (
	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// startBans starts the bans that a split request's refusal has earned. No slot could, since
// only now is it known that no rule in another can never fit. A ban that cannot be started
// is passed over, so that the refusal stays one.
func (sp *split) startBans(call *store.Call) {
	logs := map[*store.Check]remote.Log{}
	var steps []*step
	var due []*store.Check
	for i := range call.Checks {
		if !decision.BanIsDue(call.Checks, i) {
			continue
		}
		if len(logs) == 0 {
			for _, log := range sp.logs {
				logs[log.Check] = log
			}
		}
		if logs[&call.Checks[i-1]].OnlyHoldsRefuse {
			continue
		}
		ban := logs[&call.Checks[i]]
		due = append(due, ban.Check)
		ban.Check = new(*ban.Check) // a step that fails may still be answered later
		steps = append(steps, &step{op: remote.Spend, startsBans: true, apart: true, logs: []remote.Log{ban}})
	}
	for i, err := range sp.runAll(&sp.deadline, steps) {
		if err == nil {
			due[i].Verdict = steps[i].logs[0].Verdict
		}
	}
}
