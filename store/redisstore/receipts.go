package redisstore

import (
	"encoding/binary"
	"slices"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A split request with an id writes a receipt in each slot, in the step that charges that
// slot. A duplicate then charges only the slots that have none. A receipt is a hold while
// its entries are, and they can be released only while it is. So a duplicate may count on
// a receipt that is confirmed, and may claim one that its request seems to have left.
//
// In a moving slot each log takes a step of its own. Two rules then hold wherever a request
// stops: its entries are never without their receipt, and a receipt that may lack some of
// them says so.

// A receipt is what a step found of its id.
type receipt struct {
	// ticket is 0 unless the receipt is reserved or held.
	ticket store.Ticket
	// stage and heldFor, its age in microseconds, are 0 unless the receipt is a hold.
	stage   stage
	heldFor int64
}

func (r receipt) isHeld() bool { return r.stage > 0 }

// A stage says what a held receipt promises. It is stored as the units of the hold.
type stage int64

const (
	// A whole receipt has all its entries.
	whole stage = 1 + iota
	// A loose receipt may lack some, because its owner is writing or releasing them one by one.
	loose
	// A claimed receipt may lack some too, but can no longer be released.
	claimed
	// A voided receipt is that of a reservation whose entries are being refunded one by one.
	voided
)

func (p *part) hasReceipt() bool { return p.logs[0].Mode == store.Once }

func (p *part) hasOnlyShadows() bool {
	return !slices.ContainsFunc(p.logs[1:], func(log remote.Log) bool { return !log.Shadow })
}

// orderForID puts the home slot first, and the slots with only shadows last. The others
// keep the order in which all requests wait for holds.
func (sp *split) orderForID(home *remote.Log) {
	rank := func(p *part) int {
		if p.logs[0].Digest == home.Digest {
			return -1
		}
		return int(boolByte(p.hasOnlyShadows()))
	}
	slices.SortStableFunc(sp.parts, func(a, b *part) int { return rank(a) - rank(b) })
}

// holdOnce is holdAll for a request with an id. A new request takes one round trip, and so
// does a repeat of one that was completed.
func (sp *split) holdOnce(op remote.Op) error {
	err := sp.holdAtOnce(op)
	if err != nil || sp.refused || sp.firstUnheld() < 0 {
		return err
	}
	home := sp.parts[0]
	isUnfinished := func(p *part) bool {
		return !p.repeated || p.slotIsMoving || p.receipt != receipt{ticket: home.receipt.ticket}
	}
	if !slices.ContainsFunc(sp.parts, isUnfinished) {
		sp.repeated, sp.ticket = true, home.receipt.ticket
		return nil
	}
	if sp.sawFullLog {
		sp.peeksLeft.Store(peeksAfterObstacle)
	}
	if err := sp.release(sp.parts); err != nil {
		return err
	}
	// A duplicate may have seen the old ticket, and must not take the new holds for those.
	sp.ticket = sp.layout.newTicket(&home.logs[0])
	return (&walk{split: sp, op: op, holding: true}).takeAll()
}

// settle takes no holds, because a settle is never refused and an estimate cannot be put
// back. Its ticket stands for its logs, which tells a retry from a settle of other rules.
func (sp *split) settle() error {
	sp.ticket = 0
	for _, p := range sp.parts {
		for _, log := range p.logs {
			sp.ticket += store.Ticket(binary.BigEndian.Uint64(log.Digest[8:]))
		}
	}
	sp.ticket |= 1
	return (&walk{split: sp, op: remote.Reserve}).takeAll()
}

// refundFromHome refunds the home slot before the others. A duplicate that found its receipt
// only at home would take the request for unfinished, and charge the other slots again.
func (sp *split) refundFromHome() error {
	homeErr := sp.runParts(remote.Refund, sp.parts[:1])
	othersErr := sp.runParts(remote.Refund, sp.parts[1:])
	return worseError(homeErr, othersErr)
}

// runApart takes a step in each log of a part that has a receipt, in a slot that is moving.
func (sp *split) runApart(op remote.Op, p *part, logs []remote.Log) error {
	own, others := &part{logs: logs[:1]}, divideByLog(logs[1:])
	if judges(op) {
		return sp.peekApart(p, own, others)
	}
	if op == release && !p.apart {
		err := sp.runApart(loosen, p, logs)
		if err != nil || p.lostReceipt {
			return err
		}
		p.apart = true
	}
	if op == remote.Refund && !p.apart {
		if err := sp.runParts(void, []*part{own}); err != nil {
			return err
		}
		p.apart = true
	}
	// The receipt usually goes first, so that a failure cannot leave it without its entries.
	// One that does not vouch for them goes last, so that a retry can still find them. And a
	// retry finds them by their tickets, so they need those before the receipt is loose.
	first, second := []*part{own}, others
	if p.apart || op == loosen {
		first, second = second, first
	}
	for _, other := range others {
		other.apart = p.apart
	}
	err := sp.runParts(op, first)
	if err == nil && !own.lostReceipt {
		err = sp.runParts(op, second)
	}
	p.lostReceipt = own.lostReceipt
	return err
}

// peekApart looks for a part's receipt before and after it reads the logs. A duplicate may
// be releasing its entries or writing them, and they must not be taken for another request's.
func (sp *split) peekApart(p, own *part, others []*part) error {
	peek := sp.withTicket(0)
	err := peek.runParts(remote.Peek, []*part{own})
	if err == nil {
		err = peek.runParts(remote.Peek, others)
	}
	if err == nil && !own.repeated {
		err = peek.runParts(remote.Peek, []*part{own})
	}
	p.outcome = own.outcome
	if !p.repeated {
		sp.refused = sp.refused || peek.refused
		sp.sawFullLog = sp.sawFullLog || peek.sawFullLog
	}
	return err
}
