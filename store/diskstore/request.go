package diskstore

import (
	"context"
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

// A request is the store's own copy of a call, with digests for keys. Nothing is recorded
// until its batch is committed, so a request that the queue refuses or drops leaves no
// trace. One that is recorded is written, whether or not its caller still waits.
type request struct {
	kind     requestKind
	ledger   *ledger
	call     store.Call  // a refund uses only its ticket
	logs     []store.Log // the logs of a refund or a reset
	refunded []bool      // whether a refund found its entry, for each of logs
	// pingVersion is the version of the manifest that a ping needs saved, as admissions would.
	pingVersion uint64
}

// requestPool has the requests of finished decisions. Without it a refusal takes about
// 30% longer.
var requestPool = sync.Pool{New: func() any { return new(request) }}

// newDecision returns a request to decide a call.
func (l *ledger) newDecision(call *store.Call) *request {
	r := requestPool.Get().(*request)
	checks := r.call.Checks[:0]
	checks = append(checks, call.Checks...)
	for i := range checks {
		checks[i].Log = l.digested(checks[i].Log)
	}
	*r = request{kind: decide, ledger: l, call: *call}
	r.call.Checks = checks
	r.call.Ticket = 0
	return r
}

// newRemoval returns a request to refund or to reset.
func (l *ledger) newRemoval(kind requestKind, logs []store.Log) *request {
	r := &request{kind: kind, ledger: l}
	for _, log := range logs {
		r.logs = append(r.logs, l.digested(log))
	}
	return r
}

// mostChanges bounds what the request adds to the journal, and is its weight in a batch.
func (r *request) mostChanges() int {
	if r.call.Replaces != 0 {
		return 2 * len(r.call.Checks)
	}
	return max(len(r.call.Checks), len(r.logs), 1)
}

// manifestVersion returns the version that must be saved before the request's entries are.
func (r *request) manifestVersion() (version uint64) {
	version = r.pingVersion
	for i := range r.call.Checks {
		rule := r.ledger.rules[r.call.Checks[i].Rule].stored
		version = max(version, rule.version.Load())
	}
	return version
}

// submit queues a request and waits until [Store.commit] has done it. After an error the
// queue may still have the request.
func (s *Store) submit(ctx context.Context, r *request) error {
	if err := s.failure(); err != nil {
		return err
	}
	return s.queue.Do(ctx, r, r.mostChanges())
}
