package grpclimit

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// A refusal is the answer to a call that is not admitted.
type refusal struct {
	err error
	// pushback is the wait before gRPC may retry by itself, or rollcap.Never.
	// Zero leaves that to the client's policy.
	pushback time.Duration
}

// send sets the call's trailer, and returns the error to end it with.
func (r *refusal) send(ctx context.Context) error {
	if r.pushback == 0 {
		return r.err
	}
	millis := int64(-1)
	if r.pushback != rollcap.Never {
		millis = reply.RoundUp(r.pushback, time.Millisecond)
	}
	// This fails only if there is no client left to tell.
	_ = grpc.SetTrailer(ctx, metadata.MD{"grpc-retry-pushback-ms": {strconv.FormatInt(millis, 10)}})
	return r.err
}

// A violation is an encoded QuotaFailure that names one rule. Protocol buffers decode
// several of them, joined end to end, as one QuotaFailure that names all their rules.
type violation []byte

func newViolation(rule, description string) violation {
	encoded, _ := proto.Marshal(&errdetails.QuotaFailure{Violations: []*errdetails.QuotaFailure_Violation{{
		Subject:     strings.ToValidUTF8(cmp.Or(rule, "default"), "\uFFFD"), // Only UTF-8 can be encoded.
		Description: description,
	}}})
	return encoded
}

func describe(limit int, window time.Duration) string {
	return fmt.Sprintf("at most %d in any %v", limit, window)
}

// violation returns the violation of one of a call's checks. A policy file discloses only
// the limits of its public rules.
func (g *Guard) violation(b *binding, work *workspace, i int) violation {
	check := &work.checks[i]
	switch {
	case work.result.Checks[i].Banned:
		return newViolation(check.Rule, "banned")
	case !b.FromFile():
		return g.violations[i]
	}
	rule := b.PublicRule(check.Rule)
	if rule == nil {
		return newViolation(check.Rule, "")
	}
	return newViolation(check.Rule, describe(*cmp.Or(check.Limit, &rule.Limit), rule.Window))
}

// A statusBuffer is the memory in which the status of a refusal is built, for gRPC to
// copy. Building it with status.WithDetails makes a refusal about 20% slower.
type statusBuffer struct {
	status       spb.Status
	quota, retry anypb.Any
}

// exhausted returns the refusal of a call that is over a limit.
func (g *Guard) exhausted(b *binding, work *workspace) *refusal {
	violations, banned := work.status.quota.Value[:0], false
	for i := range reply.SlowestChecks(work.checks, &work.result) {
		violations = append(violations, g.violation(b, work, i)...)
		banned = banned || work.result.Checks[i].Banned
	}
	return work.status.exhausted(violations, work.result.RetryAfter, banned)
}

func (b *statusBuffer) exhausted(violations violation, wait time.Duration, banned bool) *refusal {
	b.quota.TypeUrl, b.quota.Value = "type.googleapis.com/google.rpc.QuotaFailure", violations
	b.status.Code = int32(codes.ResourceExhausted)
	b.status.Details = append(b.status.Details[:0], &b.quota)

	cause := "rate limit exceeded"
	if banned {
		cause = "banned for exceeding a rate limit"
	}
	if wait == rollcap.Never {
		b.status.Message = cause + "; waiting will not help"
	} else {
		b.status.Message = cause + "; retry in " + wait.String()
		b.addRetryInfo(wait)
	}
	return &refusal{err: status.ErrorProto(&b.status), pushback: wait}
}

// addRetryInfo encodes a RetryInfo by its field numbers. proto.Marshal makes a refusal about
// 10% slower.
func (b *statusBuffer) addRetryInfo(wait time.Duration) {
	const delayField, secondsField, nanosField = 1, 1, 2
	delay := make([]byte, 0, 32)
	delay = protowire.AppendVarint(protowire.AppendTag(delay, secondsField, protowire.VarintType), uint64(wait/time.Second))
	delay = protowire.AppendVarint(protowire.AppendTag(delay, nanosField, protowire.VarintType), uint64(wait%time.Second))
	b.retry.TypeUrl = "type.googleapis.com/google.rpc.RetryInfo"
	b.retry.Value = protowire.AppendBytes(protowire.AppendTag(b.retry.Value[:0], delayField, protowire.BytesType), delay)
	b.status.Details = append(b.status.Details, &b.retry)
}

// A badCall is the client's mistake. Its text says what the call lacks.
type badCall string

func (wanted badCall) Error() string { return "the rate limit needs " + string(wanted) }

// failure returns a refusal with the given code, unless the call was cancelled or timed
// out, in which case the code says so. That is read from ctx and not from an error,
// since a store's own timeout can also match [context.DeadlineExceeded].
func failure(ctx context.Context, code codes.Code, message string) *refusal {
	if err := ctx.Err(); err != nil {
		return &refusal{err: status.FromContextError(err).Err()}
	}
	return &refusal{err: status.Error(code, message)}
}

// codeOf returns the code that the server sends for a handler's error.
func codeOf(err error) codes.Code {
	if s, ok := status.FromError(err); ok {
		return s.Code()
	}
	return status.FromContextError(err).Code()
}
