package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/store"
)

// retireAfter is how long a replaced policy stays open, which is longer than any request takes.
const retireAfter = time.Minute

// A policySet is the policies of one load.
type policySet struct {
	inOrder  []*Policy
	byName   map[string]*Policy
	byDomain map[string]*Policy
	limiters []*rollcap.Limiter
}

func (s *policySet) names() (names []string) {
	for _, p := range s.inOrder {
		names = append(names, p.Name)
	}
	return names
}

// Load replaces all the policies in one step or, with an error, none. Entries and
// counts stay, and requests under way finish on the old policies.
func (s *Service) Load(ctx context.Context, policies []*policy.Policy) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	change, err := planChange(ctx, s.storage, s.current.Load(), policies)
	if err != nil {
		return err
	}
	return s.loadLocked(ctx, s.storage, policies, change)
}

// MoveTo loads the current policies on a store that has now been reached.
func (s *Service) MoveTo(ctx context.Context, storage Storage) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	var policies []*policy.Policy
	for _, p := range s.current.Load().inOrder {
		policies = append(policies, p.Policy)
	}
	// Nothing has run on this storage yet, so only its notes tell what came before.
	change, err := planChange(ctx, storage, &policySet{}, policies)
	if err == nil {
		err = s.connectDesk(ctx, storage)
	}
	if err == nil {
		err = s.loadLocked(ctx, storage, policies, change)
	}
	if err != nil {
		s.desk.Disconnect()
	}
	return err
}

// connectDesk reads a store's overrides and resets, so that its first decision has them.
func (s *Service) connectDesk(ctx context.Context, storage Storage) error {
	keeper, ok := storage.Store.(store.RecordKeeper)
	if !ok {
		return nil // it stands in for a store that has yet to be reached
	}
	return s.desk.Connect(ctx, keeper)
}

func (s *Service) loadLocked(ctx context.Context, storage Storage, policies []*policy.Policy, change *change) error {
	old := s.current.Load()
	limiters, err := s.openLimiters(ctx, storage, policies)
	if err != nil {
		return err
	}
	next := &policySet{byName: make(map[string]*Policy, len(policies)), byDomain: map[string]*Policy{}, limiters: limiters}
	desks := s.desk.Load(policies)
	for i, described := range policies {
		p := s.newPolicy(limiters[i], desks[i], old.byName[described.Name])
		next.inOrder = append(next.inOrder, p)
		next.byName[p.Name] = p
		for _, domain := range p.Domains {
			next.byDomain[domain] = p
		}
	}
	s.storage = storage
	s.current.Store(next)

	change.logAndNote(ctx, s.logger)
	s.warnOfIdleOverrides(ctx, change.losses)
	if pruner, ok := storage.Store.(store.Pruner); ok {
		pruner.SetRulesInUse(ruleNames(policies))
	}
	if s.fallback != nil {
		local := slices.DeleteFunc(slices.Clone(policies), func(p *policy.Policy) bool { return !p.JudgesLocally })
		s.fallback.SetRulesInUse(ruleNames(local))
	}
	for name := range old.byName {
		if next.byName[name] == nil && s.timers != nil {
			s.timers.Forget(name)
		}
	}
	retired := old.limiters // so that the timer does not keep the rest of the old set in memory
	time.AfterFunc(retireAfter, func() { closeAll(retired) })
	return nil
}

// openLimiters opens a limiter for each policy or, with an error, none. On a shared
// store it opens them all at once, so that they share its round trips and waits.
func (s *Service) openLimiters(ctx context.Context, storage Storage, policies []*policy.Policy) ([]*rollcap.Limiter, error) {
	limiters := make([]*rollcap.Limiter, len(policies))
	group, ctx := errgroup.WithContext(ctx)
	if !storage.shared() {
		group.SetLimit(localOpens)
	}
	for i, p := range policies {
		group.Go(func() (err error) {
			limiters[i], err = p.Open(ctx, storage.Store, s.fallback)
			if err != nil {
				return fmt.Errorf("opening policy %q: %w", p.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		closeAll(limiters)
		return nil, err
	}
	return limiters, nil
}

// localOpens is how many limiters open at once in this process's own store. It is enough
// for policies to share the disk's syncs.
const localOpens = 256

func closeAll(limiters []*rollcap.Limiter) {
	for _, limiter := range limiters {
		if limiter != nil {
			limiter.Close()
		}
	}
}

func ruleNames(policies []*policy.Policy) map[string][]string {
	names := make(map[string][]string, len(policies))
	for _, p := range policies {
		for i := range p.Rules {
			names[p.Name] = append(names[p.Name], p.Rules[i].Name)
		}
	}
	return names
}
