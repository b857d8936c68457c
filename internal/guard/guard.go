package guard

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
)

// A Config says how to read requests of the type R.
type Config[R any] struct {
	// Fields are those that the program supplies to a policy from a file.
	Fields map[string]Field[R]
	// Usual has the fields that come from any request: ip, method, path and host.
	Usual map[string]Field[R]
	// Header returns the field for one of the client's headers.
	Header func(name string) Field[R]
	// Estimates give costs of 0 or more, by the name of the rule or, in a file, of the
	// cost field.
	Estimates map[string]func(R) (int, error)
	Logger    *slog.Logger
}

// A Guard is the part of a middleware that does not depend on its protocol.
type Guard[R any] struct {
	Shared
	binding atomic.Pointer[Binding[R]]
}

// Shared is the part of a [Guard] that does not depend on the type of its requests.
type Shared struct {
	live *Live
	// Each kind of fault has its own log, so that a flood of one cannot hide another.
	Faults, lostCosts faultlog.Log
	// handlersReport is set by the first report, or by the warning that none has come.
	handlersReport atomic.Bool
}

// Follow binds a new guard to the policy in force, and to each that replaces it. A mistake
// in the config is a [rollcap.ErrInvalid].
func (g *Guard[R]) Follow(live *Live, config Config[R]) error {
	g.live = live
	g.Faults.Logger, g.lostCosts.Logger = config.Logger, config.Logger
	if err := config.validate(); err != nil {
		return err
	}
	return live.follow(func(p *Policy) (func(), error) {
		b, err := bind(p, &config, &g.Shared)
		return func() { g.binding.Store(b) }, err
	})
}

// Binding returns what to judge one request by.
func (g *Guard[R]) Binding() *Binding[R] { return g.binding.Load() }

// names returns those of the fields and estimates, sorted.
func (c *Config[R]) names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.Fields)), maps.Keys(c.Estimates))
	slices.Sort(names)
	return names
}

func (c *Config[R]) validate() error {
	names := c.names()
	for i, name := range names {
		if containsName(names[:i], name) {
			return invalidf("%q is given twice among the fields and estimates, whose names match in any case: remove one", name)
		}
	}
	for name, estimate := range c.Estimates {
		if estimate == nil {
			return invalidf("the estimate for %q is a nil function", name)
		}
	}
	return nil
}

// Refund refunds a reservation, and logs a failure.
func (s *Shared) Refund(ctx context.Context, r rollcap.Reservation, attrs ...slog.Attr) {
	if err := s.live.Refund(ctx, r); err != nil {
		s.Faults.Error(ctx, faultlog.NotRefunded, err, attrs...)
	}
}

// LogDegraded logs a decision that was made without the store.
func LogDegraded(ctx context.Context, log *faultlog.Log, d *rollcap.Decision, attrs ...slog.Attr) {
	message := faultlog.JudgedLocally
	if d.Remaining == rollcap.Unlimited {
		message = faultlog.Degraded
	}
	log.Error(ctx, message, rollcap.ErrUnavailable, attrs...)
}
