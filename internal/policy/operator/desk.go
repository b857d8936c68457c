// Package operator keeps what operators set and see, for all the processes on a store:
// overrides, resets by part of a key, the audit trail and the lists of refusals.
//
// All of them are records of a [store.RecordKeeper]. A [Desk] copies the overrides and resets
// into memory, so no decision waits for them. Start at [Policy.Amend], which applies them
// to a request. override.go and reset.go make them, and mirror.go keeps the copy up to date.
// docs/internals/operators.md has the stored format.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/store"
)

// pollEvery is how often an instance asks the store what has changed.
const pollEvery = 250 * time.Millisecond

var errNoStore = fmt.Errorf("%w: the server has yet to reach it", rollcap.ErrUnavailable)

// A Config describes a desk.
type Config struct {
	// Secret is the store's own, or empty. It keys the records' ids, and seals their values.
	Secret []byte
	// LocalSecret seals key text if there is no Secret. It is for a store that serves one
	// instance. Losing it only hides that text.
	LocalSecret []byte
	// Shared says that other instances may use the store.
	Shared bool
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
}

// A Desk is one instance's access to the operators' records. It is safe for concurrent use.
type Desk struct {
	shared bool
	codec  codec
	clock  clock
	faults faultlog.Log
	// keeper is nil until Connect.
	keeper atomic.Pointer[store.RecordKeeper]

	amendments *mirror[amendment]
	audit      auditTrail
	// These are the constants of the same names, except in tests.
	maxOverrides, maxResets, maxEvents int

	mu      sync.Mutex // guards the maps
	indexes map[ruleName]*ruleIndex
	tallies map[string]*tally
}

type ruleName struct{ policy, rule string }

// New returns a desk that has no store yet.
func New(config Config) *Desk {
	d := &Desk{
		shared: config.Shared, codec: newCodec(config),
		maxOverrides: MaxOverrides, maxResets: MaxResets, maxEvents: MaxEvents,
		indexes: map[ruleName]*ruleIndex{}, tallies: map[string]*tally{},
	}
	d.faults.Logger = cmp.Or(config.Logger, slog.Default())
	d.clock.start()
	d.amendments = newMirror(d, "amendments", 128, d.decodeAmendment, d.reindex)
	d.audit.events = newMirror(d, "audit", 64, d.decodeEvent, nil)
	return d
}

// Connect puts the desk on a store, and returns once it has that store's overrides and resets.
func (d *Desk) Connect(ctx context.Context, keeper store.RecordKeeper) error {
	d.keeper.Store(&keeper)
	return d.Sync(ctx)
}

// Disconnect takes the desk off its store. What it has read still applies.
func (d *Desk) Disconnect() { d.keeper.Store(nil) }

// Sync returns once every override and reset that the store had acknowledged applies here.
func (d *Desk) Sync(ctx context.Context) error { return d.amendments.sync(ctx) }

// SinceSync returns how long ago the desk was last known to be up to date, or else was made.
func (d *Desk) SinceSync() time.Duration {
	return duration(d.clock.elapsed() - d.amendments.syncedAt.Load())
}

// Shared reports whether other instances may use the store.
func (d *Desk) Shared() bool { return d.shared }

// SharesKeyText reports whether every instance can show the keys that any has seen.
func (d *Desk) SharesKeyText() bool { return !d.shared || d.codec.values != nil }

// Run follows the store and shares this instance's refusals, until ctx ends.
func (d *Desk) Run(ctx context.Context) {
	var group sync.WaitGroup
	group.Go(func() {
		d.repeat(ctx, pollEvery, d.Sync, "could not read overrides and resets, so the last ones read still apply")
	})
	if d.sharesRefusals() {
		group.Go(func() {
			const failure = "could not share refusals with the other instances"
			d.repeat(ctx, shareEvery, d.ShareRefusals, failure)
			d.report(ctx, failure, d.ShareRefusals(context.WithoutCancel(ctx)))
		})
	}
	group.Wait()
}

func (d *Desk) repeat(ctx context.Context, every time.Duration, step func(context.Context) error, failure string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
		err := step(ctx)
		if ctx.Err() != nil || errors.Is(err, rollcap.ErrClosed) {
			return
		}
		d.report(ctx, failure, err)
	}
}

// report leaves out an outage, which the server logs for itself.
func (d *Desk) report(ctx context.Context, failure string, err error) {
	if err != nil && !errors.Is(err, rollcap.ErrUnavailable) {
		d.faults.Error(ctx, failure, err)
	}
}

// edit makes edits in the store.
func (d *Desk) edit(ctx context.Context, edits []store.RecordEdit) (at int64, err error) {
	keeper := d.keeper.Load()
	if keeper == nil {
		return 0, errNoStore
	}
	return (*keeper).EditRecords(ctx, edits)
}

// list brings copies of sets up to date, and sets the clock.
func (d *Desk) list(ctx context.Context, sets ...*store.RecordSet) error {
	keeper := d.keeper.Load()
	if keeper == nil {
		return errNoStore
	}
	asked := d.clock.elapsed()
	now, err := (*keeper).ListRecords(ctx, sets)
	if err == nil {
		d.clock.set(now, asked)
	}
	return err
}
