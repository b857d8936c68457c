package jsonapi

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

// Fields are those of a key. A value is nil if the server has only a digest of it.
type Fields map[string]*string

func fieldsOf(key operator.Key) Fields {
	fields := make(Fields, len(key))
	for _, part := range key {
		fields[part.Field] = &part.Value
		if key.Hidden() {
			fields[part.Field] = nil
		}
	}
	return fields
}

const unlimited = "unlimited"

// Limit returns a limit as JSON has it: a number, or "unlimited".
func Limit(limit int) jsontext.Value {
	if limit == rollcap.Unlimited {
		return jsontext.Value(strconv.Quote(unlimited))
	}
	return strconv.AppendInt(nil, int64(limit), 10)
}

// Overrides is the reply that lists or sets them.
type Overrides struct {
	Overrides []Override `json:"overrides"`
}

// An Override is an [operator.Override].
type Override struct {
	ID     string         `json:"id"`
	Rule   string         `json:"rule"`
	Fields Fields         `json:"fields"`
	Limit  jsontext.Value `json:"limit"`
	At     time.Time      `json:"at"`
	Until  time.Time      `json:"until"`
	By     string         `json:"by"`
	Reason string         `json:"reason"`
	Idle   bool           `json:"idle"`
}

func describeOverrides(overrides []operator.Override) (list Overrides) {
	for _, o := range overrides {
		list.Overrides = append(list.Overrides, Override{o.ID, o.Rule, fieldsOf(o.Key), Limit(o.Limit), o.At.UTC(), o.Until.UTC(), o.By, o.Reason, o.Idle})
	}
	return list
}

// ListOverrides serves a policy's run-time overrides.
func (a *API) ListOverrides(w http.ResponseWriter, r *http.Request) {
	serveList(w, func() (list Overrides, err error) {
		p, err := a.service.Policy(r.Context(), r.PathValue("name"))
		if err != nil {
			return list, err
		}
		overrides, err := p.Overrides(service.CallContext(r))
		return describeOverrides(overrides), err
	})
}

// An Audit is the reply that lists the audit trail.
type Audit struct {
	Events []Event `json:"events"`
}

// An Event is an [operator.Event].
type Event struct {
	At     time.Time       `json:"at"`
	By     string          `json:"by"`
	Action operator.Action `json:"action"`
	Policy string          `json:"policy"`
	Rules  []string        `json:"rules"`
	Fields Fields          `json:"fields"`
	Limit  jsontext.Value  `json:"limit,omitzero"`
	ForMS  int64           `json:"for_ms,omitzero"`
	Reason string          `json:"reason"`
}

// DefaultEvents is how many of the audit trail's events a reply has, unless the query says.
const DefaultEvents = 100

var errAuditQuery = fmt.Errorf("%w: the query takes policy=NAME and count=N, from 1 to %d", rollcap.ErrInvalid, operator.MaxEvents)

// ListAudit serves the audit trail. It also has the events of policies that have gone.
func (a *API) ListAudit(w http.ResponseWriter, r *http.Request) {
	serveList(w, func() (list Audit, err error) {
		policy, count, err := readAuditQuery(r)
		if err != nil {
			return list, err
		}
		events, err := a.service.Audit(service.CallContext(r), policy, count)
		if err == nil && len(events) == 0 && policy != "" {
			_, err = a.service.Policy(r.Context(), policy) // a misspelt name must not look like a clean record
		}
		for _, e := range events {
			event := Event{At: e.At.UTC(), By: e.By, Action: e.Action, Policy: e.Policy, Rules: e.Rules, Fields: fieldsOf(e.Key), Reason: e.Reason}
			if e.Action == operator.ActionOverride {
				event.Limit, event.ForMS = Limit(e.Limit), reply.RoundUp(e.For, time.Millisecond)
			}
			list.Events = append(list.Events, event)
		}
		return list, err
	})
}

func readAuditQuery(r *http.Request) (policy string, count int, err error) {
	query := r.URL.Query()
	policy, count = query.Get("policy"), DefaultEvents
	if query.Has("count") {
		count, _ = strconv.Atoi(query.Get("count")) // a mistake gives a count out of range
	}
	query.Del("policy")
	query.Del("count")
	if len(query) > 0 || count < 1 || count > operator.MaxEvents {
		return "", 0, errAuditQuery
	}
	return policy, count, nil
}

type refusalLists struct {
	Most             []refusal `json:"most"`
	Recent           []refusal `json:"recent"`
	ThisInstanceOnly bool      `json:"this_instance_only"`
}

type refusal struct {
	Rule   string     `json:"rule"`
	Fields Fields     `json:"fields"`
	Count  int64      `json:"count"`
	AgoMS  int64      `json:"ago_ms"`
	Now    *nowStatus `json:"now,omitzero"`
}

type nowStatus struct {
	Allowed      bool   `json:"allowed"`
	Banned       bool   `json:"banned"`
	RetryAfterMS *int64 `json:"retry_after_ms"`
}

func describeRefusals(refusals []service.Refusal) (list []refusal) {
	for _, r := range refusals {
		described := refusal{Rule: r.Rule, Fields: fieldsOf(r.Key), Count: r.Count, AgoMS: r.Ago.Milliseconds()}
		if r.Now != nil {
			described.Now = &nowStatus{Allowed: !r.Now.Refused, Banned: r.Now.Banned}
			if r.Now.RetryAfter != rollcap.Never {
				described.Now.RetryAfterMS = new(reply.RoundUp(r.Now.RetryAfter, time.Millisecond))
			}
		}
		list = append(list, described)
	}
	return list
}

// ListRefusals serves the keys that a policy has refused most, and most lately.
func (a *API) ListRefusals(w http.ResponseWriter, r *http.Request) {
	serveList(w, func() (refusalLists, error) {
		p, err := a.service.Policy(r.Context(), r.PathValue("name"))
		if err != nil {
			return refusalLists{}, err
		}
		lists, err := p.Refused(service.CallContext(r))
		return refusalLists{describeRefusals(lists.Most), describeRefusals(lists.Recent), lists.ThisInstanceOnly}, err
	})
}

// serveList replies with a list, which has key text and so must not be cached.
func serveList[List any](w http.ResponseWriter, read func() (List, error)) {
	list, err := read()
	if err != nil {
		service.WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(append(appendJSON(nil, list), '\n')) // an error means that the client has gone
}

// appendJSON writes U+FFFD for the bytes of a key that are not UTF-8.
func appendJSON[Reply any](dst []byte, value Reply) []byte {
	data, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // the replies always encode
	return append(dst, data...)
}
