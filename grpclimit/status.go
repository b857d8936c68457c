package grpclimit

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/wire"
)

// A rejection is the answer to a call that is not admitted.
type rejection struct {
	err error
	// pushback is the wait before gRPC may retry by itself, or rollcap.Never.
	// Zero leaves that to the client's policy.
	pushback time.Duration
}

// send sets the call's trailer, and returns the error to end it with.
func (r *rejection) send(ctx context.Context) error {
	if r.pushback == 0 {
		return r.err
	}
	millis := int64(-1)
	if r.pushback != rollcap.Never {
		millis = wire.RoundUp(r.pushback, time.Millisecond)
	}
	// This fails only if there is no client left to tell.
	_ = grpc.SetTrailer(ctx, metadata.MD{"grpc-retry-pushback-ms": {strconv.FormatInt(millis, 10)}})
	return r.err
}

// A violation names a rule in a refusal.
type violation = errdetails.QuotaFailure_Violation

func violationOf(rule rollcap.Rule) *violation {
	return &violation{
		Subject:     strings.ToValidUTF8(cmp.Or(rule.Name, "default"), "\uFFFD"), // or it would not marshal
		Description: fmt.Sprintf("at most %d in any %v", rule.Limit, rule.Window),
	}
}

// exhausted takes a violation for each of the result's checks. It names only the
// rules that set the wait, or a blocked caller could probe other keys for free.
func exhausted(violations []*violation, result *rollcap.Result) *rejection {
	quota := new(errdetails.QuotaFailure)
	for i, check := range result.Checks {
		if check.RetryAfter == result.RetryAfter {
			quota.Violations = append(quota.Violations, violations[i])
		}
	}
	message, details := "rate limit exceeded; waiting will not help", []protoadapt.MessageV1{quota}
	if result.RetryAfter != rollcap.Never {
		message = "rate limit exceeded; retry in " + result.RetryAfter.String()
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(result.RetryAfter)})
	}
	refusal := status.New(codes.ResourceExhausted, message)
	if detailed, err := refusal.WithDetails(details...); err == nil {
		refusal = detailed
	}
	return &rejection{err: refusal.Err(), pushback: result.RetryAfter}
}

func invalid(ctx context.Context, wanted string) *rejection {
	return failure(ctx, codes.InvalidArgument, "the rate limit needs "+wanted)
}

func unavailable(ctx context.Context) *rejection {
	return failure(ctx, codes.Unavailable, "the rate limit cannot be checked now")
}

// failure gives a call that has ended the code of its ending. It asks ctx, since
// a store's own timeout can also match [context.DeadlineExceeded].
func failure(ctx context.Context, code codes.Code, message string) *rejection {
	if err := ctx.Err(); err != nil {
		return &rejection{err: status.FromContextError(err).Err()}
	}
	return &rejection{err: status.Error(code, message)}
}

// codeOf returns the code that the server sends for a handler's error.
func codeOf(err error) codes.Code {
	if s, ok := status.FromError(err); ok {
		return s.Code()
	}
	return status.FromContextError(err).Code()
}
