//go:build unix

package integration_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

const (
	apiClientToken = "api-client-token-0123456789"
	apiAdminToken  = "api-admin-token-0123456789"
	asAPIClient    = "Authorization: Bearer " + apiClientToken
	asAPIAdmin     = "Authorization: Bearer " + apiAdminToken

	apiPolicies = `policies:
  game:
    rules:
      - {key: user, limit: 2, window: 1h, overrides: {staff: unlimited, banned: blocked}}
      - {name: trial, key: user, limit: 1, window: 1h, shadow: true}
  one: {rules: [{limit: 1, window: 1h}]}
  metered: {on_store_failure: local, rules: [{limit: 9, window: 1h, ban: 2h}, {name: later, limit: 9, window: 1h, cost: tokens, charge: after}]}
  edge: {rules: [{key: ip, limit: 1, window: 1h}]}
  lenient: {on_store_failure: allow, rules: [{limit: 1, window: 1h}]}
`
)

// A documentedServer is rollcap serve. Every reply that it gives must fit the OpenAPI
// document that it serves, and so must every request that it accepts.
type documentedServer struct {
	t        *testing.T
	url      string
	document *openapi3.T
	router   routers.Router
	// succeeded has the operations that have given a status below 300.
	succeeded []*openapi3.Operation
}

func startDocumentedServer(t *testing.T, program string, args ...string) *documentedServer {
	dir := t.TempDir()
	policies := filepath.Join(dir, "policies.yaml")
	testkit.Must(t, os.WriteFile(policies, []byte(apiPolicies), 0o600))
	args = append([]string{"serve", "--config", policies, "--data", dir, "--listen", "127.0.0.1:0", "--admin-token", apiAdminToken}, args...)
	process := testproc.Start(t, exec.CommandContext(t.Context(), program, args...))
	s := &documentedServer{t: t}
	testkit.Eventually(t, "the server", func() error {
		match := regexp.MustCompile(`msg=serving address=(\S+) `).FindStringSubmatch(process.Output())
		if match == nil {
			return errors.New(process.Output())
		}
		s.url = "http://" + match[1]
		return nil
	})

	_, text := s.do(s.newRequest(http.MethodGet, "/openapi.yaml", ""))
	var err error
	s.document, err = openapi3.NewLoader().LoadFromData([]byte(text))
	testkit.Must(t, err)
	s.router, err = legacy.NewRouter(s.document) // which validates the document
	testkit.Must(t, err)
	return s
}

// newRequest takes headers as "Name: value".
func (s *documentedServer) newRequest(method, path, body string, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	testkit.Must(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	return request
}

func (s *documentedServer) do(request *http.Request) (response *http.Response, body string) {
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // it is closed below
	testkit.Must(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	testkit.Must(s.t, err)
	return response, string(data)
}

// expect sends a request, and checks its reply against the status and the document.
func (s *documentedServer) expect(status int, method, path, body string, headers ...string) (reply string) {
	s.t.Helper()
	response, reply := s.do(s.newRequest(method, path, body, headers...)) //nolint:bodyclose // do closes it
	if response.StatusCode != status {
		s.t.Fatalf("%s %s: got %d %s, want %d", method, path, response.StatusCode, reply, status)
	}

	request := s.newRequest(method, path, body, headers...)
	request.URL.Scheme, request.URL.Host = "", ""
	route, parameters, err := s.router.FindRoute(request)
	testkit.Must(s.t, err)
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true, SkipSettingDefaults: true}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
	if status < http.StatusMultipleChoices {
		testkit.Must(s.t, openapi3filter.ValidateRequest(s.t.Context(), input))
		s.succeeded = append(s.succeeded, route.Operation)
	}
	testkit.Must(s.t, openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status, Header: response.Header, Body: io.NopCloser(strings.NewReader(reply)), Options: options,
	}))
	return reply
}

// post takes a path such as "one/allow".
func (s *documentedServer) post(status int, path, body string, headers ...string) (reply string) {
	s.t.Helper()
	return s.expect(status, http.MethodPost, "/v1/policies/"+path, body, headers...)
}

func (s *documentedServer) get(status int, path string, headers ...string) {
	s.t.Helper()
	s.expect(status, http.MethodGet, path, "", headers...)
}

func TestRepliesFitTheOpenAPIDocument(t *testing.T) {
	program := buildProgram(t, "../cmd/rollcap")
	t.Run("decisions", func(t *testing.T) {
		apiServesEveryOperation(startDocumentedServer(t, program, "--store", "memory", "--token", apiClientToken))
	})
	t.Run("bad requests", func(t *testing.T) {
		apiRefusesBadRequests(startDocumentedServer(t, program, "--store", "memory", "--token", apiClientToken))
	})
	t.Run("web pages", func(t *testing.T) {
		apiKeepsWebPagesOut(startDocumentedServer(t, program, "--store", "memory"))
	})
	t.Run("an outage", func(t *testing.T) {
		redis := redistest.Start(t)
		redis.Kill()
		apiAnswersInAnOutage(startDocumentedServer(t, program, "--store", redis.URL))
	})
}

func apiServesEveryOperation(s *documentedServer) {
	const kai, staff, banned = `{"fields": {"user": "kai"}}`, `{"fields": {"user": "staff"}, "explain": true}`, `{"fields": {"user": "banned"}}`
	const everyType = `{"fields": {"user": 7, "a": null, "b": true, "c": 1.5}, "cost": 2.0}`
	for _, body := range []string{kai, kai, staff, everyType} { // the second has would_refuse, and the third no remaining
		s.post(200, "game/peek", body, asAPIClient)
		s.post(200, "game/allow", body, asAPIClient)
	}
	for _, body := range []string{kai, banned} { // the second can never fit
		s.post(200, "game/peek", body, asAPIClient)
		s.post(429, "game/allow", body, asAPIClient)
		s.post(429, "game/reserve", body, asAPIClient)
	}
	s.post(200, "game/batch", `{"requests": [`+kai+`,`+staff+`,`+banned+`, {}, {"fields": {"user": "kim"}, "cost": 2, "peek": true}]}`, asAPIClient)
	s.post(200, "game/reset", kai, asAPIAdmin)
	s.post(200, "one/reset", `{"rules": ["all"], "reason": "ticket 4411"}`, asAPIAdmin)
	for _, limit := range []string{`"unlimited", "for": "1h"`, `0, "for": "1d", "reason": "ticket 4412"`, "null"} {
		s.post(200, "game/override", `{"fields": {"user": "kim"}, "limit": `+limit+`}`, asAPIAdmin)
		for _, list := range []string{"policies/game/overrides", "policies/game/refusals", "audit?policy=game&count=9"} {
			s.get(200, "/v1/"+list, asAPIAdmin)
		}
	}

	var reserved struct{ Ticket string }
	testkit.Must(s.t, json.Unmarshal([]byte(s.post(200, "one/reserve", `{}`, asAPIClient)), &reserved))
	for range 2 { // the second refunds nothing
		s.post(200, "one/refund", `{"ticket": "`+reserved.Ticket+`"}`, asAPIClient)
	}

	apiMeters(s, asAPIClient)

	for _, status := range []int{204, 429} {
		s.get(status, "/v1/policies/edge/auth", "X-Rollcap-Token: "+apiClientToken, "X-Forwarded-For: 192.0.2.1")
	}
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/openapi.yaml"} {
		s.get(200, path, asAPIClient)
	}

	for path, item := range s.document.Paths.Map() {
		for method, operation := range item.Operations() {
			if !slices.Contains(s.succeeded, operation) {
				s.t.Errorf("%s %s is in the document, but was not served", method, path)
			}
		}
	}
}

// apiMeters gets replies with every member for ids, true costs, bans and explanations.
func apiMeters(s *documentedServer, headers ...string) {
	const request = `{"id": "a", "explain": true, "fields": {"tokens": 2}}`
	for range 2 { // the second of each is a repeat
		var reserved struct{ Ticket string }
		testkit.Must(s.t, json.Unmarshal([]byte(s.post(200, "metered/reserve", request, headers...)), &reserved))
		s.post(200, "metered/batch", `{"requests": [`+request+`]}`, headers...)
		s.post(200, "metered/settle", `{"ticket": "`+reserved.Ticket+`", "cost": 20, "fields": {"tokens": 0}}`, headers...)
		s.post(200, "metered/charge", request, headers...)
	}
	s.post(429, "metered/allow", `{"explain": true}`, headers...)
	s.post(200, "metered/peek", `{"explain": true, "cost": 10}`, headers...)
}

func apiRefusesBadRequests(s *documentedServer) {
	for _, call := range []string{"allow", "peek", "batch", "reserve", "refund", "settle", "charge", "reset", "override"} {
		s.post(400, "one/"+call, `{`, asAPIAdmin)
		s.post(401, "one/"+call, `{}`)
		s.post(404, "missing/"+call, `{}`, asAPIAdmin)
	}
	s.post(413, "one/allow", `{}`+strings.Repeat(" ", 1<<20), asAPIClient)
	s.get(401, "/metrics")
	s.get(500, "/v1/policies/edge/auth")
}

func apiKeepsWebPagesOut(s *documentedServer) {
	s.post(403, "one/allow", `{}`, "Origin: https://page.test")
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/openapi.yaml"} {
		s.get(403, path, "Host: rebound.test")
	}
}

func apiAnswersInAnOutage(s *documentedServer) {
	s.get(503, "/readyz")
	s.post(503, "one/allow", `{}`)
	s.post(200, "one/batch", `{"requests": [{}]}`)
	s.post(200, "lenient/allow", `{}`) // it is marked degraded
	apiMeters(s)
}
