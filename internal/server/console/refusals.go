package console

import (
	"slices"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/service"
)

type refusal struct {
	Rule  string `json:"rule"`
	Key   []part `json:"key"`
	Count int64  `json:"count"`
	AgoMS int64  `json:"ago_ms"`
	// WaitMS is what is left of the wait.
	WaitMS *int64 `json:"wait_ms"`
}

func describeRefusal(r service.Refusal) refusal {
	return refusal{r.Rule.Name, partsOf(r.Rule, r.Key), r.Count, time.Since(r.At).Milliseconds(), millis(waitLeft(r))}
}

func waitLeft(r service.Refusal) time.Duration {
	if r.Wait == rollcap.Never {
		return r.Wait
	}
	return max(r.Wait-time.Since(r.At), 0)
}

// refusalsOf picks a policy's refusals, without those whose wait a reload has
// made wrong.
func refusalsOf(p *service.Policy, recent []service.Refusal) (refusals []service.Refusal) {
	for _, r := range recent {
		if r.Policy != p.Name {
			continue
		}
		i := p.RuleIndex(r.Rule.Name)
		if i < 0 {
			continue
		}
		now, then := &p.Rules[i], r.Rule
		if slices.Equal(now.Key, then.Key) && now.Window == then.Window && limitOf(now, r.Key) == limitOf(then, r.Key) && !now.Shadow {
			refusals = append(refusals, r)
		}
	}
	return refusals
}

// limitOf returns a key's limit as far as the key alone decides it.
func limitOf(r *policy.Rule, key string) int {
	return r.LimitOf(policy.Claim{Limit: r.OverrideOf(key)})
}
