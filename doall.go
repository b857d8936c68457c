package rollcap

import (
	"context"

	"github.com/rollcap/rollcap/internal/together"
	"github.com/rollcap/rollcap/store"
)

// A Task is one request of [Limiter.DoAll], with its outcome.
type Task struct {
	Request
	// ID is the request's id, as for [Limiter.WithID]. The limiter's own is not used.
	ID string
	// Result and Err are set as [Limiter.Do] would set and return them.
	Result Result
	Err    error
}

// DoAll is [Limiter.Do] for several requests, each admitted, refused or failed on its own.
// They are judged in no particular order, and wait for the store together, so on disk they
// share a sync.
func (l *Limiter) DoAll(ctx context.Context, tasks []*Task) {
	alone := func(t *Task) { t.Err = l.WithID(t.ID).Do(ctx, t.Request, &t.Result) }
	decider, ok := l.ledger.(store.BatchDecider)
	if !ok || l.usable(ctx) != nil || l.storeIsDown() {
		together.Each(tasks, alone)
		return
	}
	sent, calls := make([]*Task, 0, len(tasks)), make([]store.Call, 0, len(tasks))
	for _, t := range tasks {
		call, err := l.WithID(t.ID).newCall(&t.Request)
		if err != nil || len(call.Checks) == 0 { // Do answers these without the store
			alone(t)
			continue
		}
		sent, calls = append(sent, t), append(calls, call)
	}
	errs := make([]error, len(calls))
	decider.DecideAll(ctx, calls, errs)
	for i, t := range sent {
		var degraded bool
		t.Result, t.Err = Result{Checks: t.Result.Checks[:0]}, errs[i]
		if t.Err != nil {
			degraded, t.Err = l.decideAfterError(ctx, &calls[i], t.Err)
		}
		if t.Err == nil {
			l.fillResult(&t.Result, &t.Request, &calls[i], degraded)
		}
	}
}

// newCall validates a request, and returns its call.
func (l *Limiter) newCall(request *Request) (call store.Call, err error) {
	if err := l.startCall(&call, request); err != nil {
		return call, err
	}
	call.Checks, err = l.appendChecks(make([]store.Check, 0, l.mostChecks(request)), request)
	return call, err
}
