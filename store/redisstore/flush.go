package redisstore

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// flush sends the jobs in one round trip, usually as one script call. It sends a
// call again only after an error which says that nothing ran.
func (n *node) flush(ctx context.Context, jobs []*job) error {
	// The deadline gives a time at or before the flush's start, without a read of the clock.
	deadline, _ := ctx.Deadline()
	began := deadline.Add(-n.backend.timeout)

	calls := callsFor(jobs)
	for len(calls) > 0 {
		h := n.health.Load()
		if h == nil {
			h = n.inspect(ctx)
		}
		if h.err != nil {
			for _, c := range calls {
				c.fail(h.errorWhileServing())
			}
			break
		}
		if len(n.backend.layout) > 1 && !n.crossesSlots.Load() {
			calls = n.backend.divideCalls(calls)
		}
		replicationErr := n.send(ctx, calls)
		var again []*scriptCall
		for _, c := range calls {
			answered := n.handleReply(c, replicationErr)
			if answered {
				n.history.observeWrites(c, h.serverTimeAt(began))
			} else {
				again = append(again, c)
			}
		}
		calls = again
	}

	for _, j := range jobs {
		if slices.ContainsFunc(j.Item, func(s *step) bool { return s.err != nil }) {
			j.Err = errStepFailed
		}
	}
	return nil
}

// callsFor makes a script call for each step that must go alone, and one for all the others.
func callsFor(jobs []*job) (calls []*scriptCall) {
	shared := make([]*step, 0, len(jobs))
	for _, j := range jobs {
		for _, s := range j.Item {
			if s.alone {
				calls = append(calls, &scriptCall{steps: []*step{s}})
			} else {
				shared = append(shared, s)
			}
		}
	}
	if len(shared) > 0 {
		calls = append(calls, &scriptCall{steps: shared})
	}
	return calls
}

// send runs the calls and then waits for the replicas, which must be on the same
// connection. It returns an error if the calls' writes may not be acknowledged. Each call
// has its own error in its reply.
func (n *node) send(ctx context.Context, calls []*scriptCall) (replicationErr error) {
	replicas, replicationErr := n.replication.required()
	mustWait := replicationErr == nil && replicas > 0 && slices.ContainsFunc(calls, (*scriptCall).needsReplicas)
	for _, c := range calls {
		c.expectsLongLogs = n.expectsLongLogsFor.Load() > 0
	}
	if len(calls) == 1 && !mustWait && !calls[0].steps[0].asking {
		_ = n.client.Process(ctx, calls[0].command(ctx, n.backend, replicationErr))
		return replicationErr
	}

	pipe := n.client.Pipeline()
	for _, c := range calls {
		if c.steps[0].asking {
			pipe.Do(ctx, "asking")
		}
		_ = pipe.Process(ctx, c.command(ctx, n.backend, replicationErr))
	}
	if !mustWait {
		_, _ = pipe.Exec(ctx)
		return replicationErr
	}

	deadline, _ := ctx.Deadline()
	wait := queueWait(ctx, pipe, replicas, time.Until(deadline))
	_, _ = pipe.Exec(ctx)
	answered, err := wait.Int()
	if err == nil && answered >= replicas {
		return nil
	}
	defer n.forgetHealth()
	if err != nil {
		return storeError(err)
	}
	return n.replication.observeWait(answered, replicas)
}

// handleReply gives a call's steps their answers or an error. It returns false if the
// call did not run and must be sent again.
func (n *node) handleReply(c *scriptCall, replicationErr error) (answered bool) {
	err := c.reply.Err()
	switch {
	case err == nil:
		metLongLog := c.deliver(n.backend.layout, replicationErr)
		if metLongLog {
			n.expectsLongLogsFor.Store(longLogRefreshes)
		}
		return true
	case redis.HasErrorPrefix(err, "NOSCRIPT") && !c.sendSource:
		c.sendSource = true
		n.health.Store(nil) // it may have restarted, or be another server
		return false
	case c.crossesSlots && (redis.IsOOMError(err) || redirectOf(err) != nil):
		n.crossesSlots.Store(false)
		return false
	case redis.IsOOMError(err) && !c.serverIsFull:
		c.serverIsFull = true
		c.sendSource = false // the other script may be cached
		return false
	}

	moved := redirectOf(err)
	switch {
	case moved == nil:
		n.forgetHealth()
		c.fail(storeError(err))
	case moved.ask && len(c.steps) > 1:
		// Redis 7.0.0 says ASK if any key has left, so each step must try again by itself.
		c.fail(&redirect{})
	default:
		c.fail(moved)
	}
	return true
}
