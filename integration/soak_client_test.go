//go:build linux

package integration_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

type soakRequest struct {
	Fields   fieldValues     `json:"fields,omitempty"`
	Cost     *int            `json:"cost,omitempty"`
	ID       string          `json:"id,omitempty"`
	Ticket   string          `json:"ticket,omitempty"`
	Explain  bool            `json:"explain,omitempty"`
	Requests []soakRequest   `json:"requests,omitempty"`
	Limit    json.RawMessage `json:"limit,omitempty"`
	For      string          `json:"for,omitempty"`
}

type soakReply struct {
	Allowed, Banned, Repeated bool
	RetryAfterMS              int64 `json:"retry_after_ms"`
	Ticket, Detail            string
	Rules                     []ruleUsage
	Results                   []struct{ Allowed bool }

	span
	// status is 0 if no whole reply came.
	status int
	// retried is set if an earlier attempt failed, and so may yet take effect.
	retried bool
}

type ruleUsage struct {
	Name             string
	Limit, Remaining int
}

func (r soakReply) String() string {
	return fmt.Sprintf("%v: status %d, retried %t, repeated %t, banned %t, wait %d ms, rules %v %s",
		r.span, r.status, r.retried, r.Repeated, r.Banned, r.RetryAfterMS, r.Rules, r.Detail)
}

func (r soakReply) failed() bool { return r.status == 0 || r.status == http.StatusServiceUnavailable }

// A soakClient calls the instances of one store.
type soakClient struct {
	http      http.Client
	addresses []string
	record    *soakRecord
	turn      atomic.Int64
}

func newSoakClient(addresses []string, record *soakRecord) *soakClient {
	transport := &http.Transport{MaxIdleConnsPerHost: 2 * len(soakCallers)}
	return &soakClient{http: http.Client{Transport: transport, Timeout: time.Minute}, addresses: addresses, record: record}
}

// post makes one attempt at one instance.
func (c *soakClient) post(ctx context.Context, instance int, path string, body soakRequest) (reply soakReply) {
	reply.sent = c.record.now()
	defer func() { reply.answered = c.record.now() }()
	text, _ := json.Marshal(body) // every body encodes
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.addresses[instance]+"/v1/policies/"+path, bytes.NewReader(text))
	request.Header.Set("Authorization", "Bearer "+anaToken)
	response, err := c.http.Do(request)
	if err != nil {
		return reply
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return soakReply{span: reply.span}
	}
	reply.status = response.StatusCode
	return reply
}

// try makes one attempt at the next instance. An unexpected status is a fault.
func (c *soakClient) try(ctx context.Context, path string, request soakRequest) soakReply {
	reply := c.post(ctx, int(c.turn.Add(1))%len(c.addresses), path, request)
	c.record.count("calls")
	switch {
	case reply.failed():
		c.record.count("failed calls")
	case reply.status == http.StatusOK, reply.status == http.StatusTooManyRequests:
	case request.Ticket != "" && c.record.mayHaveForgotten(0): // the ticket may be from before
	default:
		c.record.addFault("%s of %v gave %d: %s", path, reply.span, reply.status, reply.Detail)
	}
	return reply
}

// insist retries a call until it is answered or the run ends.
func (c *soakClient) insist(ctx context.Context, path string, request soakRequest) soakReply {
	reply := c.try(ctx, path, request)
	sent := reply.sent
	for reply.failed() && ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
		reply = c.try(ctx, path, request)
		reply.sent, reply.retried = sent, true
		c.record.count(retries)
	}
	if reply.retried && reply.Repeated {
		c.record.count("retries that were repeats")
	}
	return reply
}
