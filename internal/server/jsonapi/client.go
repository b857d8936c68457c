package jsonapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rollcap/rollcap/internal/server/token"
)

// A Client says how to reach a server.
type Client struct {
	URL   *url.URL
	Token token.Token
	// CAFile, if set, has the certificates to trust in place of the system's.
	CAFile string
}

// A Request is the body of a peek or a reset.
type Request struct {
	Fields map[string]string `json:"fields"`
	Cost   int               `json:"cost,omitzero"`
	Rules  []string          `json:"rules,omitempty"`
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
}

// A Reply is the body of a 200.
type Reply interface {
	// complete reports whether the members that rollcap always sends were there.
	complete() bool
}

func (d Decision) complete() bool   { return d.RefusedBy != nil }
func (r ResetReply) complete() bool { return len(r.Rules) > 0 }

// Call posts a request, and returns its reply both decoded and as it came.
func Call[R Reply](ctx context.Context, c Client, policy, action string, request Request) (reply R, raw []byte, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, nil, fmt.Errorf("a field is not UTF-8: %w", err)
	}
	status, raw, err := c.post(ctx, c.URL.JoinPath("v1/policies", url.PathEscape(policy), action), body)
	if err != nil {
		return reply, nil, err
	}
	if status == http.StatusOK {
		err := json.Unmarshal(raw, &reply)
		if err == nil && reply.complete() {
			return reply, raw, nil
		}
	} else {
		var problem struct {
			Detail string `json:"detail"`
		}
		err := json.Unmarshal(raw, &problem)
		if err == nil && problem.Detail != "" {
			return reply, nil, fmt.Errorf("policy %q: %s", policy, problem.Detail)
		}
	}
	return reply, nil, fmt.Errorf("%s answered %d, and not as rollcap does: check --server", c.URL.Redacted(), status)
}

func (c Client) post(ctx context.Context, to *url.URL, body []byte) (status int, reply []byte, err error) {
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
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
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
	reply, err = io.ReadAll(io.LimitReader(response.Body, MaxBodyBytes))
	if err != nil {
		return 0, nil, fmt.Errorf("reading the reply from %s: %w", c.URL.Redacted(), err)
	}
	return response.StatusCode, reply, nil
}
