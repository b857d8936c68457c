package grpclimit_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/grpclimit"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

type estimates = map[string]func(context.Context, grpclimit.Call) int

func always(cost int) func(context.Context, grpclimit.Call) int {
	return func(context.Context, grpclimit.Call) int { return cost }
}

// reportingUnary stands in for a handler whose calls have this true cost.
func reportingUnary(cost int) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		if err := grpclimit.ReportCost(ctx, cost); err != nil {
			return nil, err
		}
		return handler(ctx, request)
	}
}

// reportingEach stands in for a handler that reports the number in each message as its
// cost. It takes its context once, as handlers do.
func reportingEach(_ any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, _ grpc.StreamHandler) error {
	for ctx := stream.Context(); ; {
		var message testpb.StreamingOutputCallRequest
		err := stream.RecvMsg(&message)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		cost, _ := strconv.Atoi(string(message.GetPayload().GetBody()))
		if err := grpclimit.ReportCosts(ctx, map[string]int{"tokens": cost, "daily": cost + 1}); err != nil {
			return err
		}
	}
}

// metered returns a guard with an estimated rule and one that charges afterwards, and a
// function that checks the units in each.
func metered(t *testing.T) (guard *grpclimit.Guard, recorded func(tokens, daily int)) {
	limiter := stopped(t, hourly("tokens", 1000), rollcap.Rule{Name: "daily", Limit: 100, Window: time.Hour, ChargeAfter: true})
	options := &grpclimit.Options{Estimates: estimates{"tokens": always(500)}, Logger: slog.New(slog.DiscardHandler)}
	return newGuard(t, limiter, options, grpclimit.ClientAddr(), grpclimit.ClientAddr()), func(tokens, daily int) {
		t.Helper()
		limit := 10_000
		checks := []rollcap.Check{{Rule: "tokens", Key: "127.0.0.1", Cost: 1, Limit: &limit}, {Rule: "daily", Key: "127.0.0.1", Limit: &limit}}
		var result rollcap.Result
		testkit.Must(t, limiter.Do(t.Context(), rollcap.Request{Checks: checks, Peek: true}, &result))
		if limit-result.Checks[0].Remaining != tokens || limit-result.Checks[1].Remaining != daily {
			t.Errorf("the rules have %+v of %d, want %d and %d spent", result.Checks, limit, tokens, daily)
		}
	}
}

func TestAUnaryHandlerReportsItsTrueCost(t *testing.T) {
	guard, recorded := metered(t)
	s := serveWith(t, grpc.ChainUnaryInterceptor(guard.Unary, reportingUnary(70)))
	s.call().is(codes.OK)
	s.call().is(codes.OK)
	s.call().refused(time.Hour, "3600000", "daily")
	recorded(140, 140)
}

func TestAStreamHasOneTrueCost(t *testing.T) {
	guard, recorded := metered(t)
	s := serveWith(t, grpc.ChainStreamInterceptor(guard.Stream, reportingEach))
	s.stream(saying("7")).is(codes.OK)
	recorded(7, 8)
	if o := s.stream(saying("1"), saying("50")); !strings.Contains(o.Message(), "reported already") {
		t.Errorf("a second report gave %v", o.Status)
	}
	recorded(8, 10)
}

func TestEachMessageHasATrueCost(t *testing.T) {
	guard, recorded := metered(t)
	s := serveWith(t, grpc.ChainStreamInterceptor(guard.StreamMessages, reportingEach))
	s.stream(saying("7"), saying("200"), saying("1")).refused(time.Hour, "-1", "daily")
	recorded(207, 209)
}

func TestANegativeEstimateIsInvalid(t *testing.T) {
	options := &grpclimit.Options{Estimates: estimates{"": always(-1)}}
	serve(t, newGuard(t, stopped(t, hourly("", 1)), options, grpclimit.Method())).call().is(codes.InvalidArgument)
}

func TestABanIsInTheStatus(t *testing.T) {
	rule := rollcap.Rule{Name: "calls", Limit: 1, Window: time.Minute, Ban: &rollcap.Ban{Lengths: []time.Duration{time.Hour}}}
	s := serve(t, newGuard(t, stopped(t, rule), nil, grpclimit.Method()))
	s.call("x-request-id", "1").is(codes.OK)
	o := s.call("x-request-id", "1").refused(time.Hour, "3600000", "calls")
	if want := "banned for exceeding a rate limit; retry in 1h0m0s"; o.Message() != want {
		t.Errorf("the message is %q, want %q", o.Message(), want)
	}
}

func TestAReportThatOnlySomeGuardsCanTakeIsAnError(t *testing.T) {
	openings, perStream := metered(t)
	messages, perMessage := metered(t)
	s := serveWith(t, grpc.ChainStreamInterceptor(openings.Stream, messages.StreamMessages, reportingEach))
	if o := s.stream(saying("1"), saying("50")); !strings.Contains(o.Message(), "reported already") {
		t.Errorf("the second message's report gave %v", o.Status)
	}
	perStream(1, 2)
	perMessage(51, 53)
}
