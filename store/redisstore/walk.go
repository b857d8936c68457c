package redisstore

import (
	"time"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A walk takes the parts of a request with an id one at a time, from its home slot on.
type walk struct {
	*split
	op remote.Op
	// holding is set while the walk takes holds. It takes none once its home receipt is
	// confirmed, since it then completes a request that may have been admitted.
	holding bool
	began   time.Time
	// completes is set once the walk has done work that was missing.
	completes bool
}

func (w *walk) isSettle() bool { return w.replaces != 0 }

func (w *walk) takeAll() (err error) {
	w.began = time.Now()
	for _, p := range w.parts {
		isMereRepeat := w.repeated && !w.completes
		switch {
		case isMereRepeat && w.isSettle() && w.parts[0].receipt.ticket != w.ticket:
			return nil
		case isMereRepeat && !w.isSettle() && p.hasOnlyShadows(): // the original may not have had these
			err = w.runParts(remote.Peek, []*part{p})
			p.repeated = true
		default:
			err = w.take(p)
		}
		if err != nil || w.refused {
			return err
		}
	}
	return nil
}

// take charges a part, unless a receipt says that it has been.
func (w *walk) take(p *part) error {
	isHome := p == w.parts[0]
	for attempt := 0; ; attempt++ {
		err := w.try(p)
		if err != nil || !p.repeated {
			w.completes = true
			return err
		}
		found := p.receipt
		switch {
		case w.waitsFor(found):
			err = w.deadline.pause(attempt)
		case found.stage == voided:
			err = w.refundFor(found, p.logs)
		case !isHome && w.op == remote.Reserve && found.ticket != w.ticket:
			err = w.evict(p, found)
		case found.isHeld():
			err = w.adopt(p, found)
		case isHome:
			w.repeated, w.holding = true, false
			if w.op == remote.Reserve && !w.isSettle() {
				w.ticket = found.ticket
			}
			return nil
		default:
			return nil
		}
		if err != nil || w.refused {
			return err
		}
	}
}

// waitsFor reports whether a receipt is a hold that its own request may soon end. Its age
// counts, so that retries which each give up early still get past it.
func (w *walk) waitsFor(r receipt) bool {
	return r.isHeld() && r.heldFor < w.patience().Microseconds() && time.Since(w.began) < w.patience()
}

func (w *walk) patience() time.Duration { return w.timeout / 4 }

// try charges a part, or finds its receipt.
func (w *walk) try(p *part) error {
	s := w.newStep(w.op, p)
	s.hold = w.holding
	err := w.runOne(p, s)
	if err != nil || !p.slotIsMoving {
		return err
	}

	written := receipt{ticket: w.ticket, stage: claimed}
	if w.holding {
		written.stage = loose
	}
	err = w.holdReceipt(p, written)
	p.held = p.held && w.holding
	p.apart = p.held
	switch {
	case err != nil:
		return err
	case p.receipt.isHeld():
		return nil
	case p.repeated: // the logs have yet to give their verdicts
		return w.withTicket(0).runParts(remote.Peek, divideByLog(p.logs[1:]))
	case w.holding:
		return w.recordApart(p, w.ticket, true)
	}
	return w.adopt(p, written)
}

// holdReceipt writes a part's receipt alone, unless there is one.
func (w *walk) holdReceipt(p *part, r receipt) error {
	alone := p.logs[0]
	alone.Check = &store.Check{Cost: int64(r.stage), Limit: int64(r.stage), Mode: store.Once}
	return w.runOne(p, &step{op: w.op, hold: true, ticket: r.ticket, logs: []remote.Log{alone}})
}

// recordApart charges each log of a part that lacks the ticket. The entries are reserved, so
// that they keep it.
func (w *walk) recordApart(p *part, ticket store.Ticket, hold bool) error {
	for _, single := range divideByLog(p.logs[1:]) {
		s := w.newStep(remote.Reserve, single)
		s.ticket, s.hold, s.apart = ticket, hold, true
		err := w.runOne(single, s)
		if err != nil || w.refused {
			p.awaitHold = single.awaitHold
			return err
		}
	}
	return nil
}

// adopt brings a held receipt one stage nearer to being confirmed, unless it has gone. It
// charges nothing before the receipt is claimed, because the owner could release the receipt
// and leave those entries behind.
func (w *walk) adopt(p *part, found receipt) error {
	w.completes = true
	owner, adopted := w.withTicket(found.ticket), &part{logs: p.logs}
	if found.stage != claimed {
		return owner.runParts(claim, []*part{adopted})
	}
	p.clearWaits() // they may be due to the request's own entries
	err := w.recordApart(p, found.ticket, false)
	if err != nil || w.refused {
		p.repeated = false // the slot has not been charged in full, so its refusal stands
		return err
	}
	err = owner.runParts(confirm, []*part{adopted})
	if err != nil || !adopted.lostReceipt {
		return err
	}
	// It may have expired or been refunded meanwhile, and the new entries need it back.
	err = w.holdReceipt(adopted, found)
	if err != nil || adopted.receipt.stage != voided {
		return err
	}
	return w.refundFor(found, p.logs) // the refund may have passed their logs already
}

// evict makes way for the walk's ticket in a slot that has a receipt with another. A
// confirmed one is left from an earlier use of the id, so its entries stay. A held one is that
// of a duplicate which never had the home slot, so its entries go too.
func (w *walk) evict(p *part, found receipt) error {
	logs := p.logs[:1]
	if found.isHeld() {
		// That duplicate could still be admitted if the walk gave the home slot up. Home is
		// confirmed first, since a confirmed receipt without it passes for an earlier use's.
		for _, earlier := range heldParts(w.parts) {
			if err := w.runParts(confirm, []*part{earlier}); err != nil {
				return err
			}
			earlier.held = false
		}
		logs, w.holding = p.logs, false
	}
	return w.refundFor(found, logs)
}

// refundFor refunds a receipt's ticket in some logs of a slot, and in the receipt's own last.
func (w *walk) refundFor(found receipt, logs []remote.Log) error {
	return w.withTicket(found.ticket).runParts(remote.Refund, []*part{{logs: logs, apart: true}})
}
