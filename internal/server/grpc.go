package server

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcap/rollcap/internal/server/connbudget"
	"github.com/rollcap/rollcap/internal/server/envoy"
	"github.com/rollcap/rollcap/internal/server/token"
)

// grpcToken returns the token that Envoy's port needs, or "" if it needs none.
func (c *Config) grpcToken() token.Token {
	if c.GRPCNoToken {
		return ""
	}
	return cmp.Or(c.GRPCToken, c.Token)
}

// grpcExposure returns the error for serving Envoy beyond loopback, or nil if that is allowed.
func (c *Config) grpcExposure() error {
	if c.grpcToken() != "" || c.GRPCNoToken || c.NoToken {
		return nil
	}
	return fmt.Errorf("%w: give --token-file or --grpc-token-file, or --grpc-no-token if only Envoy can reach that port", ErrExposed)
}

// startGRPC serves Envoy's port in the group's goroutines, until ctx ends.
func (s *Server) startGRPC(ctx context.Context, group *errgroup.Group, budget *connbudget.Budget) {
	server := envoy.NewServer(s.service, envoy.Config{Token: s.config.grpcToken(), Ready: s.ready})
	listener := budget.Listen(s.grpcListener, s.tlsFor("h2"))

	group.Go(func() error { return server.Serve(listener) })
	group.Go(func() error {
		<-ctx.Done()
		forcedStop := time.AfterFunc(shutdownTime, server.Stop)
		defer forcedStop.Stop()
		server.GracefulStop()
		return nil
	})
}
