package storetest

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

// A fixture is one store and its time.
type fixture struct {
	t        *testing.T
	ctx      context.Context
	store    store.Store
	explicit bool
	now      atomic.Int64 // Unix microseconds
}

// start opens a store until t ends. Call it in a subtest of its own, or a loop's stores
// can use up a server's connections.
func (s Subject) start(t *testing.T) *fixture {
	f := &fixture{t: t, ctx: t.Context(), explicit: s.ExplicitTimes}
	f.store = s.New(t, func() time.Time { return time.UnixMicro(f.now.Load()) })
	return f
}

func (f *fixture) open(policy string, rules ...rollcap.Rule) *rollcap.Limiter {
	f.t.Helper()
	return f.openWith(rollcap.Config{Name: policy, Rules: rules})
}

func (f *fixture) openShape(sh shape) *rollcap.Limiter {
	f.t.Helper()
	if sh.modes {
		f.needModes()
	}
	return f.openWith(rollcap.Config{Name: "random", Rules: sh.rules, RepeatWindow: sh.repeatWindow()})
}

// needModes skips the test unless the store has every mode.
func (f *fixture) needModes() {
	supporter, ok := f.store.(store.ModeSupporter)
	for mode := store.CheckOnly; mode <= store.Ban; mode++ {
		if !ok || !supporter.SupportsMode(mode) {
			f.t.Skip("the store does not support every mode")
		}
	}
}

func (f *fixture) openWith(config rollcap.Config) *rollcap.Limiter {
	f.t.Helper()
	config.Store = f.store
	l, err := rollcap.Open(f.ctx, config)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { f.noError(l.Close()) })
	return l
}

// noError fails the test on an error. It may be called from any goroutine.
func (f *fixture) noError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Error(err)
	}
}

func (f *fixture) setTime(sinceEpoch time.Duration) { f.now.Store(sinceEpoch.Microseconds()) }

// plain calls Allow or Peek or, with explicit times, AllowAt or PeekAt.
func (f *fixture) plain(l *rollcap.Limiter, peek bool, at int64, keys ...string) (d rollcap.Decision) {
	f.t.Helper()
	var err error
	switch {
	case f.explicit && peek:
		d, err = l.PeekAt(f.ctx, time.UnixMicro(at), keys...)
	case f.explicit:
		d, err = l.AllowAt(f.ctx, time.UnixMicro(at), keys...)
	case peek:
		d, err = l.Peek(f.ctx, keys...)
	default:
		d, err = l.Allow(f.ctx, keys...)
	}
	f.noError(err)
	return d
}

// charge calls Charge or, with explicit times, its form in Do.
func (f *fixture) charge(l *rollcap.Limiter, at int64, keys ...string) rollcap.Decision {
	f.t.Helper()
	if !f.explicit {
		d, err := l.Charge(f.ctx, keys...)
		f.noError(err)
		return d
	}
	return f.do(l, rollcap.Request{Checks: checksFor(l, keys), Charge: true}, at).Decision
}

// checksFor returns a check for each of a limiter's rules.
func checksFor(l *rollcap.Limiter, keys []string) (checks []rollcap.Check) {
	for i, r := range l.Rules() {
		checks = append(checks, rollcap.Check{Rule: r.Name, Key: keys[i], Cost: 1})
	}
	return checks
}

func (f *fixture) do(l *rollcap.Limiter, request rollcap.Request, at int64) (result rollcap.Result) {
	f.t.Helper()
	if f.explicit {
		request.At = time.UnixMicro(at)
	}
	f.noError(l.Do(f.ctx, request, &result))
	return result
}

// expect calls Allow now, and compares the decision.
func (f *fixture) expect(l *rollcap.Limiter, want rollcap.Decision, keys ...string) {
	f.t.Helper()
	got := f.plain(l, false, f.now.Load(), keys...)
	if got != want {
		f.t.Errorf("at %v: got %+v, want %+v", time.Duration(f.now.Load())*time.Microsecond, got, want)
	}
}

func allowed(remaining int) rollcap.Decision {
	return rollcap.Decision{Allowed: true, Remaining: remaining}
}

func refused(wait time.Duration) rollcap.Decision { return rollcap.Decision{RetryAfter: wait} }
