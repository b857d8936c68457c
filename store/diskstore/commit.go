package diskstore

import (
	"context"
	"errors"

	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/diskstore/internal/journal"
	"github.com/rollcap/rollcap/store/internal/batch"
)

// maxBatchLogs keeps a batch's record to some tens of kilobytes.
const maxBatchLogs = 2048

// commit does a batch of requests in the tables, and puts their changes on disk as one record.
func (s *Store) commit(ctx context.Context, jobs []*batch.Job[*request]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.failure(); err != nil {
		return err
	}
	if err := s.claimSpaceLocked(jobs); err != nil {
		return err
	}
	s.saveRulesLocked(jobs)
	s.record.Clear()
	for _, job := range jobs {
		if job.Err == nil {
			job.Err = job.Item.applyLocked(ctx)
		}
	}
	if s.record.Len() == 0 {
		return nil
	}
	err := s.journal.Append(&s.record)
	if err == nil && !s.noSync {
		err = s.journal.Sync(s.stamp())
	}
	return s.failOn(err)
}

// claimSpaceLocked makes sure that the journal can take a batch's record. On a full disk
// it fails the jobs, except for refunds and resets while the journal has space for them.
func (s *Store) claimSpaceLocked(jobs []*batch.Job[*request]) error {
	var bytes int64
	for _, job := range jobs {
		bytes += int64(job.Item.changes * journal.MaxChangeBytes)
	}
	fits := func() bool { return s.journal != nil && s.journal.Fits(bytes) }
	if s.full != nil || !fits() {
		if err := s.updateFullLocked(bytes); err != nil {
			return err
		}
	}
	if s.full == nil {
		return nil
	}
	for _, job := range jobs {
		removes := job.Item.kind == refund || job.Item.kind == reset
		if !removes || !fits() {
			job.Err = s.full
		}
	}
	return nil
}

// saveRulesLocked saves the manifest if it lacks a rule that a job may write under. If it
// cannot, it fails those jobs.
func (s *Store) saveRulesLocked(jobs []*batch.Job[*request]) {
	var version uint64
	for _, job := range jobs {
		if job.Err == nil {
			version = max(version, job.Item.manifestVersion())
		}
	}
	err := s.manifest.save(version)
	if err == nil {
		return
	}
	for _, job := range jobs {
		if job.Err == nil && !s.manifest.isSaved(job.Item.manifestVersion()) {
			job.Err = classify(err)
		}
	}
}

// applyLocked does a request in the tables, and adds its changes to the batch's record.
func (r *request) applyLocked(ctx context.Context) (err error) {
	l := r.ledger
	switch r.kind {
	case decide:
		for i := range r.calls {
			c := &r.calls[i]
			c.err = l.decideLocked(ctx, &c.Call)
		}
		return nil
	case refund:
		l.appendRemovalsLocked(journal.Refund, r)
		r.refunded, err = l.tables.RefundEach(ctx, r.ticket, r.logs)
		return err
	case reset:
		l.appendRemovalsLocked(journal.Reset, r)
		return l.tables.Reset(ctx, r.logs)
	default:
		return nil
	}
}

// decideLocked decides a call. At the cap, it prunes the rules that are not in use, one
// by one, until the call can be recorded.
func (l *ledger) decideLocked(ctx context.Context, call *store.Call) error {
	for {
		err := l.tables.Decide(ctx, call)
		for _, e := range l.tables.TakeRecorded() {
			l.appendChangeLocked(journal.Add, e.Rule, e.Key, e.Entry)
			l.store.newest = max(l.store.newest, e.At)
		}
		if err == nil && !call.Repeated {
			l.appendReplacedLocked(call)
		}
		if !errors.Is(err, store.ErrMemoryCap) {
			return err
		}
		pruned, saveErr := l.store.manifest.prune(l.tables.Prune)
		if saveErr != nil {
			return classify(saveErr)
		}
		if !pruned {
			return err
		}
	}
}

// appendReplacedLocked adds a refund for each estimate that a call has replaced.
func (l *ledger) appendReplacedLocked(call *store.Call) {
	for i := range call.Checks {
		if c := &call.Checks[i]; c.Mode == store.Replace {
			l.appendChangeLocked(journal.Refund, c.Rule, memory.Digest([]byte(c.Key)), window.Entry{ID: uint64(call.Replaces)})
		}
	}
}

func (l *ledger) appendRemovalsLocked(kind journal.Kind, r *request) {
	for _, log := range r.logs {
		l.appendChangeLocked(kind, log.Rule, memory.Digest([]byte(log.Key)), window.Entry{ID: uint64(r.ticket)})
	}
}

func (l *ledger) appendChangeLocked(kind journal.Kind, rule int, key memory.Digest, e window.Entry) {
	log := journal.Log{Rule: l.rules[rule].stored.number, Key: key}
	l.store.record.Append(journal.Change{Kind: kind, Log: log, Entry: e})
}
