package console

import (
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/rollcap/rollcap/internal/server/service"
)

// An overview comes from memory, so it arrives on time while the store hangs.
type overview struct {
	Instance string `json:"instance"`
	Operator string `json:"operator"`
	ReadOnly bool   `json:"read_only"`
	// ReloadError says why the old policies still run, and StoreError how the store is failing.
	ReloadError string    `json:"reload_error"`
	StoreError  string    `json:"store_error"`
	StepMS      int64     `json:"step_ms"`
	Policies    []summary `json:"policies"`
	Selected    *details  `json:"selected"`
}

type summary struct {
	Name    string   `json:"name"`
	History []column `json:"history"`
}

// overview gives the details of the policy in the query, or else of the first.
func (c *Console) overview(r *http.Request) (overview, error) {
	who, status, policies := service.OperatorOf(r), c.service.Status(), c.service.Policies()
	o := overview{
		Instance: c.instanceOf(r), Operator: who.Name, ReadOnly: who.ReadOnly, StepMS: step.Milliseconds(),
		Policies: each(policies, func(p *service.Policy) summary { return summary{p.Name, c.history.of(p)} }),
	}
	if status.ReloadError != nil {
		o.ReloadError = status.ReloadError.Error()
	}
	if status.StoreError != nil {
		o.StoreError = service.ExplainStoreError(status.StoreError)
	}
	if len(policies) > 0 {
		wanted := r.URL.Query().Get("policy")
		selected := max(slices.IndexFunc(policies, func(p *service.Policy) bool { return p.Name == wanted }), 0)
		o.Selected = describePolicy(policies[selected].Policy)
	}
	return o, nil
}

// instanceOf names this instance among those behind a load balancer. A restart keeps the name.
func (c *Console) instanceOf(r *http.Request) string {
	address, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !isTCP {
		return c.host
	}
	return fmt.Sprintf("%s:%d", c.host, address.Port)
}
