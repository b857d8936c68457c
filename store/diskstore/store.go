// Package diskstore keeps a limiter's logs in a folder, so that its limits last
// across restarts and crashes. It needs no server, and serves one process.
//
// Decisions come from tables in memory. An admission, a refund or a reset returns
// once it is synced, and concurrent ones share a sync. Peeks, and refusals that start
// no ban, write nothing and wait for none. docs/reference/disk.md has the promises.
//
// To read the code, start at ledger.go, where a call arrives, and follow it to commit.go,
// where it is written. load.go reads a folder back, upkeep.go has the background work,
// and package internal/journal has the files.
package diskstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/diskstore/internal/journal"
	"github.com/rollcap/rollcap/store/internal/batch"
	"github.com/rollcap/rollcap/store/internal/digest"
)

// Errors from [Open], to be matched with [errors.Is].
var (
	// ErrDamaged reports a file that is missing, cut short or altered. The
	// folder is left as it was.
	ErrDamaged = journal.ErrDamaged
	// ErrInUse reports a folder that another store has open.
	ErrInUse = journal.ErrInUse
)

// Options configure a store. The zero Options are right for most.
type Options struct {
	// Secret, of at least 16 random bytes, keys the stored digests. Kept apart
	// from the folder, it stops someone with a copy from testing guesses at
	// keys. A folder opens only with the secret that it was made with.
	Secret []byte
	// Timeout bounds a call's wait for the disk; a second if zero.
	Timeout time.Duration
	// MaxMemory caps the tables, in bytes; rollcap.DefaultMemoryCap if zero.
	// Live entries on disk are loaded even if they pass it.
	MaxMemory int64
	// MaxLoadMemory is the most bytes that Open may load; no limit if zero. Open
	// refuses a folder whose live entries need more.
	MaxLoadMemory int64
	// NoSync acknowledges a change once the operating system has it, and syncs
	// every second. A killed process loses nothing, but a power cut or a failing
	// disk can lose what was not yet synced.
	NoSync bool
	// Logger hears of failures and recoveries; slog.Default() if nil.
	Logger *slog.Logger
}

// A Store implements store.Store. It is safe for concurrent use.
type Store struct {
	folder   *journal.Folder
	secret   digest.Secret
	noSync   bool
	timeout  time.Duration
	logger   *slog.Logger
	clock    *clock
	tables   *memory.Store
	manifest *manifestKeeper
	queue    *batch.Queue[*request]
	health   atomic.Pointer[health]
	records  recordKeeper

	// mu is locked from deciding a batch until it is on disk, so that the order of
	// the journal is the order of decisions.
	mu sync.Mutex
	// journal is nil during a rebuild, and while the disk has no space for one. Only
	// upkeep replaces it, so upkeep may read the field without locking mu.
	journal *journal.Writer
	sizes   fileSizes
	full    error          // why the disk is too full to admit, or nil
	record  journal.Record // the changes of the batch in progress
	newest  int64          // the time of the latest entry

	upkeep    upkeep
	closeOnce sync.Once
}

// Open opens the store in dir, and loads its live entries. A folder that does not
// exist is created, private to the user. The store must be closed.
//
// Bad options, another secret and an unknown format match rollcap.ErrInvalid. A folder
// that is too large for Options.MaxLoadMemory matches rollcap.ErrMemoryCap.
func Open(dir string, options Options) (*Store, error) {
	return open(dir, options, systemClock(), time.Second)
}

// open is Open with a clock, and the time between rounds of upkeep.
func open(dir string, options Options, c *clock, tick time.Duration) (*Store, error) {
	secret, err := digest.NewSecret(options.Secret)
	if err != nil {
		return nil, err
	}
	timeout, err := batch.Timeout(options.Timeout)
	if err != nil {
		return nil, err
	}
	switch {
	case dir == "":
		return nil, fmt.Errorf("%w: the disk store needs the path of a folder", store.ErrInvalid)
	case options.MaxLoadMemory < 0:
		return nil, fmt.Errorf("%w: load limit of %d bytes, want a positive number, or 0 for no limit", store.ErrInvalid, options.MaxLoadMemory)
	case options.MaxMemory < 0:
		return nil, fmt.Errorf("%w: memory cap of %d bytes, want a positive one, or 0 for the default", store.ErrInvalid, options.MaxMemory)
	}
	folder, err := journal.Lock(dir)
	if err != nil {
		return nil, classify(err)
	}
	s := &Store{folder: folder, secret: secret, noSync: options.NoSync, timeout: timeout, clock: c}
	s.logger = cmp.Or(options.Logger, slog.Default()).With("folder", folder.String())
	s.tables = memory.NewDigested(cmp.Or(options.MaxMemory, memory.DefaultCap), c.time)
	if err := s.resume(cmp.Or(options.MaxLoadMemory, math.MaxInt64)); err != nil {
		s.tables.Close()
		return nil, errors.Join(classify(err), folder.Unlock())
	}
	s.health.Store(&health{})
	s.queue = batch.New(batch.Config[*request]{Flush: s.commit, Timeout: timeout, MaxWeight: maxBatchLogs, Gathers: true, Linger: 10 * time.Millisecond})
	s.startUpkeep(tick)
	return s, nil
}

// Ping returns an error unless the store is ready for calls: after a failed write
// until it has rebuilt its tables, while a write hangs, while the disk is full, and
// while a new rule cannot be saved.
func (s *Store) Ping(ctx context.Context) error {
	return s.submit(ctx, &request{kind: ping, pingVersion: s.manifest.latestVersion()})
}

// SetRulesInUse implements store.Pruner. Given the rule names of every policy that is
// in use, it lets the store forget other rules' entries when it needs their memory or space.
func (s *Store) SetRulesInUse(rulesByPolicy map[string][]string) {
	names := make(map[string][]string, len(rulesByPolicy))
	for policy, rules := range decision.WithHidden(rulesByPolicy) {
		for _, rule := range rules {
			names[policy] = append(names[policy], tableName(s.secret.Rule(policy, rule)))
		}
	}
	s.tables.SetRulesInUse(names)
}

// Bytes returns the memory that counts against Options.MaxMemory now.
func (s *Store) Bytes() int64 { return s.tables.Bytes() }

// Close finishes the calls that are waiting, syncs, and releases the folder. Calls
// on the store's limiters then fail with rollcap.ErrClosed.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		s.queue.Close()
		s.stopUpkeep()
		s.health.Store(&health{store.ErrClosed})
		s.manifest.close()
		s.tables.Close()
		if s.journal != nil {
			err = s.journal.Close(s.stamp())
		}
		err = classify(errors.Join(err, s.closeRecords(), s.folder.Unlock()))
	})
	return err
}
