package envoy

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/rollcap/rollcap/internal/server/token"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const testToken = "envoy-token-0123456789"

// reflect asks for the service's description, and leaves the stream open.
func (s *site) reflect(ctx context.Context) (string, error) {
	stream, err := reflectionpb.NewServerReflectionClient(s.conn).ServerReflectionInfo(ctx)
	testkit.Must(s.t, err)
	_ = stream.Send(&reflectionpb.ServerReflectionRequest{ // Recv has the cause
		MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: serviceName},
	})
	response, err := stream.Recv()
	return fmt.Sprint(response), err
}

func (s *site) health(service string) (healthpb.HealthCheckResponse_ServingStatus, error) {
	response, err := healthpb.NewHealthClient(s.conn).Check(s.t.Context(), &healthpb.HealthCheckRequest{Service: service})
	return response.GetStatus(), err
}

// silentCall opens a call and sends no message.
func (s *site) silentCall(method string) grpc.ClientStream {
	stream, err := s.conn.NewStream(s.t.Context(), &grpc.StreamDesc{ClientStreams: true}, method)
	testkit.Must(s.t, err)
	return stream
}

func TestAllButHealthNeedsTheToken(t *testing.T) {
	s := newSite(t, memory(t), edge(perUser), Config{Token: token.Token(testToken)}).serve()
	client := rls.NewRateLimitServiceClient(s.conn)
	for _, bearers := range [][]string{nil, {testToken}, {"Bearer " + testToken + "x"}} {
		ctx := metadata.NewOutgoingContext(t.Context(), metadata.MD{"authorization": bearers})
		r, err := client.ShouldRateLimit(ctx, request(entries("user=kai")))
		testkit.Must(t, err)
		equal(t, r.OverallCode, over)
		contains(t, string(r.RawBody), "token is missing or wrong")
		_, err = s.reflect(ctx)
		equal(t, status.Code(err), codes.Unauthenticated)
	}
	contains(t, s.logged(), "token is missing or wrong")
	_, err := s.health("")
	testkit.Must(t, err)

	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+testToken)
	r, err := client.ShouldRateLimit(ctx, request(entries("user=kai")))
	testkit.Must(t, err)
	left(t, r, 9)
	described, err := s.reflect(ctx)
	testkit.Must(t, err)
	contains(t, described, "ShouldRateLimit")
}

func TestHealthFollowsReadiness(t *testing.T) {
	var down atomic.Bool
	s := newSite(t, memory(t), edge(perUser), Config{Ready: func(context.Context) error {
		if down.Load() {
			return errors.New("down")
		}
		return nil
	}}).serve()
	watch, err := healthpb.NewHealthClient(s.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	testkit.Must(t, err)
	for _, want := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_SERVING, healthpb.HealthCheckResponse_NOT_SERVING} {
		watched, err := watch.Recv()
		testkit.Must(t, err)
		equal(t, watched.Status, want)
		checked, err := s.health(serviceName)
		testkit.Must(t, err)
		equal(t, checked, want)
		down.Store(true)
	}
	_, err = s.health("other")
	equal(t, status.Code(err), codes.NotFound)
}

func TestAGracefulStopFinishesCallsAndEndsWatches(t *testing.T) {
	s := start(t, perUser)
	underWay := s.silentCall(rls.RateLimitService_ShouldRateLimit_FullMethodName)
	s.silentCall(healthpb.Health_Watch_FullMethodName)
	watch, err := healthpb.NewHealthClient(s.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	testkit.Must(t, err)
	_, err = s.reflect(t.Context()) // the server has now seen all the calls
	testkit.Must(t, err)

	stopped := make(chan struct{})
	go func() { s.GracefulStop(); close(stopped) }()
	for err == nil {
		_, err = watch.Recv()
	}
	var response rls.RateLimitResponse
	testkit.Must(t, errors.Join(underWay.SendMsg(request(entries("user=kai"))), underWay.CloseSend(), underWay.RecvMsg(&response)))
	equal(t, response.OverallCode, ok)
	<-stopped
}

func TestASilentCallIsEnded(t *testing.T) {
	s := newSite(t, memory(t), edge(perUser), Config{})
	s.callTime = time.Millisecond
	err := s.serve().silentCall(rls.RateLimitService_ShouldRateLimit_FullMethodName).RecvMsg(new(rls.RateLimitResponse))
	equal(t, status.Code(err), codes.DeadlineExceeded)
}
