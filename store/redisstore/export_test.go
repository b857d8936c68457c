package redisstore

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// NewOnClock is New on a test's clock, which turns expiry off. With tinyRuns, a
// log of a few dozen entries is a tree several levels deep.
func NewOnClock(ctx context.Context, client redis.UniversalClient, options Options, clock func() time.Time, tinyRuns bool) (*Store, error) {
	sizes := defaultRunSizes
	if tinyRuns {
		sizes = runSizes{short: 3, leaf: 2, fan: 3}
	}
	// With one lane, batches reach a server in the order that they read the clock.
	b, err := newBackend(options, tuning{newScripts(sizes), 1, func() int64 { return clock().UnixMicro() }, 1 << 46})
	if err != nil {
		return nil, err
	}
	return start(ctx, b, client, options)
}

// Key returns the Redis key of a log.
func (s *Store) Key(policy, rule, key string) string {
	r := s.backend.secret.Rule(policy, rule)
	return s.backend.layout.log(r.Sum(key))
}

// CrossingScript returns the digest of the script that reaches several slots.
func (s *Store) CrossingScript() string { return s.backend.scripts.acrossSlots.sha }

// LeaveHold takes a hold of one unit and never confirms it, as an instance does
// that dies in the middle of a request.
func (s *Store) LeaveHold(ctx context.Context, policy, rule, key string, window time.Duration) error {
	p := &split{backend: s.backend, ticket: remote.NewTicket(), deadline: deadline{ctx: ctx, at: time.Now().Add(s.backend.timeout)}}
	p.deadline.enforce()
	defer p.deadline.stop()
	r, micros := s.backend.secret.Rule(policy, rule), window.Microseconds()
	return p.runParts(remote.Spend, []*part{{logs: []remote.Log{{Digest: r.Sum(key), Window: micros, Retain: micros, Check: &store.Check{Cost: 1, Limit: 1}}}}})
}

// AwaitBackground waits until the holds of calls that have returned are confirmed or released.
func (s *Store) AwaitBackground() { s.backend.background.Wait() }

// StopPeeking has the next split request take its holds at once, as in a new store.
func (s *Store) StopPeeking() { s.backend.peeksLeft.Store(0) }

// DoOnWindows performs an operation on one log for each window, and returns which
// of them say that they were refunded. Their entries are all retained for a day.
func (s *Store) DoOnWindows(ctx context.Context, op remote.Op, ticket *store.Ticket, windows ...time.Duration) ([]bool, error) {
	checks := slices.Repeat([]store.Check{{Cost: 1, Limit: 1}}, len(windows))
	request := remote.NewRequest(op, &store.Call{Checks: checks, Ticket: *ticket})
	rule := s.backend.secret.Rule("p", "")
	for i, window := range windows {
		log := &request.Logs[i]
		log.Digest, log.Window, log.Retain = rule.Sum(window.String()), window.Microseconds(), (24 * time.Hour).Microseconds()
	}
	err := s.backend.Do(ctx, request)
	*ticket = request.Call.Ticket
	var refunded []bool
	for _, log := range request.Logs {
		refunded = append(refunded, log.Refunded)
	}
	return refunded, err
}
