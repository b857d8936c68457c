package redisstore

import (
	"slices"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// startBans starts the bans that a refusal has earned, but that its steps could not start:
// a slot cannot tell whether a rule in another can never fit, or whether a pending hold will
// stay. A ban that cannot be started is passed over, so that the refusal stays one.
func (b *backend) startBans(d *deadline, call *store.Call, logs []remote.Log) {
	// A step that fails may still be answered later, so each has a check of its own.
	copyOf := func(i int) remote.Log {
		log := logs[slices.IndexFunc(logs, func(l remote.Log) bool { return l.Check == &call.Checks[i] })]
		log.Check = new(*log.Check)
		return log
	}
	var steps []*step
	var due []*store.Check
	for i := range call.Checks {
		if !decision.BanIsDue(call.Checks, i) {
			continue
		}
		d.enforce()
		isFinal := b.refusalIsFinal(d, copyOf(i-1))
		if isFinal {
			due = append(due, &call.Checks[i])
			steps = append(steps, &step{op: remote.Spend, startsBans: true, apart: true, logs: []remote.Log{copyOf(i)}})
		}
	}
	for i, err := range b.runAll(d, steps) {
		if err == nil {
			due[i].Verdict = steps[i].logs[0].Verdict
		}
	}
}

// refusalIsFinal reports whether a log that has refused still does once the pending holds in
// its way have ended. It changes the log's check.
func (b *backend) refusalIsFinal(d *deadline, log remote.Log) bool {
	if !log.OnlyHoldsRefuse {
		return true
	}
	log.Mode = store.CheckOnly
	s := &step{op: remote.Spend, logs: []remote.Log{log}}
	err := b.runPastHolds(d, s)
	return err == nil && s.refused && !s.onlyHoldsRefuse
}
