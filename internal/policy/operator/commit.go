package operator

import (
	"context"
	"sync"

	"github.com/rollcap/rollcap/store"
)

// commit makes some edits of amendments and notes them in the audit trail, in one step. They
// apply on this instance when it returns. The store's timeout ends it, and ctx does not.
func (d *Desk) commit(ctx context.Context, edits []store.RecordEdit, event Event) (at int64, err error) {
	ctx = context.WithoutCancel(ctx)
	if len(edits) == 0 {
		err = d.commitEventAlone(ctx, d.auditEdit(event))
	} else {
		at, err = d.edit(ctx, append(edits, d.amendments.touch(), d.auditEdit(event), d.audit.events.touch()))
	}
	if err != nil {
		return 0, err
	}
	if len(edits) > 0 {
		_ = d.Sync(ctx) // the store has them, so the next poll will
	}
	d.trimAuditIfDue(ctx)
	return at, nil
}

// An eventQueue lets events that arrive together share one write. An application may reset a
// key at every login, and each would otherwise wait for a sync of its own.
type eventQueue struct {
	writing sync.Mutex

	mu   sync.Mutex // guards next
	next *eventBatch
}

type eventBatch struct {
	edits []store.RecordEdit
	write sync.Once
	err   error
}

func (d *Desk) commitEventAlone(ctx context.Context, edit store.RecordEdit) error {
	q := &d.audit.queue
	q.mu.Lock()
	if q.next == nil {
		q.next = new(eventBatch)
	}
	batch := q.next
	batch.edits = append(batch.edits, edit)
	q.mu.Unlock()

	batch.write.Do(func() {
		q.writing.Lock()
		defer q.writing.Unlock()
		q.mu.Lock()
		q.next = nil
		q.mu.Unlock()
		_, batch.err = d.edit(ctx, append(batch.edits, d.audit.events.touch()))
	})
	return batch.err
}
