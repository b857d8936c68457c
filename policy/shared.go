package policy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
	engine "github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/reload"
	"github.com/rollcap/rollcap/store"
)

// shared is what a limiter shares with its views: the version in force, and the stores that
// outlast it.
type shared struct {
	current atomic.Pointer[version]
	live    *guard.Live
	// watcher is nil unless the limiter follows a file.
	watcher *watcher
	// operators is nil unless the store is shared.
	operators *follower

	mu   sync.Mutex // guards the rest
	logs store.Store
	// own is logs if the program gave no store, and otherwise the fallback, once one is needed.
	own *rollcap.MemoryStore
	// retired has the limiters of earlier versions, and the timer that will close each.
	retired map[*rollcap.Limiter]*time.Timer
	closed  bool
}

func open(ctx context.Context, p *engine.Policy, logs store.Store) (*Limiter, error) {
	operators, err := follow(ctx, logs)
	if err != nil {
		return nil, err
	}
	s := &shared{logs: logs, operators: operators, retired: map[*rollcap.Limiter]*time.Timer{}}
	if logs == nil {
		s.own = rollcap.NewMemoryStore(rollcap.DefaultMemoryCap)
		s.logs = s.own
	}
	v := newVersion(p, s.operators)
	if err := s.openLimiter(ctx, v); err != nil {
		s.closeOwnStore()
		operators.release()
		return nil, err
	}
	s.current.Store(v)
	s.live = guard.NewLive(v.guarded)
	return &Limiter{handle: guard.NewHandle(s.live), shared: s, cost: 1}, nil
}

func (s *shared) openLimiter(ctx context.Context, v *version) (err error) {
	if v.JudgesLocally && s.own == nil {
		s.own = rollcap.NewMemoryStore(rollcap.DefaultMemoryCap)
	}
	v.guarded.Limiter, err = v.Open(ctx, s.logs, s.own)
	if err != nil || s.own == nil {
		return err
	}
	// A store that the program gave may have policies that this limiter knows nothing of.
	var names []string
	for i := range v.Rules {
		names = append(names, v.Rules[i].Name)
	}
	s.own.SetRulesInUse(map[string][]string{v.Name: names})
	return nil
}

// replace puts a policy in force in one step or, with an error, changes nothing. It reports
// whether the error is the store's, which may pass.
func (s *shared) replace(ctx context.Context, p *engine.Policy) (storeFailed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false, rollcap.ErrClosed
	}
	next := newVersion(p, s.operators)
	err = s.live.Replace(next.guarded, func() error {
		err := s.openLimiter(ctx, next)
		storeFailed = err != nil
		return err
	})
	if err != nil {
		return storeFailed, err
	}
	old := s.current.Swap(next).guarded.Limiter
	s.retired[old] = time.AfterFunc(reload.RetireAfter, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.retired, old)
		old.Close()
	})
	return false, nil
}

func (s *shared) close() error {
	if s.watcher != nil {
		s.watcher.stop()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.operators.release()
	}
	s.closed = true
	err := s.current.Load().guarded.Limiter.Close()
	for old, timer := range s.retired {
		timer.Stop()
		err = errors.Join(err, old.Close())
	}
	s.closeOwnStore()
	return err
}

func (s *shared) closeOwnStore() {
	if s.own != nil {
		s.own.Close()
	}
}
