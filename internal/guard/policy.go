package guard

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/rollcap/rollcap"
)

// A Policy is a limiter, and what a guard must know of its rules. It never changes.
type Policy struct {
	Limiter *rollcap.Limiter
	Rules   []Rule
	// The rest is set only for a policy from a file.
	Inputs     []Input
	NewChecker func() Checker
	// Derived has the source of each derived field, by the field's name.
	Derived map[string]string
}

// A Rule is a limiter's rule, with the settings that a file can add.
type Rule struct {
	rollcap.Rule
	Public    bool
	CostField string
}

// costName is the name under which a program estimates or reports the rule's cost.
func (r *Rule) costName() string { return cmp.Or(r.CostField, r.Name) }

// An Input is a field that a policy needs in order to admit a request.
type Input struct {
	Name string
	// Enforced is false if only shadow rules read the field, since they must not affect
	// the outcome.
	Enforced bool
	// Unsafe, if set, says why the field must not be taken as the client sent it.
	Unsafe error
}

// A Checker makes the checks of one request at a time.
type Checker struct {
	// Texts has the place for the text of each of the policy's Inputs.
	Texts []*string
	// AppendChecks reads those. With an error it returns the index of the input to blame, or -1.
	AppendChecks func(dst []rollcap.Check, cost int) (checks []rollcap.Check, bad int, err error)
	// CorrectWaits reads them too, to allow for the end of an override in a refusal's waits.
	CorrectWaits func(ctx context.Context, checks []rollcap.Check, result *rollcap.Result, cost int)
}

// FromFile reports whether a request's checks come from its fields. Otherwise it has one
// key for each rule.
func (p *Policy) FromFile() bool { return p.NewChecker != nil }

// A Live is the policy in force, and the guards that follow it.
type Live struct {
	current atomic.Pointer[Policy]

	mu sync.Mutex
	// guards each prepare for a policy, and return the step that switches to it.
	guards []func(*Policy) (commit func(), err error)
}

// NewLive returns a Live that starts with p.
func NewLive(p *Policy) *Live {
	l := &Live{}
	l.current.Store(p)
	return l
}

// Fixed returns the Live of a limiter whose rules are written in the program.
func Fixed(limiter *rollcap.Limiter) *Live {
	p := &Policy{Limiter: limiter}
	for _, rule := range limiter.Rules() {
		p.Rules = append(p.Rules, Rule{Rule: rule})
	}
	return NewLive(p)
}

// Replace puts a policy in force for every guard or, if one cannot use it, for none. It
// calls open last, to give the policy its Limiter, because opening one can change what the
// store keeps.
func (l *Live) Replace(next *Policy, open func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var commits []func()
	for _, prepare := range l.guards {
		commit, err := prepare(next)
		if err != nil {
			return err
		}
		commits = append(commits, commit)
	}
	if err := open(); err != nil {
		return err
	}
	l.current.Store(next)
	for _, commit := range commits {
		commit()
	}
	return nil
}

// follow has a guard take the policy in force, and every later one.
func (l *Live) follow(prepare func(*Policy) (commit func(), err error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	commit, err := prepare(l.current.Load())
	if err != nil {
		return err
	}
	commit()
	l.guards = append(l.guards, prepare)
	return nil
}

// Refund refunds a reservation, even one whose limiter has been replaced and closed.
func (l *Live) Refund(ctx context.Context, r rollcap.Reservation) error {
	return l.Finish(r, func(r rollcap.Reservation) error { return r.Refund(ctx) })
}

// Finish calls use with a reservation. A request can outlast the limiter that admitted it,
// so if that has closed, Finish calls use again with the reservation in the current one.
func (l *Live) Finish(r rollcap.Reservation, use func(rollcap.Reservation) error) error {
	err := use(r)
	if !errors.Is(err, rollcap.ErrClosed) {
		return err
	}
	data, _ := r.MarshalBinary() // it cannot fail
	moved, err := l.current.Load().Limiter.UnmarshalReservation(data)
	if err != nil {
		return err
	}
	return use(moved)
}

// A Source is a type that embeds a [Handle]. That lets the public policy package hand its
// Live to the middleware without exporting it.
type Source interface{ live() *Live }

// A Handle makes the type that embeds it a [Source].
type Handle struct{ l *Live }

// NewHandle returns a handle on l.
func NewHandle(l *Live) Handle { return Handle{l} }

func (h Handle) live() *Live { return h.l }

// LiveOf returns a source's Live, or nil for a nil source.
func LiveOf(s Source) *Live {
	if s == nil || reflect.ValueOf(s).IsZero() {
		return nil
	}
	return s.live()
}
