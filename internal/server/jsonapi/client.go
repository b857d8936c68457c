package jsonapi

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/server/token"
)

// A Client says how to reach a server.
type Client struct {
	URL   *url.URL
	Token token.Token
	// CAFile, if set, has the certificates to trust in place of the system's.
	CAFile string
}

// A Request is the body of a peek, a reset or an override.
type Request struct {
	Fields map[string]string `json:"fields"`
	Cost   int               `json:"cost,omitzero"`
	Rules  []string          `json:"rules,omitempty"`
	Reason string            `json:"reason,omitempty"`
	// Limit is from [Limit], or null to lift an override.
	Limit      jsontext.Value `json:"limit,omitzero"`
	For        string         `json:"for,omitempty"`
	OverrideID string         `json:"override_id,omitempty"`
}

// A Decision is the reply to a peek.
type Decision struct {
	Allowed      bool     `json:"allowed"`
	Remaining    *int     `json:"remaining"`
	RetryAfterMS *int64   `json:"retry_after_ms"`
	RefusedBy    []string `json:"refused_by"`
	WouldRefuse  []string `json:"would_refuse"`
	Banned       bool     `json:"banned"`
	Degraded     bool     `json:"degraded"`
}

// A ResetReply names the rules that were reset.
type ResetReply struct {
	Rules []string `json:"reset"`
	// StillBlockedIn names those in which an override blocks the key.
	StillBlockedIn []string `json:"still_blocked_in,omitempty"`
}

// A LiftReply names the rules whose override was lifted.
type LiftReply struct {
	Rules []string `json:"lifted"`
}

// A Reply is the body of a 200.
type Reply interface {
	// complete reports whether the members that rollcap always sends were there.
	complete() bool
}

func (d Decision) complete() bool   { return d.RefusedBy != nil }
func (r ResetReply) complete() bool { return len(r.Rules) > 0 }
func (r LiftReply) complete() bool  { return len(r.Rules) > 0 }
func (o Overrides) complete() bool  { return o.Overrides != nil }
func (a Audit) complete() bool      { return a.Events != nil }

// maxReplyBytes has room for the longest list of overrides with usual keys.
const maxReplyBytes = 256 << 20

// PolicyPath returns the path of one of a policy's calls.
func PolicyPath(policy, call string) string {
	return "v1/policies/" + url.PathEscape(policy) + "/" + call
}

// Call posts a request, and returns its reply both decoded and as it came.
func Call[R Reply](ctx context.Context, c Client, policy, action string, request Request) (reply R, raw []byte, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, nil, fmt.Errorf("a field or the reason is not UTF-8: %w", err)
	}
	return send[R](ctx, c, policy, http.MethodPost, PolicyPath(policy, action), body)
}

// Get is Call for a list. The path may have a query, and policy is only for errors.
func Get[R Reply](ctx context.Context, c Client, policy, path string) (reply R, raw []byte, err error) {
	return send[R](ctx, c, policy, http.MethodGet, path, nil)
}

func send[R Reply](ctx context.Context, c Client, policy, method, path string, body []byte) (reply R, raw []byte, err error) {
	path, query, _ := strings.Cut(path, "?")
	to := c.URL.JoinPath(path)
	to.RawQuery = cmp.Or(query, to.RawQuery)
	status, raw, err := c.roundTrip(ctx, method, to, body)
	if err != nil {
		return reply, nil, err
	}
	if status == http.StatusOK {
		err := json.Unmarshal(raw, &reply)
		if err == nil && reply.complete() {
			return reply, raw, nil
		}
	}
	var problem struct {
		Detail string `json:"detail"`
	}
	err = json.Unmarshal(raw, &problem)
	if status == http.StatusOK || err != nil || problem.Detail == "" {
		return reply, nil, fmt.Errorf("%s answered %d, and not as rollcap does: check --server", c.URL.Redacted(), status)
	}
	return reply, nil, problemError(policy, problem.Detail)
}

// problemError turns the detail of a problem back into the server's error.
func problemError(policy, detail string) error {
	err := errors.New(detail)
	if detail == service.ErrUnknownPolicy.Error() {
		err = service.ErrUnknownPolicy
	}
	if policy == "" {
		return err
	}
	return fmt.Errorf("policy %q: %w", policy, err)
}

func (c Client) roundTrip(ctx context.Context, method string, to *url.URL, body []byte) (status int, reply []byte, err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	if c.CAFile != "" {
		certificates, err := os.ReadFile(c.CAFile)
		if err != nil {
			return 0, nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		found := transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates)
		if !found {
			return 0, nil, fmt.Errorf("%s has no PEM certificate", c.CAFile)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+string(c.Token))
	}
	response, err := transport.RoundTrip(request) // follows no redirect, so the token goes nowhere else
	if err != nil {
		return 0, nil, fmt.Errorf("reaching %s: %w; is rollcap serve running there?", c.URL.Redacted(), err)
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return 0, nil, fmt.Errorf("reading the reply from %s: %w", c.URL.Redacted(), err)
	}
	return response.StatusCode, reply, nil
}
