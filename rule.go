package rollcap

import (
	"fmt"
	"time"

	"github.com/rollcap/rollcap/store"
)

// Bounds on rules and requests. A value outside them is an [ErrInvalid].
const (
	MaxLimit    = store.MaxLimit
	MinWindow   = time.Millisecond
	MaxWindow   = store.MaxWindow
	MaxRules    = 256
	MaxKeyBytes = 4096
	MaxChecks   = store.MaxChecks
)

// A Rule allows at most Limit units for each key in any rolling Window.
type Rule struct {
	// Name tells the rules of one limiter apart. A lone rule needs none.
	Name string
	// Limit is 0 to MaxLimit. Zero refuses everything.
	Limit int
	// Window is MinWindow to MaxWindow. Digits finer than a microsecond are
	// dropped.
	Window time.Duration
}

func (r Rule) validate() error {
	if err := validateLimit(r.Limit); err != nil {
		return err
	}
	if r.Window < MinWindow || r.Window > MaxWindow {
		return fmt.Errorf("%w: window %v, want 1ms to 366 days", ErrInvalid, r.Window)
	}
	return nil
}

func validateLimit(limit int) error {
	if limit < 0 || limit > MaxLimit {
		return fmt.Errorf("%w: limit %d, want 0 to %d", ErrInvalid, limit, MaxLimit)
	}
	return nil
}

func validateRules(rules []Rule) error {
	if len(rules) < 1 || len(rules) > MaxRules {
		return fmt.Errorf("%w: %d rules, want 1 to %d", ErrInvalid, len(rules), MaxRules)
	}
	named := make(map[string]bool, len(rules))
	for i, r := range rules {
		if err := r.validate(); err != nil {
			return fmt.Errorf("%w (%s)", err, r.label(i))
		}
		if r.Name == "" && len(rules) > 1 {
			return fmt.Errorf("%w: %s has no name, which only a lone rule may omit", ErrInvalid, r.label(i))
		}
		if named[r.Name] {
			return fmt.Errorf("%w: two rules are named %q, want unique names", ErrInvalid, r.Name)
		}
		named[r.Name] = true
	}
	return nil
}

// label names the rule at index i in an error message.
func (r Rule) label(i int) string {
	if r.Name == "" {
		return fmt.Sprintf("rule %d", i+1)
	}
	return fmt.Sprintf("rule %q", r.Name)
}
