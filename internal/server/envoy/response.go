package envoy

import (
	"net/http"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

// refusalHeaders are shared among responses. They have no spare capacity, so adding
// to them copies.
var refusalHeaders = []*core.HeaderValue{
	{Key: "content-type", Value: "application/problem+json"},
	{Key: "cache-control", Value: "no-store"},
}

func (c *call) response() *rls.RateLimitResponse {
	response := &rls.RateLimitResponse{
		OverallCode: rls.RateLimitResponse_OK,
		Statuses:    make([]*rls.RateLimitResponse_DescriptorStatus, len(c.descriptors)),
	}
	for i := range c.descriptors {
		response.Statuses[i] = c.status(i)
	}
	checks, result := c.admission.checks, &c.admission.result
	if c.refused() {
		response.OverallCode = rls.RateLimitResponse_OVER_LIMIT
		response.ResponseHeadersToAdd = refusalHeaders
		addHeader(response, "retry-after", reply.RetryAfter(result.RetryAfter))
		response.RawBody = reply.AppendOverLimit(make([]byte, 0, 256), result.RetryAfter, reply.SlowestRules(checks, result), "")
		if reply.SlowestBanned(checks, result) {
			response.RawBody = reply.MarkBanned(response.RawBody)
		}
	}
	rateLimit, policies := c.policy.PublicHeaders(checks, result)
	addHeader(response, "ratelimit", rateLimit)
	addHeader(response, "ratelimit-policy", policies)
	return response
}

// addHeader has Envoy send its client a header, unless the value is "".
func addHeader(response *rls.RateLimitResponse, name, value string) {
	if value != "" {
		response.ResponseHeadersToAdd = append(response.ResponseHeadersToAdd, &core.HeaderValue{Key: name, Value: value})
	}
}

// status describes the rule that limits a descriptor most, or else the rule that it charged.
func (c *call) status(descriptor int) *rls.RateLimitResponse_DescriptorStatus {
	for _, set := range [...]*claimSet{&c.admission, &c.charge} {
		index := set.tightest(descriptor)
		if index >= 0 {
			return statusOf(&set.claims[index], &set.result.Checks[index])
		}
	}
	return &rls.RateLimitResponse_DescriptorStatus{Code: rls.RateLimitResponse_OK}
}

// tightest returns the index of the descriptor's claim with the longest wait, and
// then the least room, or -1 if no rule limited it.
func (s *claimSet) tightest(descriptor int) int {
	if s.result.Remaining == rollcap.Unlimited { // no rule judged the call
		return -1
	}
	tightest, best := -1, rollcap.Status{Remaining: rollcap.Unlimited}
	for i := range s.claims {
		if s.claims[i].members&(1<<descriptor) == 0 || s.checks[i].Shadow {
			continue
		}
		next := s.result.Checks[i]
		if next.RetryAfter > best.RetryAfter || next.RetryAfter == best.RetryAfter && next.Remaining < best.Remaining {
			tightest, best = i, next
		}
	}
	return tightest
}

func statusOf(claim *claim, status *rollcap.Status) *rls.RateLimitResponse_DescriptorStatus {
	out := &rls.RateLimitResponse_DescriptorStatus{Code: rls.RateLimitResponse_OK}
	out.CurrentLimit = &rls.RateLimitResponse_RateLimit{
		Name:            claim.rule.Name,
		RequestsPerUnit: uint32(claim.rule.LimitOf(claim.Claim)),
		Unit:            unitOf(claim.rule.Window),
	}
	out.LimitRemaining = uint32(status.Remaining)
	reset := status.NextFree
	if status.Refused {
		out.Code = rls.RateLimitResponse_OVER_LIMIT
		reset = status.RetryAfter
	}
	if reset != rollcap.Never {
		// Envoy drops a fraction of a second, which would send clients back too early.
		out.DurationUntilReset = &durationpb.Duration{Seconds: reply.RoundUp(reset, time.Second)}
	}
	return out
}

// unitOf does not scale a limit to a unit, which would misstate it.
func unitOf(window time.Duration) rls.RateLimitResponse_RateLimit_Unit {
	switch window {
	case time.Second:
		return rls.RateLimitResponse_RateLimit_SECOND
	case time.Minute:
		return rls.RateLimitResponse_RateLimit_MINUTE
	case time.Hour:
		return rls.RateLimitResponse_RateLimit_HOUR
	case 24 * time.Hour:
		return rls.RateLimitResponse_RateLimit_DAY
	case 7 * 24 * time.Hour:
		return rls.RateLimitResponse_RateLimit_WEEK
	}
	return rls.RateLimitResponse_RateLimit_UNKNOWN
}

// unjudged refuses a request for an error. The metadata is for Envoy's access log.
func unjudged(err error, descriptors int) *rls.RateLimitResponse {
	_, detail := service.Explain(err)
	response := &rls.RateLimitResponse{
		OverallCode:          rls.RateLimitResponse_OVER_LIMIT,
		ResponseHeadersToAdd: refusalHeaders,
		RawBody:              reply.AppendProblem(nil, http.StatusTooManyRequests, detail),
		DynamicMetadata:      &structpb.Struct{Fields: map[string]*structpb.Value{"error": structpb.NewStringValue(detail)}},
	}
	for range descriptors {
		response.Statuses = append(response.Statuses, &rls.RateLimitResponse_DescriptorStatus{Code: rls.RateLimitResponse_OVER_LIMIT})
	}
	return response
}
