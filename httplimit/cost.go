package httplimit

import (
	"context"
	"net/http"

	"github.com/rollcap/rollcap/internal/guard"
)

// ReportCost records a request's true cost, 0 or more, in every rule that has one of
// Options.Estimates or charges afterwards. The context is the request's, as [Guard.Handler]
// passed it on, and may have ended.
//
// A request has one report. If that fails, it can be made again with the same cost, and
// counts once. Every error is logged as well, and a report that no rule could take is a
// [rollcap.ErrInvalid]. One for a request that was skipped or exempt is not an error.
func ReportCost(ctx context.Context, cost int) error { return guard.ReportCost(ctx, cost) }

// ReportCosts is [ReportCost] for costs that differ. They are listed by the rule's name or,
// for a policy file, by its cost field if it has one. A rule that is left out keeps its estimate.
func ReportCosts(ctx context.Context, costs map[string]int) error {
	return guard.ReportCosts(ctx, costs)
}

func estimates(given map[string]func(*http.Request) (int, error)) map[string]func(*request) (int, error) {
	all := make(map[string]func(*request) (int, error), len(given))
	for name, estimate := range given {
		all[name] = nil // The guard refuses a nil function by name.
		if estimate != nil {
			all[name] = func(r *request) (int, error) { return r.cost(estimate, 0) }
		}
	}
	return all
}
