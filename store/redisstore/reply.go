package redisstore

import (
	"encoding/binary"
	"math"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A reply is the unread part of the script's reply, which is a string of doubles. It
// becomes nil if a read goes past its end.
type reply []byte

// next returns -1 for a number that is negative, too large or missing.
func (r *reply) next() int64 {
	if len(*r) < 8 {
		*r = nil
		return -1
	}
	number := math.Float64frombits(binary.LittleEndian.Uint64(*r))
	*r = (*r)[8:]
	if number >= 0 && number < math.MaxInt64 {
		return int64(number)
	}
	return -1
}

func (r *reply) nextWait() int64 {
	wait := r.next()
	if wait <= 0 {
		return store.Never
	}
	return wait
}

// readAnswers reads the answer to each of the step's checks, and returns false if the
// reply is cut short. The answer for a damaged log is one negative number. Otherwise it
// depends on the operation:
//
//	Spend, Reserve, Peek  see [step.readVerdict]
//	List                  the number of entries, and the units and time left of each
//	Refund                1 if it took back an entry that was in the window, or else 0
//	release               1 if the log has entries but not the hold, or else 0
//	any other             0
//
// For a receipt, the operations on holds answer 1 to set [outcome.lostReceipt].
func (s *step) readAnswers(r *reply) bool {
	s.outcome = outcome{}
	for i := range s.logs {
		log := &s.logs[i]
		first := r.next()
		switch {
		case first < 0:
			s.damaged = true
		case judges(s.op):
			s.readVerdict(log, first, r)
		case s.op == remote.List:
			for range min(first, store.MaxEntries) {
				s.entries = append(s.entries, store.Entry{Units: r.next(), Left: r.next()})
			}
		case s.op == remote.Refund:
			log.Refunded = first == 1
		case log.Mode == store.Once:
			s.lostReceipt = first == 1
		case first == 1 && !log.Shadow && !s.apart: // a shadow rule that was full took no hold
			s.missingHoldRetain = max(s.missingHoldRetain, log.Retain)
		}
	}
	return *r != nil
}

// readVerdict reads the answer to a check that begins with a number. lua/modes.lua
// describes those of an id and a ban.
func (s *step) readVerdict(log *remote.Log, first int64, r *reply) {
	if s.apart && log.Mode < store.Once { // the answer begins with whether the log has the ticket
		if first == 1 {
			s.repeated, log.Wait = true, 0
			return
		}
		first = r.next()
	}
	log.Verdict, log.OnlyHoldsRefuse = store.Verdict{}, false
	switch log.Mode {
	case store.Replace:
	case store.Once:
		s.repeated = first == 0
		if s.repeated {
			s.receipt = receipt{ticket: store.Ticket(r.next())<<32 | store.Ticket(r.next()), stage: stage(r.next()), heldFor: r.next()}
		}
	case store.Ban:
		s.readBan(log, first, r)
	default:
		s.readRoom(log, first, r)
	}
	if s.repeated {
		log.Wait = 0
	}
	if log.Refuses() {
		s.onlyHoldsRefuse = log.OnlyHoldsRefuse && (s.onlyHoldsRefuse || !s.refused)
		s.refused = true
	}
}

// readRoom reads what follows a log's room before the step. If the cost must fit and does
// not, that is the wait and whether only holds cause it. Then comes the time until the log
// has more room, if the step asked for it.
func (s *step) readRoom(log *remote.Log, room int64, r *reply) {
	log.Room = room
	if room < log.Cost && log.Mode != store.RecordOnly {
		log.Wait = r.nextWait()
		log.OnlyHoldsRefuse = r.next() == 1
	}
	if s.wantNextFree {
		log.NextFree = r.nextWait()
	}
}

func (s *step) readBan(log *remote.Log, state int64, r *reply) {
	const free, earned = 1, 2
	var left int64
	if state != free {
		left = r.next()
	}
	if left <= 0 {
		log.Room = store.AnyRoom
		return
	}
	log.Wait, log.NextFree = left, left
	s.startedBan = s.startedBan || state == earned
}

// finishVerdicts brings verdicts up to date once the whole request is done. The script
// gives the room before the request, and NextFree as if it were admitted, because a step
// cannot know what the request's other steps will find.
func finishVerdicts(logs []remote.Log, recorded bool) {
	for i := range logs {
		log := &logs[i]
		switch {
		case !decision.HasLimit(log.Mode):
		case recorded && log.Wait == 0 && decision.AddsEntry(log.Check):
			log.Room = max(log.Room-log.Cost, 0)
		case log.Room == log.Limit && log.Limit > 0: // the log is still empty
			log.NextFree = 0
		}
	}
}

// finishID gives a call's id its verdict, and takes the waits from a repeat.
func finishID(call *store.Call) {
	for i := range call.Checks {
		c := &call.Checks[i]
		if c.Mode == store.Once {
			c.Verdict = store.Verdict{Room: store.AnyRoom}
		} else if call.Repeated {
			c.Wait = 0
		}
	}
}
