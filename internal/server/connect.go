package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/store"
)

// checkStoreEvery is how often the server checks its store, or tries to reach it.
const checkStoreEvery = time.Second

// openService opens the store and the policies. If a shared store is unreachable, the
// service answers as in any outage until watchStore has connected.
func (s *Server) openService(ctx context.Context, policies []*policy.Policy) error {
	if s.config.Store.shared() {
		if err := s.newService(ctx, policies, service.Storage{Store: absentStore{}}, s.config.Store.Secret); err != nil {
			return err
		}
		return s.connect(ctx)
	}
	ticketSecret, err := s.config.Data.ensureToken(ticketSecretFile)
	if err != nil {
		return err
	}
	opened, err := openStore(ctx, s.config)
	if err != nil {
		return err
	}
	s.store.Store(opened)
	return s.newService(ctx, policies, opened.storage(), []byte(ticketSecret))
}

func (s *Server) newService(ctx context.Context, policies []*policy.Policy, storage service.Storage, ticketSecret []byte) (err error) {
	s.service, err = service.New(ctx, service.Config{
		Storage:       storage,
		Policies:      policies,
		Fallback:      s.fallback,
		TicketSecret:  ticketSecret,
		BatchRequests: s.config.Memory.BatchRequests,
		Operators:     s.operators(ticketSecret),
		Logger:        s.config.Logger,
		Timers:        s.metrics,
	})
	return err
}

// operators says how what operators set is kept. Only a store that is this instance's own may
// have key text sealed under the data folder's secret.
func (s *Server) operators(folderSecret []byte) operator.Config {
	config := operator.Config{Secret: s.config.Store.Secret, Shared: s.config.Store.shared()}
	if !config.Shared {
		config.LocalSecret = folderSecret
	}
	return config
}

// connect tries to move the service to its shared store. An outage is no error.
func (s *Server) connect(ctx context.Context) error {
	opened, err := openStore(ctx, s.config)
	if err == nil {
		err = s.moveTo(ctx, opened)
	}
	switch {
	case err == nil:
		s.checkStore(ctx, opened) // a store can open, and yet be unable to admit
	case errors.Is(err, rollcap.ErrUnavailable) || errors.Is(err, rollcap.ErrOverloaded):
		s.readiness.report(ctx, err)
	default:
		return err
	}
	return nil
}

// moveTo puts the service on a store. If that fails, it closes the store.
func (s *Server) moveTo(ctx context.Context, opened *openedStore) error {
	err := s.shareTicketSecret(ctx, opened)
	if err == nil {
		err = s.service.MoveTo(ctx, opened.storage())
	}
	if err != nil {
		_ = opened.logs.Close() // err is the cause
		return err
	}
	s.store.Store(opened)
	return nil
}

// shareTicketSecret has instances without a secret seal their tickets under a random
// one, which the first of them leaves in the store. Doing it again puts that back in a
// store that has lost it, or takes up the one that another instance has put there.
func (s *Server) shareTicketSecret(ctx context.Context, opened *openedStore) error {
	if !s.config.Store.shared() || len(s.config.Store.Secret) > 0 {
		return nil
	}
	if s.ticketSecret == "" {
		s.ticketSecret = rand.Text()
	}
	stored, err := opened.notes.Notes(ctx, []store.NoteEdit{{Name: "ticket secret", Text: s.ticketSecret, IfAbsent: true}})
	if err != nil {
		return err
	}
	s.ticketSecret = stored[0]
	s.service.SetTicketSecret([]byte(s.ticketSecret))
	return nil
}

// watchStore checks the store until ctx ends, so that the log tells of an outage even
// if nobody asks. It fails if the store, once it is first reached, is the wrong one.
func (s *Server) watchStore(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(cmp.Or(s.config.checkStoreEvery, checkStoreEvery)):
		}
		opened := s.store.Load()
		if opened != nil {
			s.checkStore(ctx, opened)
			continue
		}
		err := s.connect(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
}

func (s *Server) checkStore(ctx context.Context, opened *openedStore) {
	err := opened.ping(ctx)
	if ctx.Err() != nil {
		return
	}
	s.readiness.report(ctx, err)
	if err == nil {
		_ = s.shareTicketSecret(ctx, opened) // the next check tries again
	}
}

func (s *Server) pingStore(ctx context.Context) error {
	opened := s.store.Load()
	if opened == nil {
		return errNotConnected
	}
	return opened.ping(ctx)
}
