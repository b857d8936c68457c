package remote

import (
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
)

// An Op is what a request does.
type Op uint8

// The operations. The first three are those of a call, and judge their logs.
const (
	Spend   = Op(store.Spend)
	Reserve = Op(store.Reserve)
	Peek    = Op(store.Peek)
	Refund  = Peek + 1
	Reset   = Peek + 2
	List    = Peek + 3
)

// A Request is what a ledger asks of a [Backend]: an operation, the call that it
// serves, and where that call's logs are stored.
type Request struct {
	Op Op
	// Call is the caller's own, and takes the verdicts. Its Ticket is random and not 0
	// for Reserve and Refund, and 0 otherwise. For Refund, Reset and List, its checks
	// only name the logs.
	Call *store.Call
	// Logs has one log for each of the call's checks, at the same index.
	Logs []Log
	// Entries is the backend's answer to List, which has one log.
	Entries []store.Entry
}

// NewRequest returns a request whose logs point at the call's checks. The caller
// fills in the rest of each log.
func NewRequest(op Op, call *store.Call) *Request {
	logs := make([]Log, len(call.Checks))
	for i := range logs {
		logs[i].Check = &call.Checks[i]
	}
	return &Request{Op: op, Call: call, Logs: logs}
}

// A Log adds to a check what a backend must know of its log. Durations are in
// microseconds.
type Log struct {
	// Check is one of the call's, so a copy of a Log shares its verdict. Its Cost may
	// be any positive number. Its Key must not be sent to the server.
	*store.Check
	Digest digest.Digest
	Window int64
	// Retain is how long entries must be kept, for the sake of any instance that
	// has a longer window. It is at least Window.
	Retain int64
	// Refunded is the backend's answer to Refund: it took back an entry that was
	// still in the window.
	Refunded bool
	// OnlyHoldsRefuse is a backend's own note that the check would fit, but for entries of
	// requests that may yet be refused.
	OnlyHoldsRefuse bool
	// IsID is set for the log of an id, whatever the operation.
	IsID bool
	// BansOf is set for a log of bans. It is the rule that they belong to.
	BansOf *digest.Rule
}
