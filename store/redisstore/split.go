package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A split is a request whose logs no one script call can reach. It takes a step in each
// of its parts.
type split struct {
	*backend
	deadline deadline
	// logs are those of all the parts.
	logs             []remote.Log
	parts            []*part
	ticket, replaces store.Ticket
	wantNextFree     bool
	// refused is set once a log has given a final refusal.
	refused bool
	// sawFullLog is set once a log has had no room, even if only because of holds.
	sawFullLog bool
	// repeated is set once the receipt in the home slot has proved to be a duplicate's.
	repeated bool
}

// A part is the logs of a split that lie in one slot.
type part struct {
	logs []remote.Log
	// outcome is that of the part's last step.
	outcome
	// held is set while the part may have holds.
	held bool
	// awaitHold is set if those may still be on their way. It returns once they are not.
	awaitHold func()
	// slotIsMoving is set if the logs must be taken one by one.
	slotIsMoving bool
	// apart is set if its receipt does not vouch for its entries, as when it is loose.
	apart bool
}

func (p *part) clearWaits() {
	for i := range p.logs {
		p.logs[i].Wait = 0
	}
}

// doSplit performs a request slot by slot, on the logs that were placed for it. d must be
// enforced.
func (b *backend) doSplit(d deadline, request *remote.Request, placed []remote.Log) (err error) {
	logs := slices.Clone(placed) // the copies share their checks, and so the verdicts
	slices.SortFunc(logs, b.layout.compare)
	call := request.Call
	sp := &split{
		backend: b, deadline: d, logs: logs, parts: b.divideBySlot(logs),
		ticket: call.Ticket, replaces: call.Replaces, wantNextFree: call.WantNextFree,
	}
	if sp.parts[0].hasReceipt() {
		sp.orderForID(&placed[0])
	}
	switch {
	case spends(request.Op):
		err = sp.spend(request.Op)
	case request.Op == remote.Refund && sp.parts[0].hasReceipt():
		err = sp.refundFromHome()
	default:
		err = sp.runParts(request.Op, sp.parts)
	}
	if isOutage(err) && sp.sawFullLog {
		// The outage is not wrapped, because a policy that fails open would admit on it.
		outage := b.timeoutError(context.Background(), err)
		return fmt.Errorf("rollcap: a rule refuses the request, but the call could not be completed: %s", outage.Error())
	}
	if err != nil {
		return err
	}
	reportRefunds(request, logs)
	if judges(request.Op) {
		sp.finish(request)
	}
	return nil
}

// finish completes a request that has been judged, and holds nothing unless it is admitted.
func (sp *split) finish(request *remote.Request) {
	call := request.Call
	for _, p := range sp.parts {
		if p.repeated {
			p.clearWaits() // a slot that has been charged refuses nothing
		}
	}
	admitted := decision.Admitted(call)
	call.Repeated = admitted && (sp.repeated || request.Op == remote.Peek && sp.parts[0].repeated)
	if request.Op == remote.Reserve {
		call.Ticket = sp.ticket
	}
	for _, p := range sp.parts {
		finishVerdicts(p.logs, spends(request.Op) && admitted && !p.repeated)
	}
	switch {
	case request.Op == remote.Peek:
	case admitted:
		sp.confirmLater()
	default:
		sp.startBans(&sp.deadline, call, sp.logs)
	}
}

// divideBySlot takes logs that are sorted by [layout.compare].
func (b *backend) divideBySlot(logs []remote.Log) (parts []*part) {
	from := 0
	for to := 1; to <= len(logs); to++ {
		if to == len(logs) || b.layout.slot(logs[to].Digest) != b.layout.slot(logs[from].Digest) {
			parts = append(parts, &part{logs: logs[from:to]})
			from = to
		}
	}
	return parts
}

// divideByLog returns a part for each log.
func divideByLog(logs []remote.Log) []*part {
	parts := make([]*part, len(logs))
	for i := range parts {
		parts[i] = &part{logs: logs[i : i+1]}
	}
	return parts
}

// runParts takes a step in each part, in parallel. A part whose slot is moving goes log
// by log. It then peeks in place of taking holds, so that no part is left half held.
func (sp *split) runParts(op remote.Op, parts []*part) (worst error) {
	steps := make([]*step, len(parts))
	for i, p := range parts {
		steps[i] = sp.newStep(op, p)
	}
	errs := sp.runAll(&sp.deadline, steps)
	var singleLogs []*part
	for i, p := range parts {
		err := sp.takeOutcome(p, steps[i], errs[i])
		worst = worseError(worst, err)
		if p.slotIsMoving && p.hasReceipt() {
			worst = worseError(worst, sp.runApart(op, p, steps[i].logs))
		} else if p.slotIsMoving {
			singleLogs = append(singleLogs, divideByLog(steps[i].logs)...)
		}
	}
	if singleLogs == nil {
		return worst
	}
	if spends(op) {
		op = remote.Peek
	}
	err := sp.runParts(op, singleLogs)
	return worseError(worst, err)
}

// newStep returns a step that takes holds if it spends. If the step fails, a flush may
// still have it, and write to the part's checks later.
func (sp *split) newStep(op remote.Op, p *part) *step {
	s := &step{op: op, hold: spends(op), ticket: sp.ticket, replaces: sp.replaces, wantNextFree: sp.wantNextFree, logs: p.logs}
	if op == confirm || op == release || op == claim {
		s.logs, s.apart = p.logsWithHolds(), p.apart && op == release
	}
	return s
}

// withTicket returns a split that takes steps for another ticket, by the same deadline.
func (sp *split) withTicket(ticket store.Ticket) *split {
	return &split{backend: sp.backend, deadline: sp.deadline, ticket: ticket, wantNextFree: sp.wantNextFree}
}

// takeOutcome updates a part and the split from a step that ended with stepErr. It
// returns the error that the request must fail with, if any.
func (sp *split) takeOutcome(p *part, s *step, stepErr error) error {
	p.slotIsMoving = errors.Is(stepErr, errMustSplit)
	if p.slotIsMoving {
		p.outcome = outcome{}
		return nil
	}
	if stepErr != nil {
		if s.hold { // it may have run all the same
			p.held = true
			p.awaitHold = s.awaitFlush
		}
		return stepErr
	}

	p.outcome = s.outcome
	p.held = s.hold && !s.refused && !s.repeated && s.notRecorded == nil
	if s.refused {
		sp.sawFullLog = true
		sp.refused = sp.refused || !s.onlyHoldsRefuse
	}
	// A missing hold is no fault if the request has taken long enough for it to expire.
	if s.missingHoldRetain > 0 && sp.elapsed().Microseconds() < s.missingHoldRetain {
		return errNoHold
	}
	return nil
}

func (sp *split) elapsed() time.Duration { return sp.timeout - time.Until(sp.deadline.at) }
