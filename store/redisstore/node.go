package redisstore

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/batch"
)

// maxChecks bounds how long one batch keeps a server from its other clients.
const maxChecks = store.MaxChecks

// A node is one primary. Each has its own queue, so a shard that hangs delays only
// the calls that need it.
type node struct {
	backend *backend
	client  *redis.Client
	queue   *batch.Queue[[]*step]
	// health is nil when the node must be inspected before its next batch.
	health atomic.Pointer[health]
	// crossesSlots is set while a script call may reach several of a cluster's slots.
	crossesSlots atomic.Bool
	// expectsLongLogsFor counts down the refreshes since a script call met a long log.
	expectsLongLogsFor atomic.Int64

	replication   replication
	history       history
	confirmations confirmations

	// refreshing is set while [backend.watch] has a goroutine for the node.
	refreshing atomic.Bool
	// silentRefreshes counts the refreshes in a row that found a silent replica. Only
	// that goroutine uses it.
	silentRefreshes int
}

func newNode(b *backend, client *redis.Client) *node {
	// The application's timeouts may be too short for WAIT, or endless.
	n := &node{backend: b, client: client.WithTimeout(b.timeout)}
	lanes := b.lanes
	if b.cluster != nil {
		// The other shards already keep a client busy, and a second lane would halve each batch.
		lanes = 1
	}
	n.queue = batch.New(batch.Config[[]*step]{
		Flush: n.flush, Timeout: b.timeout, Lanes: lanes, SpareLanes: b.lanes - lanes, MaxWeight: maxChecks,
		Gathers:  b.cluster != nil, // a shard's callers come back from all the others
		Punctual: client.Options().ContextTimeoutEnabled,
	})
	return n
}

// name says which server the node is, for messages.
func (n *node) name() string {
	if isFailoverClient(n.client) {
		return "the Sentinels' primary"
	}
	return n.client.Options().Addr
}

// canFailOver reports whether Sentinels or a cluster may promote a replica.
func (n *node) canFailOver() bool { return n.backend.cluster != nil || isFailoverClient(n.client) }

// A job is steps that wait in a queue together.
type job = batch.Job[[]*step]

// errStepFailed says that a job is done, and that its steps have errors of their own.
var errStepFailed = errors.New("a step failed")

// do queues the steps as one job, and waits until [node.flush] has answered them. Pass
// its error to [step.ownError].
func (n *node) do(ctx context.Context, steps ...*step) error {
	for _, s := range steps {
		s.err = nil
	}
	awaitFlush, err := n.queue.Try(ctx, steps, countChecks(steps))
	for _, s := range steps {
		s.awaitFlush = awaitFlush
	}
	return err
}

// ownError returns the step's error, given that of its job. A flush may still be writing
// s.err if the job failed in any other way.
func (s *step) ownError(jobErr error) error {
	if errors.Is(jobErr, errStepFailed) {
		return s.err
	}
	return jobErr
}
