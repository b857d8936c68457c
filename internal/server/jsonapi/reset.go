package jsonapi

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
)

// Reset forgets the entries and bans of the keys that have some fields.
func (a *API) Reset(w http.ResponseWriter, r *http.Request) { a.serve(w, r, (*exchange).reset) }

func (x *exchange) reset() (int, error) {
	order := x.decoder.reset()
	if err := x.finishDecoding(); err != nil {
		return 0, err
	}
	rules, err := x.policy.Reset(x.request.Context(), service.OperatorOf(x.request), order)
	if err != nil {
		return 0, err
	}
	x.reply = appendJSON(x.reply, ResetReply{rules, x.policy.BlockedIn(order.Values)})
	return http.StatusOK, nil
}

// reset reads the body of a reset.
func (d *decoder) reset() (order operator.Order) {
	d.object(members{"fields", "rules", "reason"}, func(name string) { d.orderMember(name, &order) })
	return order
}

// orderMember reads one of the members that a reset and an override share.
func (d *decoder) orderMember(name string, order *operator.Order) {
	const notNames = `"rules" is not an array of names`
	switch name {
	case "fields":
		order.Values = d.fields(nil)
	case "reason":
		order.Reason = d.string(`"reason" is not a string`)
	case "rules":
		d.enter(jsontext.KindBeginArray, notNames)
		for d.more() {
			order.Rules = append(order.Rules, d.string(notNames))
		}
	}
}
