package pgstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

// applyAll performs the jobs, in order, on the transaction's copy of the logs. A job
// that fails alone gets its own error.
func (tx *transaction) applyAll(ctx context.Context, jobs []*job) error {
	for i, job := range jobs {
		if err := tx.loadPages(ctx, job.Item, jobs[i+1:]); err != nil {
			return err
		}
		job.Err = tx.apply(job.Item)
	}
	return nil
}

// loadPages fetches pages until a request lacks none. Each round trip serves the later
// jobs too, so the time that the locks are held does not grow with the batch.
func (tx *transaction) loadPages(ctx context.Context, r *remote.Request, later []*job) error {
	hasPages := slices.ContainsFunc(r.Logs, func(log remote.Log) bool { return tx.log(&log).HasPages() })
	if !hasPages && r.Op != remote.List {
		return nil
	}
	for {
		tx.search(r)
		lacksPages := slices.ContainsFunc(r.Logs, func(log remote.Log) bool { return len(tx.log(&log).Wanted) > 0 })
		if !lacksPages {
			return nil
		}
		for _, job := range later {
			tx.search(job.Item)
		}
		if err := tx.fetchWantedPages(ctx); err != nil {
			return err
		}
	}
}

// search reads what a request will need, so that its logs list the pages which they
// lack and notice any damage. It changes no log.
func (tx *transaction) search(r *remote.Request) {
	for i := 0; refundedTicket(r) != 0 && i < len(r.Logs); i++ {
		tx.log(&r.Logs[i]).hasTicket(refundedTicket(r))
	}
	switch r.Op {
	case remote.Reset, remote.Refund:
	case remote.List:
		tx.list(r)
	default:
		tx.peek(r)
	}
}

// refundedTicket returns the ticket whose entries a refund or a settle takes back, or 0.
func refundedTicket(r *remote.Request) store.Ticket {
	if r.Op == remote.Refund {
		return r.Call.Ticket
	}
	return r.Call.Replaces
}

// apply makes all the changes of a request that lacks no page, or none of them.
func (tx *transaction) apply(r *remote.Request) error {
	if r.Op == remote.Reset {
		return tx.reset(r) // which also removes a damaged log
	}
	for i := range r.Logs {
		log := &r.Logs[i]
		if err := tx.log(log).Err; err != nil {
			return fmt.Errorf("rollcap: PostgreSQL: log %x: %w: reset its key", log.Digest, err)
		}
	}
	switch r.Op {
	case remote.Refund:
		return tx.refund(r)
	case remote.List:
		return nil // the search has listed the entries
	default:
		return tx.decide(r)
	}
}

func (tx *transaction) list(r *remote.Request) {
	log := &r.Logs[0]
	l := tx.log(log)
	r.Entries = window.List(l.After(l.timeAt(tx.now)-log.Window), tx.now, log.Window)
}

func (tx *transaction) reset(r *remote.Request) error {
	for i := range r.Logs {
		if lock := tx.log(&r.Logs[i]).rowLock; lock != nil {
			return blockedError{lock}
		}
	}
	for i := range r.Logs {
		log := &r.Logs[i]
		l := tx.log(log)
		l.Log = paged.Log{}
		l.setChanged(log.Retain)
	}
	return nil
}

func (tx *transaction) refund(r *remote.Request) error {
	ticket := r.Call.Ticket
	for i := range r.Logs {
		l := tx.log(&r.Logs[i])
		if l.rowLock != nil && l.hasTicket(ticket) {
			return blockedError{l.rowLock}
		}
	}
	for i, log := range tx.checkedLogs(r) {
		r.Logs[i].Refunded = log.Refund(tx.now, ticket)
	}
	return nil
}
