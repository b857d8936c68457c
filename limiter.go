package rollcap

import (
	"slices"
	"sync/atomic"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
)

// A Limiter judges requests against its rules, all or nothing. It is safe for
// concurrent use. Methods that take keys want one for each rule, in rule order,
// of 1 to [MaxKeyBytes] bytes.
type Limiter struct {
	*policy
	cost int
	id   string
}

// A policy is what a limiter shares with its views.
type policy struct {
	rules  []Rule
	ledger store.Ledger
	// local is the same ledger if it is in memory, and otherwise nil. A call through the
	// interface would move its arguments to the heap.
	local  *memory.Ledger
	closed atomic.Bool
	// short says that the memory store's short way can judge the rules.
	short bool
	// firstBan is the check of the first rule's bans, or nil.
	firstBan *store.Check
	// bans and chargesAfter say that some rule does so.
	bans, chargesAfter bool
	// hasModes and canSettle say what the store supports.
	hasModes, canSettle bool

	failOpen bool
	fallback *fallback // nil without Config.Fallback

	plan decision.Plan
	// ruleIndexes is nil for up to fewRules, which are quicker to search.
	ruleIndexes map[string]int
	ownStore    *MemoryStore
	waiters     waitingRoom
}

const fewRules = 8

// isHidden reports whether an index into the plan's rules is that of ids or of bans.
func (p *policy) isHidden(rule int) bool { return rule >= len(p.rules) }

// Rules returns a copy of the limiter's rules.
func (l *Limiter) Rules() []Rule { return slices.Clone(l.rules) }

// WithCost returns a view of the limiter in which each request counts as cost
// units, 1 or more. The view shares everything else, and is free to make:
//
//	d, err := limiter.WithCost(tokens).Allow(ctx, key)
func (l *Limiter) WithCost(cost int) *Limiter { return &Limiter{l.policy, capCost(cost), l.id} }

// Close releases the limiter and all its views. Waiting and later calls fail
// with [ErrClosed].
func (l *Limiter) Close() error {
	wasClosed := l.closed.Swap(true)
	if wasClosed {
		return nil
	}
	l.waiters.wakeAll()
	if l.ownStore != nil {
		defer l.ownStore.Close()
	}
	if l.fallback != nil {
		defer l.fallback.ledger.Close()
	}
	return l.ledger.Close()
}
