package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/batch"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A backend implements [remote.Backend].
type backend struct {
	tuning
	client redis.UniversalClient
	// Either cluster or single is set.
	cluster *redis.ClusterClient
	single  *node
	// endpoint is nil if the client is the application's.
	endpoint *endpoint

	layout          layout
	secret          digest.Secret
	timeout         time.Duration
	waitForReplicas bool
	volatile        bool

	// checkpoints has the last checkpoint that the store wrote in each slot, or nil.
	checkpoints []atomic.Pointer[checkpoint]
	losses      atomic.Int64
	logger      *slog.Logger
	// evictionLog keeps a server that evicts all the time from flooding the log.
	evictionLog faultlog.Log

	// peeksLeft is how many more split requests are to peek before they take holds.
	peeksLeft atomic.Int32
	// background has the goroutines that end holds after their calls have returned.
	background sync.WaitGroup

	mu sync.Mutex
	// closing is set once no goroutine may be added to background.
	closing bool
	// nodes is nil once the backend is closed.
	nodes map[*redis.Client]*node
}

// tuning has the values that only tests change.
type tuning struct {
	scripts scripts
	// lanes is how many batches a primary may have in flight.
	lanes int
	// now returns store.Clock, or a time to use in place of the server's.
	now func() int64
	// grace is the milliseconds by which a key outlasts its entries.
	grace int64
}

func defaultTuning() tuning {
	return tuning{scripts: newScripts(defaultRunSizes), lanes: 2, now: func() int64 { return store.Clock }, grace: 1}
}

// newBackend checks the options. The backend still needs [backend.useClient].
func newBackend(options Options, t tuning) (*backend, error) {
	secret, err := digest.NewSecret(options.Secret)
	if err != nil {
		return nil, err
	}
	timeout, err := batch.Timeout(options.Timeout)
	if err != nil {
		return nil, err
	}
	if options.ClusterSlots < 0 || options.ClusterSlots > maxSlots {
		return nil, fmt.Errorf("%w: %d cluster slots, want 1 to %d", store.ErrInvalid, options.ClusterSlots, maxSlots)
	}
	logger := cmp.Or(options.Logger, slog.Default())
	return &backend{
		tuning:          t,
		secret:          secret,
		timeout:         timeout,
		waitForReplicas: !options.SkipReplicaWait,
		volatile:        options.Volatile,
		logger:          logger,
		evictionLog:     faultlog.Log{Logger: logger},
		nodes:           map[*redis.Client]*node{},
	}, nil
}

// useClient gives the backend its client, and the layout of keys that suits it.
func (b *backend) useClient(client redis.UniversalClient, slots int) error {
	single, _ := client.(*redis.Client)
	cluster, _ := client.(*redis.ClusterClient)
	switch {
	case single != nil:
		b.single = newNode(b, single)
		b.nodes[single] = b.single
		b.client = b.single.client
		b.layout = plainLayout
	case cluster != nil:
		b.cluster = cluster
		b.client = cluster
		b.layout = clusterLayout(slots)
	default:
		return fmt.Errorf("%w: the client is a %T, want a *redis.Client or *redis.ClusterClient that is not nil", store.ErrInvalid, client)
	}
	b.checkpoints = make([]atomic.Pointer[checkpoint], len(b.layout))
	return nil
}

// Do implements [remote.Backend].
func (b *backend) Do(ctx context.Context, request *remote.Request) error {
	d := deadline{ctx: ctx, at: monotonicNow().Add(b.timeout)}
	defer d.stop()
	logs := b.layout.place(request)
	if request.Op == remote.Reserve && len(b.layout) > 1 {
		request.Call.Ticket = b.layout.newTicket(&logs[0])
	}
	err := b.doInOneStep(&d, request, logs)
	if errors.Is(err, errMustSplit) {
		d.enforce()
		err = b.doSplit(d, request, logs)
	}
	if err != nil {
		return b.timeoutError(ctx, err)
	}
	finishID(request.Call)
	return nil
}

// doInOneStep performs a request on the logs that were placed for it, or returns
// errMustSplit if no one script call can.
func (b *backend) doInOneStep(d *deadline, request *remote.Request, logs []remote.Log) error {
	fits := b.fitOneCall(d.ctx, logs)
	if !fits {
		return errMustSplit
	}
	call := request.Call
	s := &step{op: request.Op, ticket: call.Ticket, replaces: call.Replaces, wantNextFree: call.WantNextFree, logs: logs, startsBans: true}
	if err := b.runPastHolds(d, s); err != nil {
		return err
	}
	if s.receipt.isHeld() && spends(s.op) { // the original was split, and may not be complete
		return errMustSplit
	}
	metHolds := func(log remote.Log) bool { return log.OnlyHoldsRefuse }
	if s.refused && spends(s.op) && slices.ContainsFunc(logs, metHolds) {
		b.startBans(d, call, logs)
	}
	request.Entries, call.Repeated = s.entries, s.repeated
	if s.repeated {
		call.Ticket = s.receipt.ticket
	}
	if judges(s.op) {
		finishVerdicts(logs, spends(s.op) && !s.refused && !s.repeated)
	}
	reportRefunds(request, logs)
	return s.notRecorded
}

// runPastHolds runs a step, and runs it again for as long as only other requests' holds
// refuse it, since those may yet be released. It accepts the refusal once little of the
// timeout is left.
func (b *backend) runPastHolds(d *deadline, s *step) error {
	for attempt := 0; ; attempt++ {
		if err := b.run(d, s); err != nil {
			return err
		}
		if !s.onlyHoldsRefuse || !spends(s.op) || time.Until(d.at) < b.timeout/4 {
			return nil
		}
		if err := d.pause(attempt); err != nil {
			return err
		}
		s.alone, s.asking = false, false
	}
}

// goUnlessClosing starts work that close waits for, and reports whether it did.
func (b *backend) goUnlessClosing(work func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closing {
		b.background.Go(work)
	}
	return !b.closing
}

// close waits for the calls in progress.
func (b *backend) close() {
	b.mu.Lock()
	b.closing = true
	b.mu.Unlock()
	b.background.Wait()

	b.mu.Lock()
	nodes := b.nodes
	b.nodes = nil
	b.mu.Unlock()
	for _, n := range nodes {
		n.queue.Close()
	}
}
