package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rollcap/rollcap/internal/faultlog"
)

// A Report is a handler's context, through which it reports one request's true cost to a
// guard, and to any guards around that one.
type Report struct {
	context.Context
	shared *Shared
	outer  *Report

	mu sync.Mutex
	// costs is nil until there is an admission.
	costs     *Costs
	admission Admission
	state     reportState
}

type reportState uint8

const (
	awaited reportState = iota
	failed
	recorded
)

type reportKey struct{}

// NewReport returns a context that takes a report once [Report.Admit] has been called.
func (s *Shared) NewReport(ctx context.Context) *Report {
	return &Report{Context: ctx, shared: s, outer: reportOf(ctx)}
}

// Value implements [context.Context].
func (r *Report) Value(key any) any {
	if key == (reportKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// Admit makes an admission the one that the next report is for.
func (r *Report) Admit(costs *Costs, admission Admission) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.costs, r.admission, r.state = costs, admission, awaited
}

// HandlerReturned notes that the handler has had its chance. A later report still counts.
func (r *Report) HandlerReturned() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.costs != nil {
		r.costs.warnIfNeverReported(r, &r.admission)
	}
}

// trueCosts are what a handler reports: a cost for each name, or else one for all.
type trueCosts struct {
	byName map[string]int
	all    int
}

func (t trueCosts) of(name string) (cost int, given bool) {
	if t.byName == nil {
		return t.all, true
	}
	return find(t.byName, name)
}

// ReportCost gives one true cost to every rule that takes one.
func ReportCost(ctx context.Context, cost int) error {
	if cost < 0 {
		return logged(ctx, negativeCost(cost))
	}
	return logged(ctx, report(ctx, trueCosts{all: cost}))
}

// ReportCosts gives true costs by the names of rules or cost fields.
func ReportCosts(ctx context.Context, costs map[string]int) error {
	if len(costs) == 0 {
		return logged(ctx, invalidf("no true costs, want at least one"))
	}
	names := slices.Sorted(maps.Keys(costs))
	for i, name := range names {
		if costs[name] < 0 {
			return logged(ctx, negativeCost(costs[name]))
		}
		if containsName(names[:i], name) {
			return logged(ctx, invalidf("%q has two true costs, in different cases: want one", name))
		}
	}
	return logged(ctx, report(ctx, trueCosts{byName: costs}))
}

func negativeCost(cost int) error { return invalidf("true cost %d, want 0 or more", cost) }

var (
	errNoTaker = invalidf("nothing takes a true cost here: want the context that a guard gave its handler, " +
		"and a rule that has an estimate or charges afterwards")
	errReported = invalidf("the request's true cost has been reported already")
)

func report(ctx context.Context, costs trueCosts) error {
	var takers []*Report
	for r := reportOf(ctx); r != nil; r = r.outer {
		r.mu.Lock() // Always inner before outer, so two reports cannot deadlock.
		defer r.mu.Unlock()
		if r.costs != nil && r.costs.TakesReports {
			takers = append(takers, r)
		}
	}
	if len(takers) == 0 {
		return errNoTaker
	}
	for name := range costs.byName {
		if !slices.ContainsFunc(takers, func(r *Report) bool { return r.costs.takes(name) }) {
			return invalidf("no rule takes a true cost named %q: name one that has an estimate or charges afterwards, or in a policy file its cost field", name)
		}
	}
	takers = slices.DeleteFunc(takers, func(r *Report) bool { return !r.costs.takesAny(costs) })
	isRetry := slices.ContainsFunc(takers, func(r *Report) bool { return r.state == failed })
	var errs []error
	for _, r := range takers {
		if r.state != recorded {
			errs = append(errs, r.record(ctx, costs))
		} else if !isRetry {
			errs = append(errs, errReported)
		}
	}
	return errors.Join(errs...)
}

// record needs the lock.
func (r *Report) record(ctx context.Context, costs trueCosts) error {
	r.shared.handlersReport.Store(true)
	err := r.costs.record(ctx, &r.admission, costs)
	r.state = recorded
	if err != nil {
		r.state = failed
	}
	return err
}

func reportOf(ctx context.Context) *Report {
	r, _ := ctx.Value(reportKey{}).(*Report)
	return r
}

// strayReports logs the reports that reach no guard.
var strayReports faultlog.Log

// logged logs an error as well as returning it, because a handler that has done its work
// has little use for one.
func logged(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	log := &strayReports
	if r := reportOf(ctx); r != nil {
		log = &r.shared.lostCosts
	}
	log.Error(ctx, faultlog.CostNotRecorded, err)
	return fmt.Errorf("reporting a true cost: %w", err)
}
