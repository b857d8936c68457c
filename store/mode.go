package store

import (
	"math"
	"time"
)

// A Mode says what a [Check] does. Request ids, true costs and bans are all made of these.
type Mode uint8

const (
	// Enforce refuses the call unless the cost fits, and records the cost if the call is
	// admitted. Every store has this mode.
	Enforce Mode = iota

	// CheckOnly refuses as Enforce does, but records nothing.
	CheckOnly

	// RecordOnly records the cost, which is at most MaxLimit, even if the log then passes
	// its limit. Its Wait is 0.
	RecordOnly

	// Replace takes back the entry that Call.Replaces reserved, if it is still there, and
	// records the cost, which is 0 to MaxLimit. A shadow records the cost only if that
	// entry still counted. The verdict is all zeros.
	Replace

	// Once makes the call a repeat if the log has an entry in its window. Otherwise it
	// records one unit if the call is admitted. It is the call's last check, and its
	// verdict has no wait and AnyRoom.
	//
	// A repeat is admitted whatever the other checks find, so every Wait is 0, and it
	// changes nothing. It returns only once the entry is as durable as a write would be.
	Once

	// Ban keeps the bans of the check before it, and is never a shadow. Each entry is the
	// start of a ban, and its units are the ban's place in Check.Bans.Lengths, from 1.
	//
	// While the newest ban lasts, the check refuses, with no room and the rest of the ban
	// as its Wait and NextFree. Otherwise it has AnyRoom, and the next ban starts if the check
	// before it refuses, the call is no peek, and no check refuses with a wait of Never.
	Ban
)

// AnyRoom is the room of a check that sets no bound.
const AnyRoom int64 = math.MaxInt64

// A ModeSupporter is a [Store] that has modes besides Enforce, and honours Check.Since.
// A limiter that needs a mode which its store lacks fails to open.
type ModeSupporter interface {
	SupportsMode(Mode) bool
}

// Bans are the lengths of a key's bans under one rule.
type Bans struct {
	// Lengths has the length of the first ban, the second and so on. The last repeats.
	Lengths []time.Duration
	// Remember is how long after a ban began the next is still a further one, and not a
	// first. A limiter takes 0 for the longest length plus a day.
	Remember time.Duration
}

func (b *Bans) clone() *Bans {
	if b == nil {
		return nil
	}
	lengths := make([]time.Duration, len(b.Lengths))
	copy(lengths, b.Lengths)
	return &Bans{lengths, b.Remember}
}

// MaxBanLengths is the most lengths that [Bans] has.
const MaxBanLengths = 16
