package diskstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
)

// A ledger implements [store.Ledger]. It answers a call that changes nothing straight
// from the tables, and queues any other.
type ledger struct {
	store  *Store
	tables *memory.Ledger
	rules  []ledgerRule
}

type ledgerRule struct {
	digest.Rule
	stored      *storedRule
	window      int64
	oftenUnused bool
}

// Open implements [store.Store]. Programs call rollcap.Open instead.
func (s *Store) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l := &ledger{store: s}
	for _, r := range rules {
		l.rules = append(l.rules, ledgerRule{Rule: s.secret.Rule(policy, r.Name), window: r.Window, oftenUnused: r.OftenUnused})
	}
	version, err := s.manifest.openTables(policy, l)
	if err != nil {
		return nil, err
	}
	if err := s.awaitSave(ctx, version); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// SupportsMode implements [store.ModeSupporter].
func (s *Store) SupportsMode(mode store.Mode) bool { return s.tables.SupportsMode(mode) }

// awaitSave saves a version of the manifest, but gives up if the disk hangs.
func (s *Store) awaitSave(ctx context.Context, version uint64) error {
	// A save takes several syncs and no request waits for it, so it gets longer than a call.
	const leastWait = 10 * time.Second
	if s.manifest.isSaved(version) {
		return nil
	}
	saved := make(chan error, 1)
	go func() { saved <- s.manifest.save(version) }()
	select {
	case err := <-saved:
		return classify(err)
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(max(s.timeout, leastWait)):
		return fmt.Errorf("%w: the disk has not synced the manifest in time", store.ErrUnavailable)
	}
}

func (l *ledger) Close() error { return l.tables.Close() }

// digested returns a log with the digest in place of its key.
func (l *ledger) digested(log store.Log) store.Log {
	sum := l.rules[log.Rule].Sum(log.Key)
	return store.Log{Rule: log.Rule, Key: string(sum[:])}
}

var errExplicitTime = fmt.Errorf("%w: only a memory store takes explicit times", store.ErrTimeSource)

func (l *ledger) Decide(ctx context.Context, call *store.Call) error {
	calls, errs := [...]store.Call{*call}, [1]error{}
	l.DecideAll(ctx, calls[:], errs[:])
	*call = calls[0]
	return errs[0]
}

// DecideAll implements [store.BatchDecider]. It first judges each call as a peek, which is all
// that most refusals need. A call that fits or starts a ban is queued, and judged again when
// its batch is committed. So is a repeat, which thereby waits until the call that it repeats
// is on disk.
func (l *ledger) DecideAll(ctx context.Context, calls []store.Call, errs []error) {
	var failure error // once the queue has failed some calls, the rest do not wait as long again
	for next := 0; next < len(calls); {
		r := l.newDecisions()
		for ; next < len(calls) && r.changes < maxBatchLogs; next++ {
			errs[next] = r.answerOrAdd(ctx, &calls[next], next)
		}
		if failure == nil && len(r.calls) > 0 {
			failure = l.store.submit(ctx, r)
		}
		for i := range r.calls {
			c := &r.calls[i]
			if failure != nil {
				errs[c.index] = failure
				continue
			}
			errs[c.index] = c.err
			c.copyAnswerTo(&calls[c.index])
		}
		if failure == nil { // only then is it certain that the queue has done with it
			requestPool.Put(r)
		}
	}
}

// answerOrAdd gives a call its verdicts if it would change nothing, and otherwise adds it to
// the request.
func (r *request) answerOrAdd(ctx context.Context, call *store.Call, index int) error {
	if call.At != store.Clock {
		return errExplicitTime
	}
	l, c := r.ledger, r.addCall(call, index)
	c.Op = store.Peek
	err := l.store.readTables(func() error { return l.tables.Decide(ctx, &c.Call) })
	switch {
	case err != nil:
		r.dropLastCall()
	case call.Op == store.Peek || !decision.WouldWrite(&c.Call):
		c.copyAnswerTo(call)
		r.dropLastCall()
	default:
		c.Op = call.Op
		r.changes += c.maxChanges()
	}
	return err
}

func (l *ledger) Refund(ctx context.Context, ticket store.Ticket, logs []store.Log) error {
	_, err := l.RefundEach(ctx, ticket, logs)
	return err
}

func (l *ledger) RefundEach(ctx context.Context, ticket store.Ticket, logs []store.Log) ([]bool, error) {
	r := l.newRemoval(refund, logs)
	r.ticket = ticket
	if err := l.store.submit(ctx, r); err != nil {
		return nil, err
	}
	return r.refunded, nil
}

func (l *ledger) Reset(ctx context.Context, logs []store.Log) error {
	return l.store.submit(ctx, l.newRemoval(reset, logs))
}

func (l *ledger) StoreClosed() <-chan struct{} { return l.tables.StoreClosed() }

func (l *ledger) Entries(ctx context.Context, log store.Log) ([]store.Entry, error) {
	var entries []store.Entry
	err := l.store.readTables(func() (err error) {
		entries, err = l.tables.Entries(ctx, l.digested(log))
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}
