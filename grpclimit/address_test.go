package grpclimit_test

import (
	"log/slog"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/grpclimit"
)

func TestAPeerWithoutAnAddressIsTheServersMistake(t *testing.T) {
	limiter, err := rollcap.New(rollcap.Rule{Limit: 1, Window: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	guard, err := grpclimit.New(limiter, &grpclimit.Options{Logger: slog.New(slog.DiscardHandler)}, grpclimit.Join(grpclimit.Method(), grpclimit.ClientAddr()))
	if err != nil {
		t.Fatal(err)
	}
	ctx := peer.NewContext(t.Context(), &peer.Peer{Addr: &net.UnixAddr{Net: "unix", Name: "@"}})
	if _, err := guard.Unary(ctx, nil, &grpc.UnaryServerInfo{FullMethod: "/a/b"}, nil); status.Code(err) != codes.Internal {
		t.Errorf("got %v, want INTERNAL", err)
	}
}
