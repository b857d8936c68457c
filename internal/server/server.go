package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/reload"
	"github.com/rollcap/rollcap/internal/server/connbudget"
	"github.com/rollcap/rollcap/internal/server/console"
	"github.com/rollcap/rollcap/internal/server/service"
)

// shutdownTime is how long the requests under way may take once the server is told to stop.
const shutdownTime = 25 * time.Second

// A Server has its store open and its ports bound.
type Server struct {
	config Config
	// store is nil until a shared store has been reached.
	store atomic.Pointer[openedStore]
	// fallback has what the policies that judge locally admit during outages.
	fallback *rollcap.MemoryStore
	// ticketSecret is the one that instances keep in a shared store if they are given no secret.
	ticketSecret string
	tokens       tokens
	link         console.Link
	service      *service.Service
	metrics      *metrics
	readiness    *readiness
	// files is nil if there is nothing to reload.
	files *reload.Files
	// tls is nil if the server has no certificate.
	tls *tls.Config

	listener, grpcListener net.Listener
}

// Open does all that can fail before serving. Run must follow it.
func Open(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, fallback: rollcap.NewMemoryStore(config.Memory.Fallback), metrics: newMetrics()}
	if err := s.open(ctx); err != nil {
		_ = s.close() // err is the cause
		return nil, err
	}
	return s, nil
}

func (s *Server) open(ctx context.Context) error {
	policies, err := s.firstPolicies()
	if err != nil {
		return err
	}
	s.tls, err = newTLS(s.config)
	if err != nil {
		return err
	}
	if err := s.bindPorts(ctx); err != nil {
		return err
	}
	if err := s.config.Data.prepare(); err != nil {
		return err
	}
	if err := s.tokens.open(&s.config); err != nil {
		return err
	}
	s.readiness = newReadiness(s.pingStore, s.config.Logger, func(err error) { s.service.ReportStore(err) })
	if err := s.openService(ctx, policies); err != nil {
		return err
	}
	s.metrics.watch(s)
	debug.FreeOSMemory() // a large policy file leaves much garbage
	return nil
}

func (s *Server) firstPolicies() ([]*policy.Policy, error) {
	if len(s.config.PolicyFiles) == 0 {
		return []*policy.Policy{s.config.Policy}, nil
	}
	files, file, err := reload.Open(s.config.PolicyFiles...)
	if err != nil {
		return nil, err
	}
	s.files = files
	return file.Policies, nil
}

// Run serves until ctx ends, finishes the requests under way, and closes the store.
func (s *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	budget := connbudget.New(s.config.Memory.Connections, s.config.Logger)
	s.startHTTP(ctx, group, budget)
	if s.grpcListener != nil {
		s.startGRPC(ctx, group, budget)
	}
	for _, follow := range []func(context.Context){s.followPolicyFiles, s.followTokenFiles, s.service.Run} {
		group.Go(func() error {
			follow(ctx)
			return nil
		})
	}
	group.Go(func() error { return s.watchStore(ctx) })
	s.logStart(ctx)

	<-ctx.Done()
	s.config.Logger.InfoContext(ctx, "shutting down")
	err := group.Wait()
	return errors.Join(err, s.close())
}

// logStart logs whatever the logger's level, since nothing else tells where the data
// folder is.
func (s *Server) logStart(ctx context.Context) {
	record := slog.NewRecord(time.Now(), slog.LevelInfo, "serving", 0)
	record.Add("address", s.listener.Addr().String())
	if s.grpcListener != nil {
		record.Add("grpc", s.grpcListener.Addr().String())
	}
	record.Add("store", s.config.Store.kind(), "data", string(s.config.Data), "policies", s.service.PolicyNames())
	local, isCapped := s.logs().(cappedStore)
	if isCapped {
		record.Add("max_memory", humanize.IBytes(uint64(s.config.Memory.StoreCap)))
	}
	_ = s.config.Logger.Handler().Handle(ctx, record) // a Logger drops this error too
	if isCapped && local.Bytes() > s.config.Memory.StoreCap {
		s.config.Logger.WarnContext(ctx, "the stored entries pass the memory cap, so new ones may get errors until enough expire: raise --max-memory",
			"stored", humanize.IBytes(uint64(local.Bytes())))
	}
}

func (s *Server) close() error {
	for _, listener := range []net.Listener{s.listener, s.grpcListener} {
		if listener != nil {
			listener.Close()
		}
	}
	s.fallback.Close()
	logs := s.logs()
	if logs == nil {
		return nil
	}
	return logs.Close()
}
