// Package batch combines concurrent calls into one sync, script call or transaction.
//
// A caller gives an item to [Queue.Do], which makes it a job. A lane is a goroutine that
// takes the waiting jobs as a batch, passes them to [Config].Flush, and repeats until none
// waits. So a job waits for a flush in progress, but never for callers that have yet to come.
//
// queue.go has the callers' side, lane.go the flushing side, and job.go what passes between
// them. overload.go tells a store that has too much to do from one that is down.
package batch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rollcap/rollcap/store"
)

const defaultMaxWaiting = 16 << 10

// Timeout returns the user's timeout, or the default for 0.
func Timeout(timeout time.Duration) (time.Duration, error) {
	if timeout < 0 {
		return 0, fmt.Errorf("%w: timeout %v, want a positive one, or 0 for %v", store.ErrInvalid, timeout, store.DefaultTimeout)
	}
	return cmp.Or(timeout, store.DefaultTimeout), nil
}

// A Config describes a queue.
type Config[T any] struct {
	// Flush does the jobs, which are in order of arrival. Its error goes to each
	// job that has none of its own. ctx ends after Timeout, and neither the end of the
	// flush nor any caller's cancellation or deadline reaches it. Flush must not keep the slice or jobs.
	Flush func(ctx context.Context, jobs []*Job[T]) error
	// Timeout bounds each caller's wait, and each flush.
	Timeout time.Duration
	// Lanes is how many flushes may run at once; 1 if zero.
	Lanes int
	// SpareLanes is how many more may run, each only for a full batch and only
	// while flushes are quick.
	SpareLanes int
	// MaxWeight bounds the sum of the weights in a batch, unless one job alone passes it.
	MaxWeight int
	// MaxWaiting bounds the jobs that no flush has taken yet; 16,384 if zero.
	MaxWaiting int
	// Gathers has a lane yield to callers that are ready to run before it takes a small batch.
	// On disk, the server admits about a tenth more over gRPC with it.
	Gathers bool
	// Linger is how long a lane's goroutine stays to run later lanes. A new one must grow
	// its stack, which is a fifth of a lone caller's unsynced admission on disk.
	Linger time.Duration
	// Punctual promises that Flush returns when ctx ends. A lone caller that
	// cannot be cancelled then flushes on its own goroutine, which saves about a
	// third of its CPU time on Redis.
	Punctual bool
}
