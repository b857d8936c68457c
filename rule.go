package rollcap

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
)

// Bounds on rules and requests. A value outside them is an [ErrInvalid].
const (
	MaxLimit    = store.MaxLimit
	MinWindow   = time.Millisecond
	MaxWindow   = store.MaxWindow
	MaxRules    = 256
	MaxKeyBytes = 4096
	MaxChecks   = 256
	// MaxBan is a day short of MaxWindow, which the default Remember adds.
	MaxBan        = MaxWindow - 24*time.Hour
	MaxBanLengths = store.MaxBanLengths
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
	// ChargeAfter is for a cost that is known only afterwards. The rule refuses a request
	// when it has no room for one unit, and records only what [Limiter.Charge] brings.
	ChargeAfter bool
	// Ban, if set, has the rule go on refusing a key once it has refused it.
	Ban *Ban
}

// A Ban says for how long a rule bans a key that it refuses:
//
//	&rollcap.Ban{Lengths: []time.Duration{15 * time.Minute, time.Hour, 24 * time.Hour}}
//
// The first refusal starts a ban of the first length, a refusal after that ban starts the
// next, and the last repeats. The key is back at the first once Remember has passed since
// its last ban began. Each length is MinWindow to MaxBan.
type Ban = store.Bans

// Validate returns the [ErrInvalid] that [Open] would for this rule alone, or nil.
func (r Rule) Validate() error {
	if decision.IsHidden(r.Name) {
		return fmt.Errorf("%w: the rule's name is one that the limiter keeps for itself", ErrInvalid)
	}
	if err := validateLimit(r.Limit); err != nil {
		return err
	}
	if r.Window < MinWindow || r.Window > MaxWindow {
		return fmt.Errorf("%w: window %v, want 1ms to 366 days", ErrInvalid, r.Window)
	}
	if r.Ban != nil {
		return validateBan(r.Ban)
	}
	return nil
}

func validateBan(ban *Ban) error {
	n := len(ban.Lengths)
	if n < 1 || n > MaxBanLengths {
		return fmt.Errorf("%w: a ban with %d lengths, want 1 to %d", ErrInvalid, n, MaxBanLengths)
	}
	for _, length := range ban.Lengths {
		if length < MinWindow || length > MaxBan {
			return fmt.Errorf("%w: a ban of %v, want 1ms to 365 days", ErrInvalid, length)
		}
	}
	switch {
	case ban.Remember == 0:
		return nil
	case n == 1:
		return fmt.Errorf("%w: remember does nothing for a ban of one length: remove it, or list longer bans", ErrInvalid)
	case ban.Remember > MaxWindow:
		return fmt.Errorf("%w: remember %v, want at most 366 days", ErrInvalid, ban.Remember)
	}
	longestBeforeLast := slices.Max(ban.Lengths[:n-1])
	if ban.Remember <= longestBeforeLast {
		return fmt.Errorf("%w: remember %v ends during the ban of %v, so no later ban would start: make it longer", ErrInvalid, ban.Remember, longestBeforeLast)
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
		if err := r.Validate(); err != nil {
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
