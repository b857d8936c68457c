package remote

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
)

var errExplicitTime = fmt.Errorf("%w: only a memory store takes explicit times", store.ErrTimeSource)

// A ledger implements [store.Ledger], [store.RefundReporter] and [store.CloseNotifier].
type ledger struct {
	store *Store
	rules []rule
	// longerThanOthers is set if the ledger brings a longer window than another instance
	// has leased, and so must wait for that instance to learn of it.
	longerThanOthers bool
}

type rule struct {
	digest.Rule
	window int64
	// These are for [Log].
	keepsIDs bool
	bansOf   *digest.Rule
	// retention is the longest window of any instance, or 0 until that is known.
	retention atomic.Int64
}

func (r *rule) lease() Lease { return Lease{r.ID, r.window} }

// do has the backend perform an operation on the logs of a call.
func (l *ledger) do(ctx context.Context, op Op, call *store.Call) (*Request, error) {
	if l.store.lifetime.Err() != nil {
		return nil, store.ErrClosed
	}
	// An instance that is cut off may have missed a longer window, so it keeps all
	// that was live when it last read the leases.
	var extraRetention int64
	age := l.store.leasesAge()
	if age > spreadTime {
		extraRetention = age.Microseconds()
	}
	request := NewRequest(op, call)
	for i := range request.Logs {
		log := &request.Logs[i]
		r := &l.rules[log.Rule]
		log.Digest = r.Sum(log.Key)
		log.Window, log.IsID, log.BansOf = r.window, r.keepsIDs, r.bansOf
		log.Retain = r.retention.Load() + extraRetention
	}
	err := l.store.backend.Do(ctx, request)
	return request, err
}

// callOn returns a call that only names logs.
func callOn(logs ...store.Log) *store.Call {
	call := &store.Call{At: store.Clock, Checks: make([]store.Check, len(logs))}
	for i, log := range logs {
		call.Checks[i].Log = log
	}
	return call
}

// NewTicket returns a ticket that cannot be guessed.
func NewTicket() store.Ticket {
	var random [8]byte
	rand.Read(random[:])
	return store.Ticket(max(binary.BigEndian.Uint64(random[:]), 1))
}

func (l *ledger) Decide(ctx context.Context, call *store.Call) error {
	if call.At != store.Clock {
		return errExplicitTime
	}
	call.Ticket = 0
	if call.Op == store.Reserve {
		call.Ticket = NewTicket()
	}
	_, err := l.do(ctx, Op(call.Op), call)
	return err
}

func (l *ledger) Refund(ctx context.Context, ticket store.Ticket, logs []store.Log) error {
	_, err := l.RefundEach(ctx, ticket, logs)
	return err
}

func (l *ledger) RefundEach(ctx context.Context, ticket store.Ticket, logs []store.Log) ([]bool, error) {
	refunded := make([]bool, len(logs))
	if ticket == 0 {
		return refunded, nil
	}
	call := callOn(logs...)
	call.Ticket = ticket
	request, err := l.do(ctx, Refund, call)
	if err != nil {
		return nil, err
	}
	for i := range refunded {
		refunded[i] = request.Logs[i].Refunded
	}
	return refunded, nil
}

func (l *ledger) StoreClosed() <-chan struct{} { return l.store.lifetime.Done() }

func (l *ledger) Reset(ctx context.Context, logs []store.Log) error {
	_, err := l.do(ctx, Reset, callOn(logs...))
	return err
}

func (l *ledger) Entries(ctx context.Context, log store.Log) ([]store.Entry, error) {
	request, err := l.do(ctx, List, callOn(log))
	if err != nil {
		return nil, err
	}
	return request.Entries, nil
}

func (l *ledger) Close() error {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	delete(l.store.ledgers, l)
	return nil
}
