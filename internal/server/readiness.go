package server

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap"
)

// ready returns nil if every policy can answer. An outage is common to all instances, so
// failing for one that the policies ride out would have an orchestrator remove them all.
// So would waiting for a frozen store, since a probe's timeout may be as short as the store's.
func (s *Server) ready(ctx context.Context) error {
	if !s.service.AnswersInOutage() {
		return s.readiness.check(ctx)
	}
	err := s.readiness.latest()
	if errors.Is(err, rollcap.ErrUnavailable) {
		return nil
	}
	return err
}

// A readiness knows whether the store works. Anyone may call /readyz, so it asks the
// store a few times a second at most.
type readiness struct {
	ping   func(context.Context) error
	logger *slog.Logger
	// observe is told each answer.
	observe func(error)

	// lock is a channel so that a caller can give up waiting for it. It guards checked,
	// and changes to err.
	lock    chan struct{}
	checked time.Time
	err     atomic.Pointer[error]
}

// readinessLife is how long the store's answer is used.
const readinessLife = 250 * time.Millisecond

func newReadiness(ping func(context.Context) error, logger *slog.Logger, observe func(error)) *readiness {
	return &readiness{ping: ping, logger: logger, observe: observe, lock: make(chan struct{}, 1)}
}

func (r *readiness) check(ctx context.Context) error {
	select {
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if time.Since(r.checked) >= readinessLife {
		err := r.ping(context.WithoutCancel(ctx)) // the store has its own deadline
		r.reportLocked(ctx, err)
	}
	return r.latest()
}

// latest returns the store's latest answer, without waiting for one that is under way.
func (r *readiness) latest() error {
	if err := r.err.Load(); err != nil {
		return *err
	}
	return nil
}

// report takes the result of an attempt to reach the store.
func (r *readiness) report(ctx context.Context, err error) {
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	r.reportLocked(ctx, err)
}

func (r *readiness) reportLocked(ctx context.Context, err error) {
	wasReady := r.latest() == nil
	if err != nil && wasReady {
		r.logger.ErrorContext(ctx, "the store is not ready", "error", err)
	} else if err == nil && !wasReady {
		r.logger.InfoContext(ctx, "the store is ready again")
	}
	r.checked = time.Now()
	r.err.Store(&err)
	r.observe(err)
}
