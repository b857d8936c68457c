package httplimit

import (
	"log/slog"
	"net/http"
)

const defaultMaxBodyBytes = 1 << 20

// Options are the settings of a [Guard] that most programs leave alone.
type Options struct {
	// Skip lets a request through without a key, a charge or headers.
	Skip func(*http.Request) bool
	// Cost gives a request's cost in every rule. An error, or a cost below 1, is
	// a 400.
	Cost func(*http.Request) (int, error)
	// Estimates give what to charge until the handler calls [ReportCost], in place of
	// Cost. They are listed by the rule's name or, for a policy file, by its cost field.
	// An error, or an estimate below 0, is a 400.
	Estimates map[string]func(*http.Request) (int, error)
	// Count says whether a reply's status counts against the limit. Handler
	// charges every request beforehand, and refunds one that does not count
	// before its reply is sent. A request stays charged if its handler writes no
	// status or body.
	Count func(status int) bool
	// Reply writes the status and the body in place of [Refusal.Write]. The
	// rate-limit and cache headers are already set.
	Reply func(http.ResponseWriter, *http.Request, Refusal)
	// XRateLimit adds X-RateLimit-Limit, -Remaining and -Reset (a Unix time), for
	// the rule with the least room among those that disclose it.
	XRateLimit bool
	// MaxBodyBytes bounds a body that is read for a key; 1 MiB by default. A
	// larger one is a 413.
	MaxBodyBytes int64
	// Logger gets failures that are not the client's, at most one a second. It is
	// slog.Default() by default.
	Logger *slog.Logger
}
