// Package envoy is Envoy's rate limit service, version 3, over gRPC.
//
// Envoy admits a request when the service fails, unless told otherwise. So a call
// that cannot be judged is answered OVER_LIMIT, and not with an error.
//
// server.go sets up gRPC and checks the token. A call then goes through codec.go to the
// handler in limiter.go. call.go applies the rules to its descriptors (descriptors.go),
// which gives claims and their checks (claims.go). response.go turns their result into
// the answer.
package envoy

import (
	"context"
	"errors"
	"net"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/server/token"
)

// A request that exceeds one of these bounds is answered OVER_LIMIT.
const (
	maxRequestBytes = 256 << 10
	maxDescriptors  = 64
	maxEntries      = 64
)

// A request that exceeds one of these bounds gets a gRPC error.
const (
	// maxMessageBytes is enough for Envoy's 60 KiB of headers in every descriptor.
	maxMessageBytes = 4 << 20
	// maxMetadataBytes is enough for those headers too, as tracing passes some on.
	maxMetadataBytes = 128 << 10
	maxStreams       = 1024
	handshakeTime    = 10 * time.Second
	callTime         = 30 * time.Second
	pingAfter        = time.Minute
	pingTime         = 20 * time.Second
	leastPingGap     = 5 * time.Second
)

// streamWorkers keep their grown stacks from call to call. Without them, calls take about
// 12% more CPU time. When all are busy, a call gets a goroutine of its own.
const streamWorkers = 128

// readBufferBytes is enough for dozens of calls. Every connection keeps one, even when idle.
const readBufferBytes = 8 << 10

// A Config describes a server.
type Config struct {
	// Token, unless it is nil or empty, is needed as a bearer for all but health checks.
	Token token.Checker
	// Ready is asked for each health check. Nil is always ready.
	Ready func(context.Context) error
}

// A Server has the rate limit service, health and reflection. It must be stopped.
type Server struct {
	grpc     *grpc.Server
	token    token.Checker
	callTime time.Duration
	// running ends as a stop begins.
	running context.Context
	stop    context.CancelFunc
}

// NewServer returns a server whose domains are the service's policies.
func NewServer(svc *service.Service, config Config) *Server {
	s := &Server{token: config.Token, callTime: callTime}
	s.running, s.stop = context.WithCancel(context.Background())
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(newCodec()),
		grpc.InTapHandle(s.open),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.ReadBufferSize(readBufferBytes),
		grpc.MaxRecvMsgSize(maxMessageBytes),
		grpc.MaxHeaderListSize(maxMetadataBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.ConnectionTimeout(handshakeTime),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTime}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: leastPingGap, PermitWithoutStream: true}),
	}
	s.grpc = grpc.NewServer(options...)
	registerLimiter(s.grpc, svc)
	grpc_health_v1.RegisterHealthServer(s.grpc, &health{running: s.running, ready: config.Ready})
	reflection.Register(s.grpc)
	return s
}

// Serve returns nil once the server is stopped. TLS, and a bound on what all
// connections use together, are left to the listener.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// GracefulStop ends health watches and reflection, and waits for other calls.
func (s *Server) GracefulStop() {
	s.stop()
	s.grpc.GracefulStop()
}

// Stop ends every call at once.
func (s *Server) Stop() {
	s.stop()
	s.grpc.Stop()
}

// open checks each call's token before its message is read, on the connection's goroutine.
// The context that it returns is the only way to bound the wait for that message.
func (s *Server) open(ctx context.Context, call *tap.Info) (context.Context, error) {
	bearers := call.Header["authorization"]
	authenticated := s.token == nil || s.token.Empty() || len(bearers) == 1 && s.token.MatchesBearer(bearers[0])
	switch call.FullMethodName {
	case rls.RateLimitService_ShouldRateLimit_FullMethodName:
		if !authenticated {
			ctx = context.WithValue(ctx, unauthenticatedKey{}, true)
		}
		return s.bounded(ctx), nil
	case grpc_health_v1.Health_Check_FullMethodName, grpc_health_v1.Health_List_FullMethodName:
		return s.bounded(ctx), nil
	case grpc_health_v1.Health_Watch_FullMethodName:
		return s.whileRunning(ctx), nil
	}
	if !authenticated {
		return ctx, status.Error(codes.Unauthenticated, errToken.Error())
	}
	return s.whileRunning(ctx), nil
}

// bounded ends a call after callTime, unless its own deadline is sooner.
func (s *Server) bounded(ctx context.Context) context.Context {
	ctx, cancel := context.WithTimeout(ctx, s.callTime)
	_ = cancel // the parent ends with the call
	return ctx
}

func (s *Server) whileRunning(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(s.running, cancel)
	context.AfterFunc(ctx, func() { forget() })
	return ctx
}
