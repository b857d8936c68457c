package console

import (
	"context"
	"time"

	"github.com/rollcap/rollcap/internal/server/service"
)

type refusalLists struct {
	NowMS    int64     `json:"now_ms"`
	Instance string    `json:"instance"`
	Most     []refusal `json:"most"`
	Recent   []refusal `json:"recent"`
	// Alone says why other instances' refusals are left out: "no secret", "no store", or "".
	Alone string `json:"alone"`
}

type refusal struct {
	Rule  string `json:"rule"`
	Key   []part `json:"key"`
	Count int64  `json:"count"`
	AgoMS int64  `json:"ago_ms"`
	Cost  int    `json:"cost"`
	// Now is how the refused request would fare at this moment, and nil if that is not known.
	Now *outlook `json:"now"`
}

type outlook struct {
	WaitMS *int64 `json:"wait_ms"`
	Banned bool   `json:"banned"`
}

func (c *Console) listRefusals(ctx context.Context, asked call[struct{}]) (refusalLists, error) {
	refused, err := asked.policy.Refused(ctx)
	lists := refusalLists{
		NowMS: time.Now().UnixMilli(), Instance: asked.instance,
		Most: each(refused.Most, describeRefusal), Recent: each(refused.Recent, describeRefusal),
	}
	switch {
	case !c.service.SharesKeyText():
		lists.Alone = "no secret"
	case refused.ThisInstanceOnly:
		lists.Alone = "no store"
	}
	return lists, err
}

func describeRefusal(r service.Refusal) refusal {
	described := refusal{Rule: r.Rule, Key: partsOf(r.Key), Count: r.Count, AgoMS: r.Ago.Milliseconds(), Cost: r.Cost}
	if r.Now != nil {
		described.Now = &outlook{millis(r.Now.RetryAfter), r.Now.Banned}
	}
	return described
}
