package diskstore

import (
	"context"
	"encoding/hex"
	"sync/atomic"

	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
)

// A storedRule is a rule that the manifest lists.
type storedRule struct {
	table memory.Table
	// number stands for the rule in journals and snapshots. It is changed only with both
	// Store.mu and manifestKeeper.mu locked.
	number    uint64
	retention int64
	// version is the version of the manifest that must be saved before an entry is
	// written under the rule.
	version atomic.Uint64
}

// tableName names a rule in the tables and the manifest.
func tableName(r digest.Rule) string { return hex.EncodeToString(r.ID[:]) }

// tablesByNumber returns the tables by the numbers of their rules.
func (k *manifestKeeper) tablesByNumber() map[uint64]memory.Table {
	k.mu.Lock()
	defer k.mu.Unlock()
	tables := make(map[uint64]memory.Table, len(k.rules))
	for _, r := range k.rules {
		tables[r.number] = r.table
	}
	return tables
}

// openTables gives a ledger its tables and stored rules. If that lengthens a retention,
// it returns a version that must be saved before the ledger is used. A new rule has no
// entry to lose, so it need not be saved until its first entry is.
func (k *manifestKeeper) openTables(policy string, l *ledger) (mustSave uint64, err error) {
	var rules []store.Rule
	for _, r := range l.rules {
		rules = append(rules, store.Rule{Name: tableName(r.Rule), Window: r.window, OftenUnused: r.oftenUnused})
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return 0, store.ErrClosed
	}
	opened, err := k.tables.Open(context.Background(), policy, rules)
	if err != nil {
		return 0, err
	}
	l.tables = opened.(*memory.Ledger)
	for i, r := range rules {
		stored, known := k.rules[r.Name]
		if known {
			k.lengthenLocked(stored, r.Window)
			// Another ledger may just have lengthened it, and not yet saved that.
			mustSave = max(mustSave, stored.version.Load())
		} else {
			stored = &storedRule{table: l.tables.Table(i), retention: r.Window}
			k.rules[r.Name] = stored
			k.assignNumberLocked(stored)
		}
		l.rules[i].stored = stored
	}
	return mustSave, nil
}

func (k *manifestKeeper) assignNumberLocked(r *storedRule) {
	k.current.LastRule++
	k.version++
	r.number = k.current.LastRule
	r.version.Store(k.version)
}

// A burst is the retentions that have been lengthened since the last round of upkeep.
// Once they are many, the manifest gives every rule a retention of at least floor, so that
// the rest need no write each. Retaining too much for a second changes no answer.
//
// Without this, a reload would write the whole manifest for each window that it lengthens,
// and take about 70 times as long for 1,000 of them.
type burst struct {
	writes  int
	floor   int64
	version uint64 // it has every retention in the burst
}

const writesBeforeFloor = 8

// lengthenLocked makes a rule's retention at least as long as a window.
func (k *manifestKeeper) lengthenLocked(r *storedRule, window int64) {
	if window <= r.retention {
		return
	}
	if window > k.burst.floor {
		k.version++
		k.burst.writes++
		k.burst.version = k.version
		if k.burst.writes > writesBeforeFloor {
			k.burst.floor = min(2*window, store.MaxWindow.Microseconds())
		}
	}
	r.retention = window
	r.version.Store(max(r.version.Load(), k.burst.version))
}

// endBurst makes a version in which each rule has its own retention again, and returns
// it. It returns 0 if the burst had set no floor.
func (k *manifestKeeper) endBurst() (version uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.burst.floor > 0 {
		k.version++
		version = k.version
	}
	k.burst = burst{}
	return version
}

// prune calls emptyTable, which empties the table of a rule that is not in use, if there
// is one. The rule then gets a new number, so that a restart passes over its old entries.
// The caller has locked Store.mu.
func (k *manifestKeeper) prune(emptyTable func() (rule string, ok bool)) (pruned bool, err error) {
	k.mu.Lock()
	rule, pruned := emptyTable()
	if pruned {
		k.assignNumberLocked(k.rules[rule])
	}
	version := k.version
	k.mu.Unlock()
	if !pruned {
		return false, nil
	}
	return true, k.save(version)
}

// shortenRetentions gives up the retention that no ledger needs, drops the rules that
// have neither a ledger nor an entry, and saves every change so far.
func (k *manifestKeeper) shortenRetentions() error {
	k.endBurst()
	k.mu.Lock()
	k.tables.Relax()
	for id, r := range k.rules {
		retention := r.table.Retention()
		switch {
		case r.table.Dropped():
			delete(k.rules, id)
			k.version++
		case retention != r.retention:
			r.retention = retention
			k.version++
		}
	}
	version := k.version
	k.mu.Unlock()
	return k.save(version)
}
