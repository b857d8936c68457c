package envoy

import (
	"context"
	"fmt"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/internal/server/service"
)

const serviceName = "envoy.service.ratelimit.v3.RateLimitService"

var errToken = fmt.Errorf("%w: the rate limit's token is missing or wrong: have Envoy send authorization: Bearer TOKEN", rollcap.ErrInvalid)

// An unauthenticatedKey marks the context of a call that lacks the token.
type unauthenticatedKey struct{}

// A limiter is the ShouldRateLimit method.
type limiter struct {
	service *service.Service
	faults  faultlog.Log
	// parts has a slot for each part of the large requests under way.
	parts *semaphore.Weighted
}

// registerLimiter replaces the generated handler, which cannot decode into a [received].
func registerLimiter(server *grpc.Server, svc *service.Service) {
	l := &limiter{service: svc, parts: semaphore.NewWeighted(mostParts)}
	l.faults.Logger = svc.Logger()
	description := rls.RateLimitService_ServiceDesc
	description.Methods = []grpc.MethodDesc{{MethodName: "ShouldRateLimit", Handler: l.handle}}
	server.RegisterService(&description, nil)
}

//nolint:revive // the order of parameters is gRPC's
func (l *limiter) handle(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	if ctx.Value(unauthenticatedKey{}) != nil {
		l.service.CountUnauthenticated(ctx, errToken)
		return unjudged(errToken, 0), nil
	}
	in := received{permit: permit{ctx: ctx, slots: l.parts}}
	defer in.permit.release()
	if err := decode(&in); err != nil {
		if ctx.Err() == nil {
			l.faults.Error(ctx, "request not judged", err)
		}
		return nil, err
	}
	response, err := l.answer(ctx, &in)
	if err != nil {
		response = unjudged(err, min(len(in.request.Descriptors), maxDescriptors))
	}
	return response, nil
}

// answer counts and logs any error that it returns.
func (l *limiter) answer(ctx context.Context, in *received) (*rls.RateLimitResponse, error) {
	p, err := l.service.PolicyOfDomain(ctx, in.request.Domain)
	if err != nil {
		return nil, err
	}
	c := call{policy: p, mistake: in.err}
	if in.err == nil {
		c.read(&in.request)
	}
	if err := c.decide(ctx); err != nil {
		return nil, err
	}
	return c.response(), nil
}
