package redisstore

import (
	"context"
	"errors"
	"sync"
)

// An admitted request confirms its holds after it has returned. One goroutine for each
// primary sends all the confirmations that have gathered, which costs far less than a
// goroutine and a job for each.

// confirmations are the parts that wait to be confirmed on a node.
type confirmations struct {
	mu      sync.Mutex
	waiting []confirmation
	// sending is set while a goroutine is there to take them.
	sending bool
}

type confirmation struct {
	*split
	part *part
}

// confirmLater confirms an admitted request's holds in the background. A hold that is never
// confirmed counts all the same.
func (sp *split) confirmLater() {
	for _, p := range sp.parts {
		if !p.hasHolds() {
			continue
		}
		p.copyChecks()
		n, err := sp.owner(sp.deadline.ctx, sp.layout.slot(p.logs[0].Digest))
		if err != nil {
			continue
		}
		c := &n.confirmations
		c.mu.Lock()
		c.waiting = append(c.waiting, confirmation{sp, p})
		if !c.sending {
			c.sending = sp.goUnlessClosing(n.sendConfirmations)
		}
		c.mu.Unlock()
	}
}

// copyChecks gives a part checks of its own, so that the caller is free to reuse the call's.
func (p *part) copyChecks() {
	for i := range p.logs {
		p.logs[i].Check = new(*p.logs[i].Check)
	}
}

// take returns those that wait, in lists that each fit a batch.
func (c *confirmations) take() (lists [][]confirmation) {
	c.mu.Lock()
	waiting := c.waiting
	c.waiting, c.sending = nil, len(waiting) > 0
	c.mu.Unlock()
	for len(waiting) > 0 {
		n, checks := 1, len(waiting[0].part.logs)
		for ; n < len(waiting) && checks+len(waiting[n].part.logs) <= maxChecks; n++ {
			checks += len(waiting[n].part.logs)
		}
		lists, waiting = append(lists, waiting[:n]), waiting[n:]
	}
	return lists
}

func (n *node) sendConfirmations() {
	for lists := n.confirmations.take(); lists != nil; lists = n.confirmations.take() {
		_ = inParallel(len(lists), func(i int) error {
			n.confirmAll(lists[i])
			return nil
		})
	}
}

// confirmAll sends confirmations as one job. Each that is redirected goes on by itself.
func (n *node) confirmAll(list []confirmation) {
	steps := make([]*step, len(list))
	for i, c := range list {
		steps[i] = c.newStep(confirm, c.part)
	}
	jobErr := n.do(context.Background(), steps...)
	for i, c := range list {
		_, isRedirected := errors.AsType[*redirect](steps[i].ownError(jobErr))
		if isRedirected {
			// This goroutine is one of those that closing waits for, so it may add another.
			n.backend.background.Go(func() { c.endHolds(confirm, c.part) })
		}
	}
}
