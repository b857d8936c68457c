package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"time"
)

const (
	outboxCapacity  = 256
	deliveryTimeout = 30 * time.Second
)

// retryDelays add up to about half of linkLifetime, so a late link is still of use.
var retryDelays = []time.Duration{time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute}

type message struct {
	To, Subject, Text string
	Link              string // optional
}

// A draft writes a message, or reports that there is none to send.
type draft func() (message, bool)

// A deliverFunc sends one message. Its errors are logged, so they must not quote
// the message or its recipient.
type deliverFunc func(context.Context, message) error

// errTryLater marks a failure after which the server certainly lacks the message, and
// may take it another time.
var errTryLater = errors.New("not accepted for now")

// An outbox writes and sends mail in order, off the request path.
type outbox struct {
	drafts  chan draft
	deliver deliverFunc
	// retries are in the order in which they are due. Only the outbox's goroutine uses them.
	retries []retry
}

type retry struct {
	message
	failures int
	due      time.Time
}

func newOutbox(deliver deliverFunc) *outbox {
	o := &outbox{drafts: make(chan draft, outboxCapacity), deliver: deliver}
	go o.run()
	return o
}

// run sends mail until drafts is closed.
func (o *outbox) run() {
	for {
		var due <-chan time.Time
		if len(o.retries) > 0 {
			due = time.After(time.Until(o.retries[0].due))
		}
		select {
		case <-due:
			first := o.retries[0]
			o.retries = o.retries[1:]
			o.send(first.message, first.failures)
		case write, open := <-o.drafts:
			if !open {
				return
			}
			m, ok := write()
			if ok {
				o.send(m, 0)
			}
		}
	}
}

// send tries once to deliver a message that has failed so many times before.
func (o *outbox) send(m message, failures int) {
	ctx, cancel := context.WithTimeout(context.Background(), deliveryTimeout)
	defer cancel()
	err := o.deliver(ctx, m)
	switch {
	case err == nil:
	case errors.Is(err, errTryLater) && failures < len(retryDelays) && len(o.retries) < outboxCapacity:
		log.Printf("mail to be tried again in %v: %v", retryDelays[failures], err)
		o.retries = append(o.retries, retry{m, failures + 1, time.Now().Add(retryDelays[failures])})
		slices.SortStableFunc(o.retries, func(a, b retry) int { return a.due.Compare(b.due) })
	default:
		log.Printf("mail not sent: %v", err)
	}
}

// post never blocks and tells the caller nothing: only known addresses slow the
// queue down, so its state would give them away.
func (o *outbox) post(write draft) {
	select {
	case o.drafts <- write:
	default:
		log.Print("mail not sent: the queue is full")
	}
}

// drain waits until everything posted before it has been tried once.
func (o *outbox) drain(ctx context.Context) error { return o.await(ctx, func() {}) }

// finish is drain, and gives the mail that awaits a retry one last try.
func (o *outbox) finish(ctx context.Context) error {
	return o.await(ctx, func() {
		for _, r := range o.retries {
			o.send(r.message, len(retryDelays))
		}
		o.retries = nil
	})
}

// await has the outbox's goroutine do some work after everything posted so far.
func (o *outbox) await(ctx context.Context, work func()) error {
	done := make(chan struct{})
	last := func() (message, bool) {
		work()
		close(done)
		return message{}, false
	}
	queue := o.drafts
	for {
		select {
		case queue <- last:
			queue = nil // It is posted only once.
		case <-done:
			return nil
		case <-ctx.Done():
			return errors.New("gave up on the mail still queued")
		}
	}
}
