package grpclimit_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/grpclimit"
)

// The health service stands in for your own.
func Example() {
	limiter, err := rollcap.New(rollcap.Rule{Name: "client", Limit: 2, Window: 24 * time.Hour})
	check(err)
	defer limiter.Close()
	guard, err := grpclimit.New(limiter, nil, grpclimit.ClientAddr())
	check(err)
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(guard.Unary), grpc.ChainStreamInterceptor(guard.Stream))
	healthpb.RegisterHealthServer(server, health.NewServer())

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	defer conn.Close()

	for range 3 {
		_, err := healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{})
		fmt.Println(status.Code(err))
		for _, detail := range status.Convert(err).Details() {
			if retry, ok := detail.(*errdetails.RetryInfo); ok {
				fmt.Println("retry in", retry.GetRetryDelay().AsDuration().Round(time.Hour))
			}
		}
	}
	// Output:
	// OK
	// OK
	// ResourceExhausted
	// retry in 24h0m0s
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
