package grpclimit

import (
	"context"

	"github.com/rollcap/rollcap/internal/guard"
)

// ReportCost records a call's true cost, 0 or more, in every rule that has one of
// Options.Estimates or charges afterwards. The context is the handler's or its stream's, and
// may have ended. Under [Guard.StreamMessages], the cost is that of the last message received.
//
// A call or a message has one report. If that fails, it can be made again with the same cost,
// and counts once. Every error is logged as well, and a report that no rule could take is a
// [rollcap.ErrInvalid]. One for a call that was skipped or exempt is not an error.
func ReportCost(ctx context.Context, cost int) error { return guard.ReportCost(ctx, cost) }

// ReportCosts is [ReportCost] for costs that differ. They are listed by the rule's name or,
// for a policy file, by its cost field if it has one. A rule that is left out keeps its estimate.
func ReportCosts(ctx context.Context, costs map[string]int) error {
	return guard.ReportCosts(ctx, costs)
}

func estimates(given map[string]func(context.Context, Call) int) map[string]func(*incoming) (int, error) {
	all := make(map[string]func(*incoming) (int, error), len(given))
	for name, estimate := range given {
		if estimate == nil {
			all[name] = nil // The guard refuses a nil function by name.
			continue
		}
		all[name] = func(in *incoming) (int, error) {
			cost := estimate(in.ctx, in.Call)
			if cost < 0 {
				return 0, badCall("an estimated cost of 0 or more")
			}
			return cost, nil
		}
	}
	return all
}
