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

func (f *fallback) decide(ctx context.Context, call *store.Call) error {
	if call.At != store.Clock {
		return fmt.Errorf("%w: a limiter with a Fallback takes no explicit times", ErrTimeSource)
	}
	return f.ledger.Decide(ctx, call)
}

// watchStore has the store probed until it answers for the logs of a call that it has failed.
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
	logs := make([]store.Log, len(failed.Checks))
	for i := range logs {
		logs[i] = store.Log{Rule: failed.Checks[i].Rule, Key: strings.Clone(failed.Checks[i].Key)}
	}
	go p.probe(logs)
}

const (
	probeEvery = 250 * time.Millisecond
	// probeTicket belongs to no reservation. Its refund goes the way of a write, to the
	// same servers, and changes nothing.
	probeTicket store.Ticket = math.MaxUint64
)

func (p *policy) probe(logs []store.Log) {
	f := p.fallback
	for {
		err := p.ledger.Refund(context.Background(), probeTicket, logs)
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
