package redisstore

import (
	"encoding/binary"
	"slices"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// The hidden logs lie in the slots of the logs that they speak for, so that one script call
// can change both. Where they lie is part of the stored format.

// place returns the logs that a request must reach. Bans lie beside their rule's log. An id
// becomes a receipt in each slot of the other logs, and those come first, beginning with
// the one in its home slot.
func (l layout) place(request *remote.Request) []remote.Log {
	logs, id := request.Logs, -1
	for i := range logs {
		log := &logs[i]
		if log.IsID || log.Mode == store.Once {
			id = i
		} else if log.BansOf != nil && len(l) > 1 {
			log.Digest = l.moveTo(log.Digest, l.slot(log.BansOf.Sum(log.Key)))
		}
	}
	if id < 0 {
		return logs
	}

	slots := append(make([]int, 0, 4), l.homeSlot(request, id))
	for i := range logs {
		if slot := l.slot(logs[i].Digest); i != id && !slices.Contains(slots, slot) {
			slots = append(slots, slot)
		}
	}
	placed := make([]remote.Log, len(slots), len(slots)+len(logs)-1)
	for i, slot := range slots {
		placed[i] = logs[id]
		placed[i].Check = &store.Check{Log: logs[id].Log, Cost: 1, Limit: 1, Mode: store.Once}
		placed[i].Digest = l.moveTo(logs[id].Digest, slot)
	}
	return append(append(placed, logs[:id]...), logs[id+1:]...)
}

// homeSlot returns the slot whose receipt says which of several duplicates came first. They
// must all agree on it, so it follows from what their id covers: a settle's ticket, or the
// enforced logs, or the shadows if there are only those. A refund does not know which logs
// are shadows, so it goes by its ticket too.
func (l layout) homeSlot(request *remote.Request, id int) int {
	reservation := request.Call.Replaces
	if request.Op == remote.Refund {
		reservation = request.Call.Ticket
	}
	if reservation != 0 {
		return int(uint64(reservation) % uint64(len(l)))
	}
	first := &request.Logs[id]
	for i := range request.Logs {
		log := &request.Logs[i]
		switch {
		case i == id:
		case first == &request.Logs[id], first.Shadow && !log.Shadow:
			first = log
		case first.Shadow == log.Shadow && l.slot(log.Digest) < l.slot(first.Digest):
			first = log
		}
	}
	return l.slot(first.Digest)
}

// moveTo returns a digest that lies in a slot, and differs from d only in its first bytes.
func (l layout) moveTo(d digest.Digest, slot int) digest.Digest {
	if len(l) > 1 {
		binary.BigEndian.PutUint32(d[:], uint32(l.inSlot(uint64(binary.BigEndian.Uint32(d[:])), slot)))
	}
	return d
}

// newTicket returns a ticket that names a log's slot. A settle has its home there, so that
// it too is one step if the reservation was.
func (l layout) newTicket(log *remote.Log) store.Ticket {
	return store.Ticket(l.inSlot(uint64(remote.NewTicket()), l.slot(log.Digest)))
}

// inSlot returns a number above 0 whose remainder is a slot. It is about half of n, which
// leaves room to add to it.
func (l layout) inSlot(n uint64, slot int) uint64 {
	slots := uint64(len(l))
	return (n/2/slots+1)*slots + uint64(slot)
}

// reportRefunds gives a request's logs the answers of those that were placed for them.
func reportRefunds(request *remote.Request, placed []remote.Log) {
	if request.Op != remote.Refund {
		return
	}
	for i := range request.Logs {
		log := &request.Logs[i]
		log.Refunded = slices.ContainsFunc(placed, func(p remote.Log) bool {
			return p.Refunded && (p.Check == log.Check || p.IsID && log.IsID)
		})
	}
}
