package jsonapi

import "net/http"

// Refund takes back a reserved admission.
func (a *API) Refund(w http.ResponseWriter, r *http.Request) { a.serve(w, r, (*exchange).refund) }

func (x *exchange) refund() (int, error) {
	ticket := x.decoder.ticket()
	if err := x.finishDecoding(); err != nil {
		return 0, err
	}
	rules, err := x.policy.Refund(x.request.Context(), ticket)
	if err != nil {
		return 0, err
	}
	x.replyWithRules("refunded", rules)
	return http.StatusOK, nil
}

const (
	ticketIsNoString = `"ticket" is not a string`
	ticketIsMissing  = `the request has no "ticket"`
)

// ticket reads the body of a refund.
func (d *decoder) ticket() (ticket string) {
	d.object(members{"ticket"}, func(string) { ticket = d.string(ticketIsNoString) })
	if ticket == "" {
		d.fail(ticketIsMissing)
	}
	return ticket
}
