package redisstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// peeksAfterObstacle is how many admissions in a row split requests need before they stop
// peeking first. The count restarts when one is refused, fails or has to wait. A flood of
// refusals, or a shard that is down, therefore takes few holds.
const peeksAfterObstacle = 8

// spend admits the request if it gets a hold in every log. A hold is an entry that counts
// at once, and stays pending until the request confirms or releases it.
func (sp *split) spend(op remote.Op) (err error) {
	sp.ticket = cmp.Or(sp.ticket, remote.NewTicket())
	switch {
	case !sp.parts[0].hasReceipt():
		err = sp.holdAll(op)
	case sp.replaces == 0:
		err = sp.holdOnce(op)
	default:
		return sp.settle()
	}
	if err == nil && !sp.refused {
		left := sp.peeksLeft.Load()
		if left > 0 {
			sp.peeksLeft.CompareAndSwap(left, left-1)
		}
		return nil
	}

	sp.peeksLeft.Store(peeksAfterObstacle)
	if err == nil {
		err = sp.release(sp.parts)
	}
	if err != nil {
		sp.releaseLater() // a hold that cannot be released stays charged
	}
	return err
}

// holdAll takes a hold in every part, unless it fails or sets sp.refused. It first asks
// all the parts at once, which is usually enough.
func (sp *split) holdAll(op remote.Op) error {
	err := sp.holdAtOnce(op)
	next := sp.firstUnheld()
	if err != nil || sp.refused || next < 0 {
		return err
	}
	sp.peeksLeft.Store(peeksAfterObstacle)
	return sp.holdInOrder(op, next)
}

// holdAtOnce asks all the parts for holds, unless a peek shows that some would give none.
func (sp *split) holdAtOnce(op remote.Op) error {
	if sp.peeksLeft.Load() > 0 {
		err := sp.runParts(remote.Peek, sp.parts)
		mustWait := slices.ContainsFunc(sp.parts, func(p *part) bool { return p.onlyHoldsRefuse })
		if err != nil || sp.refused || mustWait {
			return err
		}
	}
	return sp.runParts(op, sp.parts)
}

// firstUnheld returns the index of the first part without holds, or -1.
func (sp *split) firstUnheld() int {
	return slices.IndexFunc(sp.parts, func(p *part) bool { return !p.held })
}

// holdInOrder releases the parts from index next on, and then takes them one at a time.
// A request thus waits for a log only while it has holds in earlier ones, so requests
// never wait for each other in a circle.
func (sp *split) holdInOrder(op remote.Op, next int) error {
	if err := sp.release(sp.parts[next:]); err != nil {
		return err
	}
	for next < len(sp.parts) {
		p := sp.parts[next]
		err := sp.runOne(p, sp.newStep(op, p))
		switch {
		case err != nil || sp.refused:
			return err
		case p.slotIsMoving:
			sp.parts = slices.Replace(sp.parts, next, next+1, divideByLog(p.logs)...)
		default:
			next++
		}
	}
	return nil
}

// runOne takes a step that spends in a part. It waits for other requests' holds, so any
// refusal is the request's, even one by holds that stayed pending too long.
func (sp *split) runOne(p *part, s *step) error {
	stepErr := sp.runPastHolds(&sp.deadline, s)
	if err := sp.takeOutcome(p, s, stepErr); err != nil {
		return err
	}
	sp.refused = sp.refused || p.refused
	return p.notRecorded
}

// logsWithHolds leaves out the logs that are only checked.
func (p *part) logsWithHolds() []remote.Log {
	isOnlyChecked := func(log remote.Log) bool { return !decision.AddsEntry(log.Check) }
	if !slices.ContainsFunc(p.logs, isOnlyChecked) {
		return p.logs
	}
	return slices.DeleteFunc(slices.Clone(p.logs), isOnlyChecked)
}

// hasHolds reports whether the part has holds to end.
func (p *part) hasHolds() bool {
	// A flush may still be answering the part's logs, so this copies none of them.
	for i := 0; p.held && i < len(p.logs); i++ {
		if decision.AddsEntry(p.logs[i].Check) {
			return true
		}
	}
	return false
}

// heldParts returns the parts that have holds to end.
func heldParts(parts []*part) []*part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return !p.hasHolds() })
}

// release takes back the holds of some parts.
func (sp *split) release(parts []*part) error {
	if err := sp.runParts(release, heldParts(parts)); err != nil {
		return err
	}
	for _, p := range parts {
		p.held, p.apart = false, false
	}
	return nil
}

// releaseLater releases the holds in the background. A release must not overtake a hold
// that is still on its way, so each such part waits by itself.
func (sp *split) releaseLater() {
	var arrived []*part
	for _, p := range heldParts(sp.parts) {
		if p.awaitHold == nil {
			arrived = append(arrived, p)
			continue
		}
		sp.goUnlessClosing(func() {
			p.awaitHold()
			sp.endHolds(release, p)
		})
	}
	if arrived != nil {
		sp.goUnlessClosing(func() { sp.endHolds(release, arrived...) })
	}
}

// endHolds takes a step in each part of a request that has returned, with a timeout of its own.
func (sp *split) endHolds(op remote.Op, parts ...*part) {
	later := &split{backend: sp.backend, parts: parts, ticket: sp.ticket}
	later.deadline = deadline{ctx: context.Background(), at: time.Now().Add(sp.timeout)}
	later.deadline.enforce()
	defer later.deadline.stop()
	_ = later.runParts(op, parts) // nobody is left to tell
}
