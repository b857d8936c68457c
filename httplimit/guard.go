package httplimit

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
	"github.com/rollcap/rollcap/internal/reply"
)

// A Guard judges HTTP requests. It is safe for concurrent use.
type Guard struct {
	core       guard.Guard[*request]
	options    Options
	keys       []Key // one for each rule, unless the policy is from a file
	givenKeys  int   // how many values Allow and Reserve must be passed
	headers    headerWriter
	workspaces sync.Pool
}

type binding = guard.Binding[*request]

// A workspace is the memory that one request needs. Pooling it halves the middleware's
// time.
type workspace struct {
	request    request
	checks     []rollcap.Check
	result     rollcap.Result
	scratch    guard.Scratch
	shown      []reply.ShownRule
	lastPolicy policyValue
	buf        []byte // for the text of the headers, and then of the body
	// ruleNames is for the rules that refuse.
	ruleNames []string
}

// New returns a guard that takes one key for each of the limiter's rules, in rule
// order. Options may be nil.
func New(limiter *rollcap.Limiter, options *Options, keys ...Key) (*Guard, error) {
	if limiter == nil {
		return nil, errNoLimiter
	}
	rules := limiter.Rules()
	if len(keys) != len(rules) {
		return nil, fmt.Errorf("%w: %d keys for %d rules, want one key for each rule", rollcap.ErrInvalid, len(keys), len(rules))
	}
	g := &Guard{keys: slices.Clone(keys)}
	for i, key := range keys {
		if err := key.validate(); err != nil {
			return nil, fmt.Errorf("%w (key %d)", err, i+1)
		}
		g.givenKeys += key.givenKeys
	}
	if err := g.headers.setRules(rules, keys); err != nil {
		return nil, err
	}
	g.workspaces.New = func() any {
		work := &workspace{checks: make([]rollcap.Check, len(rules))}
		for i, r := range rules {
			work.checks[i].Rule = r.Name
		}
		return work
	}
	return g.start(guard.Fixed(limiter), options, guard.Config[*request]{})
}

// start applies the options to a new guard, and has it follow its policy.
func (g *Guard) start(live *guard.Live, options *Options, config guard.Config[*request]) (*Guard, error) {
	if options != nil {
		g.options = *options
	}
	g.options.MaxBodyBytes = cmp.Or(g.options.MaxBodyBytes, defaultMaxBodyBytes)
	if g.options.MaxBodyBytes < 0 {
		return nil, fmt.Errorf("%w: MaxBodyBytes is %d, want 1 or more", rollcap.ErrInvalid, g.options.MaxBodyBytes)
	}
	g.headers.xRateLimit = g.options.XRateLimit
	config.Logger, config.Estimates = g.options.Logger, estimates(g.options.Estimates)
	if err := g.core.Follow(live, config); err != nil {
		return nil, err
	}
	return g, nil
}

// Handler is the middleware: it passes on only the requests that are admitted.
func (g *Guard) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b := g.core.Binding()
		if b.TakesReports || g.options.Count != nil {
			g.serveAndFollow(b, w, r, next)
			return
		}
		admitted := g.admit(b, w, r, nil, unreserved, nil)
		if admitted {
			next.ServeHTTP(w, r)
		}
	})
}

// serveAndFollow is the middleware for a request whose charge depends on its handler.
func (g *Guard) serveAndFollow(b *binding, w http.ResponseWriter, r *http.Request, next http.Handler) {
	var admission guard.Admission
	counts := g.options.Count != nil
	reserve := unreserved
	if counts || b.Estimates {
		reserve = forGuard
	}
	admitted := g.admit(b, w, r, nil, reserve, &admission)
	if !admitted {
		return
	}
	if counts {
		w = &statusWatcher{ResponseWriter: w, guard: g, request: r, reservation: admission.Reservation}
	}
	if b.TakesReports {
		report := g.core.NewReport(r.Context())
		report.Admit(&b.Costs, admission)
		defer report.HandlerReturned()
		r = r.WithContext(report)
	}
	next.ServeHTTP(w, r)
}

// Allow judges a request from inside a handler, with a value for each [Given] key.
// If it reports false, it has written the reply and the handler must return.
func (g *Guard) Allow(w http.ResponseWriter, r *http.Request, given ...string) bool {
	return g.admit(g.core.Binding(), w, r, given, unreserved, nil)
}

// Reserve is Allow with an admission that the handler can refund or settle. It should do
// so before it replies, or the client's next request may find the old charge still there.
func (g *Guard) Reserve(w http.ResponseWriter, r *http.Request, given ...string) (rollcap.Reservation, bool) {
	var admission guard.Admission
	admitted := g.admit(g.core.Binding(), w, r, given, forHandler, &admission)
	return admission.Reservation, admitted
}

// reserving says for whom an admission is reserved.
type reserving uint8

const (
	unreserved reserving = iota
	forGuard             // which settles only the rules that have an estimate
	forHandler           // which may settle any rule
)

// admit judges a request and sets the reply's headers. If it reports true, it has filled
// in admission, which may be nil. Otherwise it has written the whole reply.
//
// It never gives a request an id, which would be a free pass for the client that chose it.
func (g *Guard) admit(b *binding, w http.ResponseWriter, r *http.Request, given []string, reserve reserving, admission *guard.Admission) bool {
	if g.options.Skip != nil && g.options.Skip(r) {
		return true
	}
	work := g.workspaces.Get().(*workspace)
	work.request.Request, work.request.writer, work.request.maxBody = r, w, g.options.MaxBodyBytes
	work.request.given = append(work.request.given, given...)
	err := g.fillChecks(b, work)
	if reserve == forGuard {
		b.SkipFree(work.checks)
	}
	if err == nil {
		err = b.Judge(r.Context(), work.checks, reserve != unreserved, &work.result, &work.scratch)
	}
	if err == nil && work.result.Degraded {
		guard.LogDegraded(r.Context(), &g.core.Faults, &work.result.Decision)
	}
	admitted := err == nil && work.result.Allowed
	switch {
	case err != nil:
		g.fail(w, r, err)
	case !admitted:
		g.refuse(b, w, r, work)
	default:
		g.headers.set(w.Header(), b, work)
		if admission != nil {
			*admission = b.Admission(work.checks, &work.result)
		}
	}
	g.release(work)
	return admitted
}

// fillChecks reads the keys or the fields, and the costs, from the request.
func (g *Guard) fillChecks(b *binding, work *workspace) (err error) {
	r := &work.request
	if len(r.given) != g.givenKeys {
		return setupError{fmt.Errorf("httplimit: %d values for %d given keys: pass one for each to Allow or Reserve", len(r.given), g.givenKeys)}
	}
	for i := range g.keys {
		work.checks[i].Key, err = g.keys[i].find(r)
		if err != nil {
			return err
		}
	}
	cost := 1
	if g.options.Cost != nil {
		cost, err = r.cost(g.options.Cost, 1)
		if err != nil {
			return err
		}
	}
	if b.FromFile() {
		work.checks, err = b.AppendChecks(work.checks[:0], r, cost, &work.scratch)
		return err
	}
	return b.SetCosts(work.checks, r, cost)
}

// release clears a workspace, so that the pool keeps no key or request, and puts it back.
func (g *Guard) release(work *workspace) {
	clear(work.request.given)
	work.request = request{given: work.request.given[:0]}
	work.result.Reservation = rollcap.Reservation{}
	for i := range work.checks {
		work.checks[i].Key = ""
	}
	g.workspaces.Put(work)
}
