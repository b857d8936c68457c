package jsonapi

import (
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

// Allow judges a request, and records it if it fits.
func (a *API) Allow(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, func(x *exchange) (int, error) { return x.decide(rollcap.Request{}) })
}

// Peek answers as Allow would, always with 200, and changes nothing.
func (a *API) Peek(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, func(x *exchange) (int, error) { return x.decide(rollcap.Request{Peek: true}) })
}

// Reserve is Allow with a ticket for Refund or Settle.
func (a *API) Reserve(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, func(x *exchange) (int, error) { return x.decide(rollcap.Request{Reserve: true}) })
}

// Charge records a request's cost in the rules that charge afterwards. It is never refused.
func (a *API) Charge(w http.ResponseWriter, r *http.Request) {
	a.serve(w, r, func(x *exchange) (int, error) { return x.decide(rollcap.Request{Charge: true}) })
}

// decide judges the request in the body. Only the Peek, Reserve and Charge of kind are set.
func (x *exchange) decide(kind rollcap.Request) (int, error) {
	c := &x.call
	c.Reuse(kind)
	x.decoder.call(c, callMembers)
	if err := x.finishDecoding(); err != nil {
		return 0, err
	}
	if err := x.policy.Decide(service.CallContext(x.request), c); err != nil {
		return 0, err
	}
	x.appendDecision(c)
	if c.Result.Allowed || c.Peek {
		return http.StatusOK, nil
	}
	x.writer.Header().Set("Cache-Control", "no-store")
	seconds := reply.RetryAfter(c.Result.RetryAfter)
	if seconds != "" {
		x.writer.Header().Set("Retry-After", seconds)
	}
	return http.StatusTooManyRequests, nil
}

func (x *exchange) appendDecision(c *service.Call) {
	x.reply = append(x.reply, '{')
	x.reply = x.policy.AppendDecision(x.reply, c)
	if c.Reserve && c.Result.Allowed {
		x.reply = append(x.reply, `,"ticket":"`...)
		x.reply = x.policy.AppendTicket(x.reply, c.Result.Reservation)
		x.reply = append(x.reply, '"')
	}
	if c.Charge {
		x.reply = append(x.reply, ',')
		x.appendRules("charged", c.Charged())
	}
	x.reply = append(x.reply, '}')
}

var callMembers = members{"fields", "cost", "id", "explain"}

// call reads the body of a decision, or one request of a batch.
func (d *decoder) call(c *service.Call, allowed members) {
	d.object(allowed, func(name string) {
		switch name {
		case "fields":
			c.Values = d.fields(c.Values)
		case "cost":
			c.Cost = d.cost(1)
		case "id":
			c.ID = d.id()
		case "explain":
			c.Explain = d.bool(`"explain" is not true or false`)
		case "peek":
			c.Peek = d.bool(`"peek" is not true or false`)
		}
	})
	if c.Peek && c.ID != "" {
		d.fail(`a peek records nothing, so it takes no "id"`)
	}
}

// id takes only a string, because JavaScript rounds a large number, and two requests could
// then pass for one.
func (d *decoder) id() string {
	id := d.string(`"id" is not a string`)
	if id == "" || len(id) > rollcap.MaxIDBytes {
		d.fail(fmt.Sprintf(`"id" has %d bytes, want 1 to %d`, len(id), rollcap.MaxIDBytes))
	}
	return id
}

// cost takes any whole number from least up. One too large for an int is above every limit.
func (d *decoder) cost(least int) int {
	text, kind := d.value()
	cost, _ := strconv.ParseFloat(text, 64) // out of range, it is infinite
	if kind != jsontext.KindNumber || cost < float64(least) || cost != math.Trunc(cost) {
		d.fail(fmt.Sprintf(`"cost" is not a whole number of %d or more`, least))
		return 0
	}
	return int(min(cost, policy.MaxCost))
}
