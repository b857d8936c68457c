package grpclimit

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/rollcap/rollcap"
)

// Unary is a [grpc.UnaryServerInterceptor] that charges each call.
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	err = g.around(ctx, Call{Method: info.FullMethod, Message: request}, func() error {
		reply, err = handler(ctx, request)
		return err
	})
	return reply, err
}

// Stream is a [grpc.StreamServerInterceptor] that charges a stream once, when it
// opens, however many messages it then carries. See [Guard.StreamMessages].
func (g *Guard) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return g.around(stream.Context(), Call{Method: info.FullMethod}, func() error { return handler(server, stream) })
}

// around runs handle if the call is admitted.
func (g *Guard) around(ctx context.Context, call Call, handle func() error) error {
	reservation, rejected := g.admit(ctx, call, g.options.Count != nil)
	if rejected != nil {
		return rejected.send(ctx)
	}
	err := handle()
	g.settle(ctx, call, reservation, err)
	return err
}

// StreamMessages is a [grpc.StreamServerInterceptor] that charges each message
// that the handler receives, and not the opening. A message that is turned away
// fails that receive and all later ones, and gives the stream its status, whatever
// the handler returns.
func (g *Guard) StreamMessages(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	metered := &meteredStream{ServerStream: stream, guard: g, method: info.FullMethod}
	err := handler(server, metered)
	if rejected := metered.rejected.Load(); rejected != nil {
		return rejected.send(stream.Context())
	}
	return err
}

type meteredStream struct {
	grpc.ServerStream
	guard     *Guard
	method    string
	delivered bool
	// rejected is atomic because a handler may receive on a goroutine that
	// outlives it.
	rejected atomic.Pointer[rejection]
}

func (s *meteredStream) RecvMsg(message any) error {
	if rejected := s.rejected.Load(); rejected != nil {
		return rejected.err
	}
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	_, rejected := s.guard.admit(s.Context(), Call{Method: s.method, Message: message}, false)
	if rejected == nil {
		s.delivered = true
		return nil
	}
	if s.delivered {
		// gRPC's retry would send the delivered messages again.
		rejected.pushback = rollcap.Never
	}
	s.rejected.Store(rejected)
	return rejected.err
}
