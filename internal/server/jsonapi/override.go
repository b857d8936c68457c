package jsonapi

import (
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/decimal"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
)

// Override sets or lifts a key's own limit.
func (a *API) Override(w http.ResponseWriter, r *http.Request) { a.serve(w, r, (*exchange).override) }

// An overrideOrder is the body of a call to override.
type overrideOrder struct {
	operator.Order
	// limit is nil to lift.
	limit  *int
	length time.Duration
	id     string
}

func (x *exchange) override() (int, error) {
	order := x.decoder.override()
	if err := x.finishDecoding(); err != nil {
		return 0, err
	}
	ctx, who := x.request.Context(), service.OperatorOf(x.request)
	if order.limit != nil {
		set, err := x.policy.SetOverride(ctx, who, order.Order, *order.limit, order.length)
		x.reply = appendJSON(x.reply, describeOverrides(set))
		return http.StatusOK, err
	}
	var rules []string
	var err error
	if order.id != "" {
		rules, err = x.policy.LiftOverrideByID(ctx, who, order.id, order.Reason)
	} else {
		rules, err = x.policy.LiftOverride(ctx, who, order.Order)
	}
	x.reply = appendJSON(x.reply, LiftReply{rules})
	return http.StatusOK, err
}

var wantLimit = fmt.Sprintf(`want a whole number from 0 to %d, "unlimited", or null to lift the override`, rollcap.MaxLimit)

const wantLength = `want a length of time of up to 366d, such as "24h"`

// override reads the body of a call to override.
func (d *decoder) override() (order overrideOrder) {
	hasLimit := false
	d.object(members{"fields", "rules", "reason", "limit", "for", "override_id"}, func(name string) {
		switch name {
		case "limit":
			order.limit, hasLimit = d.limit(), true
		case "for":
			order.length = d.length()
		case "override_id":
			order.id = d.string(`"override_id" is not a string`)
		default:
			d.orderMember(name, &order.Order)
		}
	})
	switch {
	case !hasLimit:
		d.fail(`the request has no "limit", ` + wantLimit)
	case order.id != "" && (order.limit != nil || len(order.Values) > 0 || len(order.Rules) > 0):
		d.fail(`"override_id" only lifts an override: send it with "limit": null, and without "fields" or "rules"`)
	case order.limit != nil && order.length == 0:
		d.fail(`the request has no "for", ` + wantLength)
	}
	return order
}

func (d *decoder) limit() *int {
	text, kind := d.value()
	switch {
	case kind == jsontext.KindNull:
		return nil
	case kind == jsontext.KindString && text == unlimited:
		return new(rollcap.Unlimited)
	}
	limit, err := decimal.Count(text, false)
	if kind != jsontext.KindNumber || err != nil || limit > rollcap.MaxLimit {
		d.fail(`"limit" is not valid, ` + wantLimit)
	}
	return new(int(limit))
}

func (d *decoder) length() time.Duration {
	const invalid = `"for" is not valid, ` + wantLength
	length, err := policy.ParseDuration("for", d.string(invalid))
	if err != nil { // it quotes the body
		d.fail(invalid)
	}
	return length
}
