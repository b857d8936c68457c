package httplimit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/internal/guard"
)

// TransportOptions are the settings of a [Transport]. Their functions are called
// concurrently, and must neither change the request nor read its body.
type TransportOptions struct {
	// Base sends the requests. It is [http.DefaultTransport] by default.
	Base http.RoundTripper
	// Keys returns a request's key for each rule, in rule order. By default every key is
	// the name of the host, in lower case and without a port.
	Keys func(*http.Request) []string
	// Cost gives a request's cost in every rule, 1 by default.
	Cost func(*http.Request) int
	// Skip sends a request at once, without a charge.
	Skip func(*http.Request) bool
	// Logger is told, at most once a second, of requests that are sent while the store is
	// down. It is slog.Default() by default.
	Logger *slog.Logger
}

// A Transport is an [http.RoundTripper] that waits for room before it sends a request, so
// that the programs which share a store stay within someone else's quota. It is safe for
// concurrent use.
//
// Each redirect and retry is a request of its own. One that fails after it was admitted
// stays charged, since the other side may have counted it.
type Transport struct {
	limiter *rollcap.Limiter
	rules   int
	options TransportOptions
	faults  faultlog.Log
}

// NewTransport returns a transport that waits on a limiter. Options may be nil.
//
// No rule may ban, because a caller who waits for room is refused first, and would ban itself.
func NewTransport(limiter *rollcap.Limiter, options *TransportOptions) (*Transport, error) {
	if limiter == nil {
		return nil, fmt.Errorf("%w: a transport needs a limiter", rollcap.ErrInvalid)
	}
	rules := limiter.Rules()
	for i, rule := range rules {
		if rule.Ban != nil {
			return nil, fmt.Errorf("%w: rule %d has a ban, which the transport would start whenever it had to wait: remove the ban", rollcap.ErrInvalid, i+1)
		}
	}
	t := &Transport{limiter: limiter, rules: len(rules)}
	if options != nil {
		t.options = *options
	}
	t.faults.Logger = t.options.Logger
	return t, nil
}

// RoundTrip sends a request once it fits every rule. If it can never fit, or not before its
// deadline, the error is at once a [rollcap.ErrWaitTooLong] that gives the wait. If its
// context ends while it waits, the error is the context's. Neither is sent or charged.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.options.Skip != nil && t.options.Skip(r) {
		return t.base().RoundTrip(r)
	}
	limiter, keys := t.limiter, t.keys(r)
	if t.options.Cost != nil {
		limiter = limiter.WithCost(t.options.Cost(r))
	}
	wait := func() error { return t.wait(r.Context(), limiter, keys) }
	if err := wait(); err != nil {
		if r.Body != nil {
			r.Body.Close() // A RoundTripper must, even if it fails.
		}
		return nil, waitError(r, "the request was not sent", err)
	}
	return sendAndWaitToResend(t.base(), r, wait)
}

// CloseIdleConnections passes on [http.Client.CloseIdleConnections].
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.options.Base}).CloseIdleConnections()
}

func (t *Transport) base() http.RoundTripper { return cmp.Or(t.options.Base, http.DefaultTransport) }

func (t *Transport) keys(r *http.Request) []string {
	if t.options.Keys != nil {
		return t.options.Keys(r)
	}
	host := strings.TrimSuffix(strings.ToLower(r.URL.Hostname()), ".")
	return slices.Repeat([]string{host}, t.rules)
}

func (t *Transport) wait(ctx context.Context, limiter *rollcap.Limiter, keys []string) error {
	d, err := limiter.Wait(ctx, keys...)
	if d.Degraded {
		guard.LogDegraded(ctx, &t.faults, &d)
	}
	return err
}

// waitError says what became of a request whose wait failed.
func waitError(r *http.Request, outcome string, err error) error {
	if errors.Is(err, r.Context().Err()) {
		return err // Wrapping the context's error would hide its Timeout method from a url.Error.
	}
	return fmt.Errorf("httplimit: %s: %w", outcome, err)
}
