package rollcap

import (
	"fmt"
	"time"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// validate checks a request that has one key for each rule.
func (l *Limiter) validate(keys []string) error {
	if err := l.validateKeyCount(keys); err != nil {
		return err
	}
	if l.cost < 1 {
		return costError(l.cost)
	}
	for i, key := range keys {
		if invalidKey(key) {
			return l.keyError(i, key)
		}
	}
	return nil
}

func (p *policy) validateKeyCount(keys []string) error {
	if len(keys) != len(p.rules) {
		return p.keyCountError(len(keys))
	}
	return nil
}

func (p *policy) keyCountError(keys int) error {
	return fmt.Errorf("%w: %d keys for %d rules, want one key for each rule", ErrInvalid, keys, len(p.rules))
}

func validateTime(t time.Time) error {
	if seconds := t.Unix(); seconds < 0 || seconds >= window.EndOfTime/1e6 {
		return fmt.Errorf("%w: time %s, want one from 1970 to the year 2200", ErrInvalid, t.UTC().Format(time.RFC3339))
	}
	return nil
}

func invalidKey(key string) bool { return len(key) < 1 || len(key) > MaxKeyBytes }

func (p *policy) keyError(rule int, key string) error {
	return fmt.Errorf("%w: the key for %s has %d bytes, want 1 to %d", ErrInvalid, p.rules[rule].label(rule), len(key), MaxKeyBytes)
}

func costError(cost int) error {
	return fmt.Errorf("%w: cost %d, want 1 or more", ErrInvalid, cost)
}

// ruleIndex returns the index of the named rule, or -1.
func (p *policy) ruleIndex(name string) int {
	if p.ruleIndexes != nil {
		i, found := p.ruleIndexes[name]
		if !found {
			return -1
		}
		return i
	}
	for i := range p.rules {
		if p.rules[i].Name == name {
			return i
		}
	}
	return -1
}

// ruleNameError does not quote the name, which may be a key passed in its place.
func (p *policy) ruleNameError() error {
	names := make([]string, len(p.rules))
	for i, r := range p.rules {
		names[i] = r.Name
	}
	return fmt.Errorf("%w: no rule has that name, want one of %q", ErrInvalid, names)
}

// logOf returns a key's log in the named rule.
func (p *policy) logOf(ruleName, key string) (store.Log, error) {
	log := store.Log{Rule: p.ruleIndex(ruleName), Key: key}
	switch {
	case log.Rule < 0:
		return log, p.ruleNameError()
	case invalidKey(key):
		return log, p.keyError(log.Rule, key)
	}
	return log, nil
}
