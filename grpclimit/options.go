package grpclimit

import (
	"context"
	"log/slog"
	"strings"

	"google.golang.org/grpc/codes"
)

// A Call is what a guard is asked to judge.
type Call struct {
	// Method is the full name, such as "/bank.Accounts/ResetPassword".
	Method string
	// Message is the request as the server's codec decoded it. It is nil when a
	// stream opens.
	Message any
}

// attr names the call in a log.
func (c Call) attr() slog.Attr { return slog.String("method", c.Method) }

// Options adjust a [Guard]. Their functions are called concurrently.
type Options struct {
	// Cost returns the units that a call spends, 1 by default. Less than 1 makes
	// the call INVALID_ARGUMENT.
	Cost func(ctx context.Context, call Call) int
	// Estimates give what to charge until the handler calls [ReportCost], in place of
	// Cost. They are listed by the rule's name or, for a policy file, by its cost field.
	// Less than 0 makes the call INVALID_ARGUMENT.
	Estimates map[string]func(ctx context.Context, call Call) int
	// Skip lets a call through unjudged and without keys. See [IsHealthCheck].
	Skip func(ctx context.Context, call Call) bool
	// Count reports whether a call that ended with code stays charged; by default
	// all do. Every call is charged before its handler runs, so that a burst cannot
	// pass the limit, and it stays charged if the handler panics.
	// [Guard.StreamMessages] ignores Count.
	Count func(code codes.Code) bool
	// Logger gets the store's errors, at most one a second; clients are not shown
	// them. The default is [slog.Default].
	Logger *slog.Logger
}

// IsHealthCheck reports whether a call is to the standard health service. It
// fits Options.Skip.
func IsHealthCheck(_ context.Context, call Call) bool {
	return strings.HasPrefix(call.Method, "/grpc.health.v1.Health/")
}
