package jsonapi

import (
	"net/http"
	"strconv"

	"github.com/rollcap/rollcap/internal/policy"
)

// Settle replaces a reservation's estimate with its true cost.
func (a *API) Settle(w http.ResponseWriter, r *http.Request) { a.serve(w, r, (*exchange).settle) }

func (x *exchange) settle() (int, error) {
	ticket, values, cost := x.decoder.settle()
	if err := x.finishDecoding(); err != nil {
		return 0, err
	}
	settlement, err := x.policy.Settle(x.request.Context(), ticket, values, cost)
	if err != nil {
		return 0, err
	}
	if settlement.Repeated {
		settlement.Rules = nil
	}
	x.reply = append(x.reply, '{')
	x.appendRules("settled", settlement.Rules)
	x.reply = append(x.reply, `,"repeated":`...)
	x.reply = strconv.AppendBool(x.reply, settlement.Repeated)
	if settlement.Degraded {
		x.reply = append(x.reply, `,"degraded":true`...)
	}
	x.reply = append(x.reply, '}')
	return http.StatusOK, nil
}

// settle reads the body of a settle. cost is nil if there is none.
func (d *decoder) settle() (ticket string, values policy.Values, cost *int) {
	d.object(members{"ticket", "cost", "fields"}, func(name string) {
		switch name {
		case "ticket":
			ticket = d.string(ticketIsNoString)
		case "cost":
			cost = new(d.cost(0))
		case "fields":
			values = d.fields(nil)
		}
	})
	if ticket == "" {
		d.fail(ticketIsMissing)
	}
	if cost == nil && len(values) == 0 {
		d.fail(`the request has no true cost: give "cost", or "fields" for the rules that read their cost from one`)
	}
	return ticket, values, cost
}
