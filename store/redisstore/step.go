package redisstore

import (
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// The script's operations are those of package remote, and these, which are for holds.
const (
	// confirm makes a hold an ordinary entry.
	confirm = remote.List + 1
	// release takes a hold back.
	release = remote.List + 2
	// loosen gives each held entry a ticket record, and makes a whole receipt loose.
	loosen = remote.List + 3
	// claim takes a receipt from its owner. It confirms a whole one with its entries, and
	// makes a loose one claimed.
	claim = remote.List + 4
	// void marks a reservation's receipt as voided, before its entries are refunded one by one.
	void = remote.List + 5
)

func spends(op remote.Op) bool { return op == remote.Spend || op == remote.Reserve }

func judges(op remote.Op) bool { return spends(op) || op == remote.Peek }

// A step is a request, or part of one, that one script call can reach. The script performs
// it atomically.
type step struct {
	op               remote.Op
	ticket, replaces store.Ticket
	wantNextFree     bool
	// logs point at the checks that take the verdicts. One in mode Once comes first, so that
	// the others know whether the step is a repeat.
	logs []remote.Log
	// hold has the step's entries recorded as holds.
	hold bool
	// startsBans lets the step start the bans that it earns.
	startsBans bool
	// apart says that the step's log is taken without the one that it depends on. A ban is
	// then earned already. An entry is recorded only if the log lacks the ticket, and released
	// only if it is still a hold.
	apart bool
	// alone gives the step a script call of its own, and asking sends ASKING before that.
	// They are needed while its slot moves.
	alone, asking bool

	outcome
	// entries is the answer to List.
	entries []store.Entry
	err     error
	// awaitFlush is set if the caller gave up while the step was being sent. It returns
	// once that has ended.
	awaitFlush func()
	// self backs the slice that [step.asJob] returns.
	self [1]*step
}

// An outcome is what the script says of a whole step.
type outcome struct {
	refused bool
	// onlyHoldsRefuse is set if the step would fit without the holds that are pending.
	onlyHoldsRefuse bool
	// repeated is set if the step had been recorded before, and receipt is what says so.
	repeated bool
	receipt  receipt
	// lostReceipt is set if an operation on holds found no receipt that it could end or loosen.
	lostReceipt bool
	startedBan  bool
	// damaged is set if a key holds something other than a log.
	damaged bool
	// missingHoldRetain is set if a release found entries in a log, but not its hold. It
	// is the longest retention of such a log.
	missingHoldRetain int64
	// notRecorded is why a step that fits was not recorded, as when the server is full.
	notRecorded error
}

// asJob returns a slice of the step alone, without allocating one. It writes to the step, so
// only the step's caller may use it, and not a flush.
func (s *step) asJob() []*step {
	s.self[0] = s
	return s.self[:]
}

// needsReplicas reports whether the step may write something that a failover must not
// lose. A confirmation may be lost, because its hold counts all the same.
func (s *step) needsReplicas() bool {
	return s.op != remote.Peek && s.op != remote.List && s.op != confirm
}

// wrote reports whether the step has succeeded, and may have changed a log.
func (s *step) wrote() bool {
	return s.needsReplicas() && s.err == nil && s.notRecorded == nil && (!s.refused || s.startedBan)
}
