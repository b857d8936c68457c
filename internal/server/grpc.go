package server

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcap/rollcap/internal/server/connbudget"
	"github.com/rollcap/rollcap/internal/server/envoy"
	"github.com/rollcap/rollcap/internal/server/token"
)

// grpcTokens returns those of Envoy's port, which are empty if it needs none.
func (s *Server) grpcTokens() token.Checker {
	if s.config.GRPCNoToken || s.config.HasGRPCToken() {
		return &s.tokens.envoy
	}
	return &s.tokens.callers
}

// grpcExposure returns the error for serving Envoy beyond loopback, or nil if that is allowed.
func (c *Config) grpcExposure() error {
	if c.HasToken() || c.HasGRPCToken() || c.GRPCNoToken || c.NoToken {
		return nil
	}
	return fmt.Errorf("%w: give --token-file or --grpc-token-file, or --grpc-no-token if only Envoy can reach that port", ErrExposed)
}

// startGRPC serves Envoy's port in the group's goroutines, until ctx ends.
func (s *Server) startGRPC(ctx context.Context, group *errgroup.Group, budget *connbudget.Budget) {
	server := envoy.NewServer(s.service, envoy.Config{Token: s.grpcTokens(), Ready: s.ready})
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
