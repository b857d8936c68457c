package rollcap

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
)

// DefaultMemoryCap is the cap, in bytes, of a limiter that is given no store.
const DefaultMemoryCap = memory.DefaultCap

// A MemoryStore keeps logs in this process. Make one to set the memory cap, to
// share a cap among limiters, or to keep a policy's entries while its limiter is
// replaced by one with other limits or windows.
type MemoryStore struct{ store *memory.Store }

// NewMemoryStore returns a store whose logs and tables take at most maxBytes. It
// never evicts a live entry of a rule in use: see [ErrMemoryCap]. A quarter of maxBytes
// is divided among its policies as reserved shares, which a flood in another cannot take.
func NewMemoryStore(maxBytes int64) *MemoryStore {
	return &MemoryStore{memory.New(maxBytes, nil)}
}

// Open implements [store.Store]. Programs call the function [Open] instead.
func (s *MemoryStore) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	if maxBytes := s.store.MaxBytes(); maxBytes < 1 {
		return nil, fmt.Errorf("%w: memory cap of %d bytes, want 1 or more", ErrInvalid, maxBytes)
	}
	return s.store.Open(ctx, policy, rules)
}

// SetRulesInUse implements [store.Pruner]. Given the rule names of every policy that
// is in use, it lets the store forget other rules' entries when it needs their room.
func (s *MemoryStore) SetRulesInUse(rulesByPolicy map[string][]string) {
	s.store.SetRulesInUse(decision.WithHidden(rulesByPolicy))
}

// SupportsMode implements [store.ModeSupporter].
func (s *MemoryStore) SupportsMode(mode store.Mode) bool { return s.store.SupportsMode(mode) }

// Bytes returns the memory that counts against the cap now.
func (s *MemoryStore) Bytes() int64 { return s.store.Bytes() }

// Close stops the store's background work. Calls on its limiters then fail with
// [ErrClosed]. Close the limiters first, which wakes the callers that are waiting.
func (s *MemoryStore) Close() error {
	s.store.Close()
	return nil
}
