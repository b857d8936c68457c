package grpclimit

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
)

// Unary is a [grpc.UnaryServerInterceptor] that charges each call.
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	err = g.runIfAdmitted(ctx, Call{Method: info.FullMethod, Message: request}, func(ctx context.Context) error {
		response, err = handler(ctx, request)
		return err
	})
	return response, err
}

// Stream is a [grpc.StreamServerInterceptor] that charges a stream once, when it
// opens, however many messages it then carries. See [Guard.StreamMessages].
func (g *Guard) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return g.runIfAdmitted(stream.Context(), Call{Method: info.FullMethod}, func(ctx context.Context) error {
		if report, ok := ctx.(*guard.Report); ok {
			return handler(server, &reportingStream{stream, report})
		}
		return handler(server, stream)
	})
}

// runIfAdmitted judges a call, and runs handle if it is admitted.
func (g *Guard) runIfAdmitted(ctx context.Context, call Call, handle func(context.Context) error) error {
	b, counts := g.core.Binding(), g.options.Count != nil
	if !counts && !b.TakesReports {
		refused := g.admit(ctx, b, call, false, nil)
		if refused != nil {
			return refused.send(ctx)
		}
		return handle(ctx)
	}
	var admission guard.Admission
	refused := g.admit(ctx, b, call, counts || b.Estimates, &admission)
	if refused != nil {
		return refused.send(ctx)
	}
	if b.TakesReports {
		report := g.core.NewReport(ctx)
		report.Admit(&b.Costs, admission)
		defer report.HandlerReturned()
		ctx = report
	}
	err := handle(ctx)
	if counts && !g.options.Count(codeOf(err)) {
		g.core.Refund(ctx, admission.Reservation, call.attr())
	}
	return err
}

// StreamMessages is a [grpc.StreamServerInterceptor] that charges each message
// that the handler receives, and not the opening. A message that is turned away
// fails that receive and all later ones, and gives the stream its status, whatever
// the handler returns.
func (g *Guard) StreamMessages(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	guarded := &guardedStream{ServerStream: stream, guard: g, method: info.FullMethod}
	if b := g.core.Binding(); b.TakesReports || b.FromFile() { // A reload may bring such a rule.
		guarded.report = g.core.NewReport(stream.Context())
		guarded.ServerStream = &reportingStream{stream, guarded.report}
		defer guarded.report.HandlerReturned()
	}
	err := handler(server, guarded)
	if refused := guarded.refused.Load(); refused != nil {
		return refused.send(stream.Context())
	}
	return err
}

// A guardedStream judges each message as the handler receives it.
type guardedStream struct {
	grpc.ServerStream
	guard     *Guard
	method    string
	report    *guard.Report // nil if no rule can take a true cost
	delivered bool          // the handler has received a message
	// refused is atomic because a handler may receive on a goroutine that
	// outlives it.
	refused atomic.Pointer[refusal]
}

func (s *guardedStream) RecvMsg(message any) error {
	if refused := s.refused.Load(); refused != nil {
		return refused.err
	}
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	refused := s.admit(message)
	if refused == nil {
		s.delivered = true
		return nil
	}
	if s.delivered {
		// gRPC's retry would send the delivered messages again.
		refused.pushback = rollcap.Never
	}
	s.refused.Store(refused)
	return refused.err
}

// admit judges a message, and has the next report of a true cost apply to it.
func (s *guardedStream) admit(message any) *refusal {
	b, call := s.guard.core.Binding(), Call{Method: s.method, Message: message}
	if s.report == nil {
		return s.guard.admit(s.Context(), b, call, false, nil)
	}
	var admission guard.Admission
	refused := s.guard.admit(s.Context(), b, call, b.Estimates, &admission)
	if refused == nil {
		s.report.Admit(&b.Costs, admission)
	}
	return refused
}

// A reportingStream has a context through which its handler can report a true cost.
type reportingStream struct {
	grpc.ServerStream
	report *guard.Report
}

func (s *reportingStream) Context() context.Context { return s.report }
