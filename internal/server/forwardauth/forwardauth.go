// Package forwardauth answers a reverse proxy that asks whether to pass a request
// on. The proxy's client may see any reply, so a reply contains no key, nothing of the
// store, and no count but those of public rules.
//
// Start at [Handler]. reader.go turns a request's headers into a policy's checks,
// source.go says which header gives which field, and ingress.go is for ingress-nginx.
package forwardauth

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/server/token"
)

// tokenHeader leaves Authorization to the proxy's client.
const tokenHeader = "X-Rollcap-Token"

// A setupError is the operator's mistake, which no client can mend. It is a 500:
// a relayed 401, 403 or 404 would pass for the application's own.
type setupError string

func (e setupError) Error() string { return string(e) }

// Unwrap has the mistake counted with bad requests, and not with the store's failures.
func (setupError) Unwrap() error { return rollcap.ErrInvalid }

const (
	errNoToken    setupError = "forward-auth needs a token: start rollcap with --token-file, and have the proxy send it in " + tokenHeader
	errWrongToken setupError = tokenHeader + " is missing or wrong: have the proxy set it to the server's token"
)

type handler struct {
	service *service.Service
	token   token.Checker
	readers sync.Map // a policy's name to its *reader
}

// Handler judges the request that a proxy describes, by the policy in the path value
// "name". It believes only a proxy that has the token. It ignores its own method and
// body, which some proxies take from their client, and reads a query only from
// ingress-nginx.
func Handler(svc *service.Service, t token.Checker) http.Handler {
	return &handler{service: svc, token: t}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	var result rollcap.Result
	p, checks, err := h.judge(r, &result)
	if err != nil {
		refuse(w, r, explain(err))
		return
	}
	rateLimit, policies := p.PublicHeaders(checks, &result)
	if rateLimit != "" {
		w.Header().Set(reply.RateLimitHeader, rateLimit)
		w.Header().Set(reply.PolicyHeader, policies)
	}
	if result.Allowed {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	seconds := reply.RetryAfter(result.RetryAfter)
	if seconds != "" {
		w.Header().Set("Retry-After", seconds)
	}
	refuse(w, r, httplimit.Refusal{
		Status: http.StatusTooManyRequests, RetryAfter: result.RetryAfter,
		Rules: reply.SlowestRules(checks, &result), Banned: reply.SlowestBanned(checks, &result),
	})
}

// judge never gives the request an id, which would be a free pass for the client that chose it.
func (h *handler) judge(r *http.Request, result *rollcap.Result) (*service.Policy, []rollcap.Check, error) {
	ctx := r.Context()
	if err := h.authenticate(r.Header); err != nil {
		h.service.CountUnauthenticated(ctx, err)
		return nil, nil, err
	}
	p, err := h.service.Policy(ctx, r.PathValue("name"))
	if err != nil {
		return nil, nil, err
	}
	reader := h.readerOf(ctx, p)
	checks, err := reader.checks(p.Policy, r)
	if err != nil {
		p.CountError(ctx, err)
		return nil, nil, err
	}
	ctx = service.CallContext(r)
	err = p.Judge(ctx, rollcap.Request{Checks: checks}, result)
	if err == nil {
		p.CorrectWaits(ctx, checks, result, func(later *policy.Policy) ([]rollcap.Check, error) { return reader.checks(later, r) })
	}
	return p, checks, err
}

func (h *handler) authenticate(header http.Header) error {
	sent := header[tokenHeader]
	switch {
	case h.token.Empty():
		return errNoToken
	case len(sent) != 1 || !h.token.Matches(sent[0]):
		return errWrongToken
	}
	return nil
}

// readerOf makes a reader when a policy is first used after each reload.
func (h *handler) readerOf(ctx context.Context, p *service.Policy) *reader {
	if known, ok := h.readers.Load(p.Name); ok && known.(*reader).policy == p.Policy {
		return known.(*reader)
	}
	made := newReader(p.Policy)
	for _, err := range made.mistakes {
		h.service.Logger().WarnContext(ctx, "a field cannot be read", "policy", p.Name, "error", err)
	}
	h.readers.Store(p.Name, made)
	return made
}

func explain(err error) httplimit.Refusal {
	status, detail := service.Explain(err)
	if status == http.StatusNotFound || errors.As(err, new(setupError)) {
		status = http.StatusInternalServerError
	}
	return httplimit.Refusal{Status: status, Detail: detail}
}
