package rollcap

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
)

// decideInOutage answers a call that the store failed with ErrUnavailable, if the policy
// has opted to.
func (p *policy) decideInOutage(ctx context.Context, call *store.Call, outage error) (degraded bool, err error) {
	// A caller whose own deadline was short has not shown that the store is down.
	callerLeft := ctx.Err() != nil
	if p.fallback != nil {
		p.watchStore(call, !callerLeft)
	}
	switch {
	case callerLeft:
	case p.fallback != nil:
		return true, p.fallback.decide(ctx, call)
	case p.failOpen && !isCharge(call):
		return admitUnjudged(call), nil
	}
	return false, outage
}

func isCharge(call *store.Call) bool {
	return len(call.Checks) > 0 && call.Checks[0].Mode == store.RecordOnly
}

// admitUnjudged gives verdicts without any store, and reports whether they admit the call.
// What can never fit is still refused.
func admitUnjudged(call *store.Call) bool {
	for i := range call.Checks {
		c := &call.Checks[i]
		c.Verdict = store.Verdict{Room: Unlimited}
		if c.Cost > c.Limit {
			c.Verdict = store.Verdict{Wait: store.Never}
		}
	}
	return decision.Admitted(call)
}

// A fallback judges a policy's calls in this process while its store is unavailable.
type fallback struct {
	ledger *memory.Ledger
	// storeDown sends calls straight here, so that they do not each wait for a timeout.
	storeDown atomic.Bool

	mu      sync.Mutex // guards probing, and changes to storeDown
	probing bool
}

// storeIsDown reports an outage that has yet to end. Only a policy with a fallback knows of one.
func (p *policy) storeIsDown() bool { return p.fallback != nil && p.fallback.storeDown.Load() }

var errStoreIsDown = fmt.Errorf("%w: it has the reservation, so nothing was changed: try again later", ErrUnavailable)

func (f *fallback) decide(ctx context.Context, call *store.Call) error {
	if call.At != store.Clock {
		return fmt.Errorf("%w: a limiter with a Fallback takes no explicit times", ErrTimeSource)
	}
	return f.ledger.Decide(ctx, call)
}

// watchStore has the store probed until it can write beside the logs of a call that it has failed.
func (p *policy) watchStore(failed *store.Call, isDown bool) {
	f := p.fallback
	f.mu.Lock()
	defer f.mu.Unlock()
	if isDown {
		f.storeDown.Store(true)
	}
	if f.probing {
		return
	}
	f.probing = true
	var logs []store.Log
	for i := range failed.Checks {
		if c := &failed.Checks[i]; !p.isHidden(c.Rule) {
			logs = append(logs, store.Log{Rule: c.Rule, Key: strings.Clone(c.Key)})
		}
	}
	go p.probeUntilUp(logs)
}

const probeEvery = 250 * time.Millisecond

func (p *policy) probeUntilUp(logs []store.Log) {
	f := p.fallback
	for {
		err := p.probe(context.Background(), logs)
		isDown := errors.Is(err, ErrUnavailable) && !p.closed.Load()
		f.mu.Lock()
		f.storeDown.Store(isDown)
		f.probing = isDown
		f.mu.Unlock()
		if !isDown {
			return
		}
		time.Sleep(probeEvery)
	}
}

// probe makes a call that reaches the servers of some logs, and charges none of them. It
// records an id, because a store that has lost a replica can still answer a call that
// writes nothing. On a store without ids, it refunds a ticket that no reservation has.
func (p *policy) probe(ctx context.Context, logs []store.Log) error {
	if !p.canSettle {
		return p.ledger.Refund(ctx, math.MaxUint64, logs)
	}
	var checks []store.Check
	for _, log := range logs {
		checks = append(checks, store.Check{Log: log, Cost: 1, Limit: MaxLimit, Mode: store.CheckOnly})
	}
	checks = p.plan.AppendOnce(checks, string(p.appendIDKey(nil, probeID, "", checks)))
	return p.ledger.Decide(ctx, &store.Call{Checks: checks, At: store.Clock})
}
