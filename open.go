package rollcap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
)

// A Config describes a limiter to [Open].
type Config struct {
	// Name identifies the policy in Store, and is required with one. Limiters
	// with the same name on one store share the logs of rules of the same name.
	Name  string
	Rules []Rule
	// Store keeps the logs. Closing the limiter leaves it open. If it is nil,
	// the limiter has a memory store of its own, with [DefaultMemoryCap].
	Store store.Store
	// FailOpen admits a request unjudged, marked Degraded, in place of [ErrUnavailable].
	FailOpen bool
	// Fallback judges requests by the same rules while Store is unavailable, and marks
	// each answer Degraded. It knows nothing of the store's entries, so each process can
	// admit the limit once more. Limiters may share it, and closing one leaves it open.
	Fallback *MemoryStore
	// RepeatWindow is how long an id or a settle is remembered: MinWindow to MaxWindow,
	// or 0 for [DefaultRepeatWindow].
	RepeatWindow time.Duration
}

func (c *Config) validate() error {
	switch {
	case c.Store != nil && c.Name == "":
		return fmt.Errorf("%w: a limiter that is given a store needs a policy name", ErrInvalid)
	case c.Fallback != nil && c.FailOpen:
		return fmt.Errorf("%w: FailOpen and Fallback are both set, want one of them", ErrInvalid)
	case c.Fallback != nil && (c.Store == nil || c.Store == store.Store(c.Fallback)):
		return fmt.Errorf("%w: a Fallback stands in for another store, so it needs a Store", ErrInvalid)
	case c.RepeatWindow != 0 && (c.RepeatWindow < MinWindow || c.RepeatWindow > MaxWindow):
		return fmt.Errorf("%w: repeat window %v, want 1ms to 366 days", ErrInvalid, c.RepeatWindow)
	}
	return nil
}

// New returns a limiter that keeps its logs in memory.
func New(rules ...Rule) (*Limiter, error) {
	return Open(context.Background(), Config{Rules: rules})
}

// Open returns a limiter on any store.
func Open(ctx context.Context, config Config) (*Limiter, error) {
	if err := cmp.Or(validateRules(config.Rules), config.validate()); err != nil {
		return nil, err
	}
	p := newPolicy(config.Rules)
	p.failOpen = config.FailOpen
	if config.Store == nil {
		p.ownStore = NewMemoryStore(DefaultMemoryCap)
		config.Store, config.Name = p.ownStore, "" // a policy without a name may take the whole cap
	}
	if err := p.makePlan(config.Store, config.RepeatWindow); err != nil {
		return nil, err
	}
	ledger, err := config.Store.Open(ctx, config.Name, p.plan.Rules)
	if err != nil {
		return nil, err
	}
	p.ledger = ledger
	p.local, _ = ledger.(*memory.Ledger)
	p.short = p.local != nil && len(p.rules) == 1 && !p.chargesAfter
	p.firstBan = p.plan.BanCheck(0)
	if notifier, ok := ledger.(store.CloseNotifier); ok {
		p.waiters.storeClosed = notifier.StoreClosed()
	}
	if config.Fallback != nil {
		inMemory, err := config.Fallback.Open(ctx, config.Name, p.plan.Rules)
		if err != nil {
			return nil, errors.Join(err, ledger.Close())
		}
		p.fallback = &fallback{ledger: inMemory.(*memory.Ledger)}
	}
	return &Limiter{policy: p, cost: 1}, nil
}

func newPolicy(rules []Rule) *policy {
	p := &policy{rules: slices.Clone(rules)}
	if len(rules) > fewRules {
		p.ruleIndexes = make(map[string]int, len(rules))
	}
	for i := range p.rules {
		r := &p.rules[i]
		r.Window = r.Window.Truncate(time.Microsecond)
		p.chargesAfter = p.chargesAfter || r.ChargeAfter
		p.bans = p.bans || r.Ban != nil
		if p.ruleIndexes != nil {
			p.ruleIndexes[r.Name] = i
		}
	}
	return p
}

// makePlan plans the policy's checks, unless they need a mode that the store lacks. Ids
// and settles need no setting, so without one they fail only when they are used.
func (p *policy) makePlan(s store.Store, repeatWindow time.Duration) error {
	supporter, hasModes := s.(store.ModeSupporter)
	supports := func(mode store.Mode) bool { return hasModes && supporter.SupportsMode(mode) }
	if supports(store.Once) {
		repeatWindow = cmp.Or(repeatWindow, DefaultRepeatWindow)
	} else if repeatWindow != 0 {
		return lacksFeature("request ids")
	}
	rules := make([]decision.Rule, len(p.rules))
	for i, r := range p.rules {
		rules[i] = decision.Rule(r)
	}
	p.plan = decision.NewPlan(rules, repeatWindow)
	switch {
	case p.bans && !supports(store.Ban):
		return lacksFeature("bans")
	case p.chargesAfter && (!supports(store.CheckOnly) || !supports(store.RecordOnly)):
		return lacksFeature("charging afterwards")
	}
	p.hasModes = hasModes
	p.canSettle = supports(store.Once) && supports(store.Replace) && supports(store.CheckOnly)
	return nil
}

func lacksFeature(feature string) error {
	return fmt.Errorf("%w: the limiter's store does not support %s", ErrInvalid, feature)
}
