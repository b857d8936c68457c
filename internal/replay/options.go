package replay

import (
	"io"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// Stdin is the path that stands for Options.Stdin.
const Stdin = "-"

// Options says what to replay, and how.
type Options struct {
	Policy *policy.Policy
	// Options says how to read the files. Its Fields are taken from the policy.
	logfile.Options
	// SkipBad counts bad lines instead of stopping at the first.
	SkipBad bool
	// Count, if set, has only the requests that meet every condition recorded. The others
	// are judged as a reservation that is refunded at once.
	Count []logfile.Condition
	// Timeline has a summary count the requests in steps of time, for [Summary.WriteHTML].
	Timeline bool
	Stdin    io.Reader
	// Progress may be nil.
	Progress *Progress
	// HowManyFit returns how many blocks of a size the memory has room for, or an error
	// if it has room for none. If it is nil, there is no limit.
	HowManyFit func(bytes int64) (int64, error)
}
