package console

import (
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
	described := refusal{r.Rule, partsOf(r.Key), r.Count, r.Ago.Milliseconds(), new(int64(0))}
	if r.Now != nil {
		described.WaitMS = millis(r.Now.RetryAfter)
	}
	return described
}
