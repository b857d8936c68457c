// Package service is the server without its protocols: named policies on one
// store, which can be replaced while they serve, and a count of what they decide.
//
// A protocol looks its policy up with [Service.Policy], and has it judge a request with
// [Policy.Decide], in decide.go. load.go replaces the policies, and operator.go leads to what
// operators do.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/store"
)

// ErrUnknownPolicy does not quote the name, which a client chose and may be a key.
var ErrUnknownPolicy = errors.New("no policy has that name")

// A Config describes a service.
type Config struct {
	Storage
	Policies []*policy.Policy
	// Fallback is where the policies that judge locally do so. It may be nil if there are none.
	Fallback *rollcap.MemoryStore
	// TicketSecret seals tickets. Instances that share a store need the same. If it is
	// empty, it is still to come through [Service.SetTicketSecret].
	TicketSecret []byte
	// BatchRequests bounds the requests in all the batches under way. It is at least MaxBatch.
	BatchRequests int64
	// Operators says how what operators set is kept. Its Logger is not used.
	Operators operator.Config
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// Timers may be nil.
	Timers Timers
}

// Storage is where a service keeps what outlives a reload.
type Storage struct {
	Store store.Store
	// Notes lasts as long as the store's logs do. It is nil if they end with the process.
	Notes store.Notebook
}

// shared reports whether other instances may use the store. Only such a store keeps its
// own notes.
func (s Storage) shared() bool {
	_, keepsNotes := s.Store.(store.Notebook)
	return keepsNotes
}

// Timers are told how long each policy's calls take.
type Timers interface {
	For(policy string) (observe func(seconds float64))
	// Forget is called for a policy that a reload has removed.
	Forget(policy string)
}

// A Service is safe for concurrent use.
type Service struct {
	// inMemory is set if no call ever waits for the store.
	inMemory bool
	fallback *rollcap.MemoryStore
	logger   *slog.Logger
	timers   Timers
	desk     *operator.Desk
	status   lockedStatus

	tickets atomic.Pointer[sealer]
	// ownTickets has a secret that no other process knows. Until the shared one has come,
	// it seals the tickets of local answers, which hold keys.
	ownTickets *sealer

	current atomic.Pointer[policySet]
	// batchSlots has a slot for each request in the batches under way.
	batchSlots *semaphore.Weighted

	unknown, unauthenticated       atomic.Int64
	unknownLog, unauthenticatedLog faultlog.Log

	loading sync.Mutex // guards storage
	storage Storage
}

// New opens the policies. Closing the store ends the service.
func New(ctx context.Context, config Config) (*Service, error) {
	s := &Service{
		storage:    config.Storage,
		fallback:   config.Fallback,
		logger:     cmp.Or(config.Logger, slog.Default()),
		timers:     config.Timers,
		ownTickets: newSealer([]byte(rand.Text()), nil),
		batchSlots: semaphore.NewWeighted(max(config.BatchRequests, MaxBatch)),
	}
	s.SetTicketSecret(config.TicketSecret)
	s.unknownLog.Logger, s.unauthenticatedLog.Logger = s.logger, s.logger
	_, s.inMemory = config.Store.(*rollcap.MemoryStore)
	config.Operators.Logger = s.logger
	s.desk = operator.New(config.Operators)
	if err := s.connectDesk(ctx, config.Storage); err != nil {
		return nil, err
	}
	s.current.Store(&policySet{})
	if err := s.Load(ctx, config.Policies); err != nil {
		return nil, err
	}
	return s, nil
}

// Policies returns the policies in the order that they were given.
func (s *Service) Policies() []*Policy { return slices.Clone(s.current.Load().inOrder) }

// PolicyNames returns the policies' names, in the same order.
func (s *Service) PolicyNames() []string { return s.current.Load().names() }

// AnswersInOutage reports whether every policy answers while the store is unavailable.
func (s *Service) AnswersInOutage() bool {
	return !slices.ContainsFunc(s.current.Load().inOrder, func(p *Policy) bool { return !p.FailOpen && !p.JudgesLocally })
}

// Policy returns a policy to use for one request. It counts and logs an unknown name.
func (s *Service) Policy(ctx context.Context, name string) (*Policy, error) {
	p := s.current.Load().byName[name]
	if p != nil {
		return p, nil
	}
	s.unknown.Add(1)
	s.unknownLog.Error(ctx, "request not judged", ErrUnknownPolicy)
	return nil, ErrUnknownPolicy
}

// CountUnauthenticated counts and logs a request that lacked its token.
func (s *Service) CountUnauthenticated(ctx context.Context, err error) {
	s.unauthenticated.Add(1)
	s.unauthenticatedLog.Error(ctx, "request not judged", err)
}

// UnauthenticatedRequests counts the requests that lacked their token.
func (s *Service) UnauthenticatedRequests() int64 { return s.unauthenticated.Load() }

// UnknownPolicyRequests counts the requests for a policy that does not exist.
func (s *Service) UnknownPolicyRequests() int64 { return s.unknown.Load() }

// Logger returns the service's logger. Key text must never reach it.
func (s *Service) Logger() *slog.Logger { return s.logger }

// PolicyOfDomain is [Service.Policy] for one of Envoy's domains, which is a policy's name
// or among its Domains.
func (s *Service) PolicyOfDomain(ctx context.Context, domain string) (*Policy, error) {
	if p, ok := s.current.Load().byDomain[domain]; ok {
		return p, nil
	}
	return s.Policy(ctx, domain)
}
