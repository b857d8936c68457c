package diskstore

import (
	"context"
	"slices"
	"sync"

	"github.com/rollcap/rollcap/store"
)

type requestKind uint8

const (
	ping requestKind = iota
	decide
	refund
	reset
)

// A request is the store's own copy of some calls, or of a refund or a reset, with digests for
// keys. Nothing is recorded until its batch is committed, so a request that the queue refuses
// or drops leaves no trace. One that is recorded is written, whether or not its caller still waits.
type request struct {
	kind   requestKind
	ledger *ledger
	// changes bounds what the request adds to the journal, and is its weight in a batch.
	changes int
	calls   []queuedCall

	logs     []store.Log // the logs of a refund or a reset
	ticket   store.Ticket
	refunded []bool // whether a refund found its entry, for each of logs
	// pingVersion is the version of the manifest that a ping needs saved, as admissions would.
	pingVersion uint64
}

// A queuedCall is one of the calls that a request decides.
type queuedCall struct {
	store.Call
	index int // among the caller's calls
	err   error
}

// maxChanges bounds what the call adds to the journal.
func (c *queuedCall) maxChanges() int {
	if c.Replaces != 0 { // each check may also take an entry back
		return 2 * len(c.Checks)
	}
	return len(c.Checks)
}

func (c *queuedCall) copyAnswerTo(call *store.Call) {
	for i := range call.Checks {
		call.Checks[i].Verdict = c.Checks[i].Verdict
	}
	call.Ticket, call.Repeated = c.Ticket, c.Repeated
}

// requestPool has the requests of finished decisions. Without it a refusal takes about
// 30% longer.
var requestPool = sync.Pool{New: func() any { return new(request) }}

// newDecisions returns a request to decide calls, which has none yet.
func (l *ledger) newDecisions() *request {
	r := requestPool.Get().(*request)
	r.kind, r.ledger, r.changes, r.calls = decide, l, 0, r.calls[:0]
	return r
}

// addCall adds a copy of a call, in the memory of an earlier one if there is any.
func (r *request) addCall(call *store.Call, index int) *queuedCall {
	r.calls = slices.Grow(r.calls, 1)[:len(r.calls)+1]
	c := &r.calls[len(r.calls)-1]
	checks := c.Checks[:0]
	checks = append(checks, call.Checks...)
	for i := range checks {
		checks[i].Log = r.ledger.digested(checks[i].Log)
	}
	c.Call, c.index = *call, index
	c.Checks, c.Ticket = checks, 0
	return c
}

func (r *request) dropLastCall() { r.calls = r.calls[:len(r.calls)-1] }

// newRemoval returns a request to refund or to reset.
func (l *ledger) newRemoval(kind requestKind, logs []store.Log) *request {
	r := &request{kind: kind, ledger: l, changes: len(logs)}
	for _, log := range logs {
		r.logs = append(r.logs, l.digested(log))
	}
	return r
}

// manifestVersion returns the version that must be saved before the request's entries are.
func (r *request) manifestVersion() (version uint64) {
	version = r.pingVersion
	for i := range r.calls {
		checks := r.calls[i].Checks
		for j := range checks {
			version = max(version, r.ledger.rules[checks[j].Rule].stored.version.Load())
		}
	}
	return version
}

// submit queues a request and waits until [Store.commit] has done it. After an error the
// queue may still have the request.
func (s *Store) submit(ctx context.Context, r *request) error {
	if err := s.failure(); err != nil {
		return err
	}
	return s.queue.Do(ctx, r, max(r.changes, 1))
}
