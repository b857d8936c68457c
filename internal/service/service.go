// Package service is the server without its protocols: named policies on one
// store, which can be replaced while they serve, and a count of what they decide.
package service

import (
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/wire"
	"github.com/rollcap/rollcap/store"
)

// errUnknownPolicy does not quote the name, which a client chose.
var errUnknownPolicy = errors.New("no policy has that name")

// retireAfter is longer than any request holds a policy.
const retireAfter = time.Minute

// A Config describes a service.
type Config struct {
	Store    store.Store
	Policies []*policy.Policy
	// TicketSecret seals tickets. Instances that share a store need the same.
	TicketSecret []byte
	// ProcessMemory is the bytes that the process may use, or 0 for no limit.
	ProcessMemory int64
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// Timer, if set, returns what is told the seconds that a policy's calls take.
	Timer func(policy string) (observe func(seconds float64))
}

// A Service is safe for concurrent use.
type Service struct {
	store   store.Store
	local   bool // no call waits on the store
	logger  *slog.Logger
	timer   func(policy string) func(float64)
	tickets cipher.AEAD
	recent  recentRefusals

	current             atomic.Pointer[policySet]
	unknown, strangers  atomic.Int64
	faults, tokenFaults faultlog.Log

	loading   sync.Mutex
	batchRoom *semaphore.Weighted
}

type policySet struct {
	inOrder  []*Policy
	byName   map[string]*Policy
	limiters []*rollcap.Limiter
}

// New opens the policies. Closing the store ends the service.
func New(ctx context.Context, config Config) (*Service, error) {
	s := &Service{store: config.Store, logger: config.Logger, timer: config.Timer, tickets: newSealer(config.TicketSecret)}
	if s.logger == nil {
		s.logger = slog.Default()
	}
	s.faults.Logger, s.tokenFaults.Logger = s.logger, s.logger
	_, s.local = config.Store.(*rollcap.MemoryStore)
	s.batchRoom = newBatchRoom(config.ProcessMemory)
	s.current.Store(&policySet{})
	if err := s.Load(ctx, config.Policies); err != nil {
		return nil, err
	}
	return s, nil
}

// Load replaces all the policies in one step or, with an error, none. Entries and
// counts stay, and requests under way finish on the old policies.
func (s *Service) Load(ctx context.Context, policies []*policy.Policy) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	old, next := s.current.Load(), &policySet{byName: map[string]*Policy{}}
	for _, described := range policies {
		rules := described.LimiterRules()
		limiter, err := rollcap.Open(ctx, rollcap.Config{Name: described.Name, Rules: rules, Store: s.store, FailOpen: described.FailOpen})
		if err != nil {
			closeAll(next.limiters)
			return fmt.Errorf("opening policy %q: %w", described.Name, err)
		}
		next.limiters = append(next.limiters, limiter)
		p := &Policy{Policy: described, encoder: wire.NewDecisionEncoder(rules), service: s, limiter: limiter}
		p.faults.Logger, p.mistakes.Logger, p.departures.Logger = s.logger, s.logger, s.logger
		if s.timer != nil {
			p.observe = s.timer(p.Name)
		}
		p.inheritCounts(old.byName[p.Name])
		next.inOrder, next.byName[p.Name] = append(next.inOrder, p), p
	}
	s.current.Store(next)
	if retired := old.limiters; len(retired) > 0 { // the rest of a set is large, and need not wait
		time.AfterFunc(retireAfter, func() { closeAll(retired) })
	}
	return nil
}

func closeAll(limiters []*rollcap.Limiter) {
	for _, limiter := range limiters {
		limiter.Close()
	}
}

// Policies returns the policies in the order that they were given.
func (s *Service) Policies() []*Policy { return slices.Clone(s.current.Load().inOrder) }

// Policy returns a policy to use for one request. It counts and logs an unknown name.
func (s *Service) Policy(ctx context.Context, name string) (*Policy, error) {
	if p := s.current.Load().byName[name]; p != nil {
		return p, nil
	}
	s.unknown.Add(1)
	s.faults.Error(ctx, "request not judged", errUnknownPolicy) // the name may be a misplaced key
	return nil, errUnknownPolicy
}

// TurnedAway counts and logs a request that lacked its token.
func (s *Service) TurnedAway(ctx context.Context, err error) {
	s.strangers.Add(1)
	s.tokenFaults.Error(ctx, "request not judged", err)
}

// RequestsWithoutToken counts the calls of TurnedAway.
func (s *Service) RequestsWithoutToken() int64 { return s.strangers.Load() }

// UnknownPolicyRequests counts the requests for a policy that does not exist.
func (s *Service) UnknownPolicyRequests() int64 { return s.unknown.Load() }

// Logger returns the service's logger. Key text must never reach it.
func (s *Service) Logger() *slog.Logger { return s.logger }
