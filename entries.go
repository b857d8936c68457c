package rollcap

import (
	"context"
	"time"

	"github.com/rollcap/rollcap/store"
)

// MaxEntries is the most that [Limiter.Entries] returns.
const MaxEntries = store.MaxEntries

// An Entry is the units that a rule admitted for a key in one microsecond.
type Entry struct {
	Units int
	// ExpiresIn is the time until they stop counting.
	ExpiresIn time.Duration
}

// Entries lists what counts against key in the named rule, oldest first, up to
// MaxEntries. It changes nothing.
func (l *Limiter) Entries(ctx context.Context, key, rule string) ([]Entry, error) {
	log, err := l.logOf(rule, key)
	if err != nil {
		return nil, err
	}
	if err := l.usable(ctx); err != nil {
		return nil, err
	}
	stored, err := l.ledger.Entries(ctx, log)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(stored))
	for i, e := range stored {
		entries[i] = Entry{Units: int(e.Units), ExpiresIn: duration(e.Left)}
	}
	return entries, nil
}
