package jsonapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

// callLists lets a batch use the calls of an earlier one. Without it, batches take about
// 39% more CPU time.
var callLists = sync.Pool{New: func() any { return new([]service.Call) }}

// Batch judges several requests, each on its own.
func (a *API) Batch(w http.ResponseWriter, r *http.Request) { a.serve(w, r, (*exchange).batch) }

func (x *exchange) batch() (int, error) {
	ctx := service.CallContext(x.request)
	mostCalls := strings.Count(x.decoder.text, "{")
	release, err := x.policy.AwaitBatch(ctx, mostCalls)
	if err != nil {
		return 0, err
	}
	defer release()

	calls := callLists.Get().(*[]service.Call)
	if x.bodyBytes <= pooledBodyBytes { // the calls keep the body in memory
		defer callLists.Put(calls)
	}
	*calls = x.decoder.batch(*calls)
	if err := x.finishDecoding(); err != nil {
		return 0, err
	}
	x.policy.DecideAll(ctx, *calls)
	x.replyWithResults(*calls)
	return http.StatusOK, nil
}

func (x *exchange) replyWithResults(calls []service.Call) {
	x.reply = append(x.reply, `{"results":[`...)
	for i := range calls {
		if i > 0 {
			x.reply = append(x.reply, ',')
		}
		c := &calls[i]
		if c.Err == nil {
			x.appendDecision(c)
			continue
		}
		status, detail := service.Explain(c.Err)
		x.reply = append(x.reply, `{"allowed":false,"error":`...)
		x.reply = reply.AppendProblem(x.reply, status, detail)
		x.reply = append(x.reply, '}')
	}
	x.reply = append(x.reply, "]}"...)
}

var (
	batchMembers = members{"requests"}
	itemMembers  = members{"fields", "cost", "id", "explain", "peek"}
)

// batch reads a batch's calls into the memory of an earlier batch's.
func (d *decoder) batch(earlier []service.Call) []service.Call {
	calls := earlier[:0]
	d.object(batchMembers, func(string) {
		d.enter(jsontext.KindBeginArray, `"requests" is not an array`)
		for d.more() {
			if len(calls) == MaxBatch {
				d.fail(fmt.Sprintf("the batch has over %d requests: split it", MaxBatch))
				return
			}
			calls = slices.Grow(calls, 1)[:len(calls)+1]
			c := &calls[len(calls)-1]
			c.Reuse(rollcap.Request{})
			d.call(c, itemMembers)
			if d.err != nil {
				d.err = fmt.Errorf("request %d of the batch: %w", len(calls), d.err)
			}
		}
	})
	if len(calls) < len(earlier) {
		clear(earlier[len(calls):]) // they would keep an earlier body in memory
	}
	if len(calls) == 0 {
		d.fail(`the batch has no "requests"`)
	}
	return calls
}
