package rollcap

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcap/rollcap/store"
)

// Reset forgets the entries and the bans of key in the named rules, in one step. A
// limiter with one rule needs no name.
func (l *Limiter) Reset(ctx context.Context, key string, rules ...string) error {
	if len(rules) == 0 {
		if len(l.rules) > 1 {
			return fmt.Errorf("%w: the limiter has %d rules, so Reset needs the names of those to reset", ErrInvalid, len(l.rules))
		}
		rules = []string{l.rules[0].Name}
	}
	var logs []store.Log
	for _, name := range rules {
		log, err := l.logOf(name, key)
		if err != nil {
			return err
		}
		if slices.Contains(logs, log) {
			continue
		}
		logs = append(logs, log)
		ban := l.plan.BanCheck(log.Rule)
		if ban != nil {
			logs = append(logs, store.Log{Rule: ban.Rule, Key: key})
		}
	}
	if err := l.usable(ctx); err != nil {
		return err
	}
	defer l.waiters.wake(logs)
	if l.fallback != nil {
		if err := l.fallback.ledger.Reset(ctx, logs); err != nil {
			return err
		}
	}
	return l.ledger.Reset(ctx, logs)
}
