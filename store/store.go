// Package store is the interface between a limiter and the place that keeps its
// logs. Only authors of stores need it; package storetest checks their work.
//
// Times are Unix microseconds and durations are microseconds. The limiter
// validates every argument before a store sees it.
package store

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"
)

// The most that a limiter asks of a store.
const (
	MaxLimit  = 1_000_000_000
	MaxWindow = 366 * 24 * time.Hour
	// MaxChecks allows for 256 checks of rules, the bans of each, and an id.
	MaxChecks = 2*256 + 1
)

// DefaultTimeout is how long a call waits for a disk or shared store, unless the user
// sets another time.
const DefaultTimeout = time.Second

// A Store keeps logs, each identified by a policy name, a rule name and a key.
// It keeps a digest of the key, never its text.
type Store interface {
	// Open returns one limiter's view of a policy's logs. Entries recorded
	// under the same names still count, whatever the window was, and an entry
	// is kept for the longest window of the ledgers that are open on its rule.
	Open(ctx context.Context, policy string, rules []Rule) (Ledger, error)
}

// A Rule is one of a ledger's rules.
type Rule struct {
	Name string
	// Limit is the usual one. The limit that applies comes with each [Check].
	Limit  int64
	Window int64
	// OftenUnused says that most limiters never write under this rule.
	OftenUnused bool
}

// A Ledger judges and records requests. It is safe for concurrent use, and each
// method is one atomic step. It may keep the arguments of a call that it
// abandons with an error.
//
// A ledger that cannot reach its data, or times out, returns an error that
// matches [ErrUnavailable].
type Ledger interface {
	// Decide fills in the verdict of every check. If the call is admitted and
	// is no peek, it records each check that fits, as the check's [Mode] says.
	Decide(ctx context.Context, call *Call) error
	// Refund takes back the entries that the ticket's call made in these logs.
	// Entries already refunded, reset or expired are passed over.
	Refund(ctx context.Context, ticket Ticket, logs []Log) error
	// Reset forgets the entries of these logs.
	Reset(ctx context.Context, logs []Log) error
	// Entries returns the oldest entries in a log's window, at most MaxEntries,
	// by the store's own time. It changes nothing.
	Entries(ctx context.Context, log Log) ([]Entry, error)
	// Close releases the ledger. Its logs stay in the store.
	Close() error
}

// A Log names one key's entries under one rule. No call names a log twice.
type Log struct {
	// Rule is an index into the rules given to Open.
	Rule int
	Key  string
}

// An Op is what a [Call] does when it is admitted.
type Op uint8

// The operations of a call.
const (
	Spend   Op = iota // record the request
	Reserve           // record it so that it can be refunded
	Peek              // change nothing
)

const (
	// Clock is the value of Call.At that has the store take the time from its own clock.
	Clock int64 = -1
	// Never is the wait for something that will not happen.
	Never int64 = math.MaxInt64
)

// A Call is one request. It is admitted if every check that is not a shadow fits.
type Call struct {
	Checks []Check
	// At is Clock or an explicit time. A store that does not take explicit
	// times returns an error that matches [ErrTimeSource].
	At int64
	Op Op
	// WantNextFree asks for Verdict.NextFree, which may cost a second search.
	WantNextFree bool
	// Ticket is set by the store for a Reserve call. It means nothing unless the call
	// is admitted. A repeat gets the ticket of the call that it repeats.
	Ticket Ticket
	// Replaces is the reservation whose entries the checks in mode Replace take back.
	Replaces Ticket
	// Repeated is set by the store if a check in mode Once makes the call a repeat.
	Repeated bool
}

// CopyTo overwrites another call, and reuses its checks. The copy shares no memory with c, not
// even its keys' text.
func (c *Call) CopyTo(to *Call) {
	// Assigning a whole check would move every caller's keys to the heap. These literals
	// name no fields, so they stop compiling if a field is added.
	checks := slices.Grow(to.Checks[:0], len(c.Checks))[:len(c.Checks)]
	for i := range c.Checks {
		from := &c.Checks[i]
		log := Log{from.Rule, strings.Clone(from.Key)}
		checks[i] = Check{log, from.Cost, from.Limit, from.Shadow, from.Mode, from.Since, from.Bans.clone(), from.Verdict}
	}
	*to = Call{checks, c.At, c.Op, c.WantNextFree, c.Ticket, c.Replaces, c.Repeated}
}

// A Check asks whether a log has room for a cost.
type Check struct {
	Log
	Cost  int64
	Limit int64
	// Shadow has the check judged without a say in the call. It is recorded if it
	// fits and the call is admitted.
	Shadow bool
	// Mode, Since and Bans are zero unless the store is a [ModeSupporter].
	Mode Mode
	// Since, unless it is 0, has the entries made at or before that time ignored.
	Since int64
	// Bans is set in mode Ban.
	Bans *Bans
	// Verdict is set by the store.
	Verdict
}

// Refuses reports whether a check that has been judged keeps its call from admission.
func (c *Check) Refuses() bool { return c.Wait != 0 && !c.Shadow }

// A Verdict is a store's answer to a [Check].
type Verdict struct {
	// Room is the limit less the units in the window once the call is done, and
	// at least 0.
	Room int64
	// Wait is 0 if the check fits, else the time until it would, or Never.
	Wait int64
	// NextFree is the time until Room grows: 0 if nothing counts against the
	// limit, and Never if the limit is 0.
	NextFree int64
}

// An Entry is the units that a log recorded in one microsecond.
type Entry struct {
	Units int64
	// Left is the time until they stop counting.
	Left int64
}

// MaxEntries is the most that [Ledger.Entries] returns.
const MaxEntries = 1000

// A Ticket identifies one reserved admission. Only its store interprets it.
type Ticket uint64
