package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const (
	clientToken = "client-token-0123456789"
	adminToken  = "admin-token-0123456789"

	testPolicies = `policies:
  reset:
    rules:
      - {key: ip, limit: 5, window: 1h}
      - {key: email, limit: 3, window: 1h}
  game:
    rules:
      - {key: user, limit: 2, window: 1h, overrides: {staff: unlimited, banned: blocked}}
      - {key: game, limit: 3, window: 1h, optional: true}
      - {name: trial, key: user, limit: 1, window: 1h, shadow: true}
  one:
    rules:
      - {limit: 1, window: 1h}
`
	kai = `{"fields": {"email": "kai@mail.test", "ip": "192.0.2.1"}}`
)

func TestMain(m *testing.M) {
	testkit.RunInParallel(6)
	m.Run()
}

// A site is a running server. The integration module checks its replies against the
// OpenAPI document.
type site struct {
	*Server
	t      *testing.T
	client *http.Client
	log    testkit.Buffer
	stop   func()
}

func newConfig(t *testing.T) Config {
	dir := t.TempDir()
	c := Config{
		Listen: "127.0.0.1:0", PolicyFiles: []string{filepath.Join(dir, "policies.yaml")}, Data: Folder(filepath.Join(dir, "data")),
		Store: StoreConfig{URL: memory, Timeout: time.Minute}, AdminToken: adminToken, Logger: slog.New(slog.DiscardHandler),
		Memory: Memory{StoreCap: 1 << 30, StoreLoad: 4 << 30, Fallback: 64 << 20, Connections: 512 << 20, LargeBodies: 16 << 20, BatchRequests: 16_000},

		pollEvery: 50 * time.Millisecond, checkStoreEvery: 50 * time.Millisecond,
	}
	write(t, c.PolicyFiles[0], testPolicies)
	return c
}

// write replaces a file in one step, so that the server never sees it half written.
func write(t *testing.T, path, text string) {
	t.Helper()
	testkit.Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	testkit.Must(t, os.Rename(path+".new", path))
}

func start(t *testing.T, config Config) *site {
	t.Helper()
	s := &site{t: t, client: &http.Client{Transport: &http.Transport{}}}
	config.Logger = slog.New(slog.NewTextHandler(&s.log, nil))
	var err error
	s.Server, err = Open(t.Context(), config)
	testkit.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	s.stop = sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		err := <-ended
		if err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

// eachLocalStore runs a test on the stores that take different paths here.
func eachLocalStore(t *testing.T, test func(t *testing.T, config Config)) {
	for _, kind := range []string{memory, disk} {
		t.Run(kind, func(t *testing.T) {
			config := newConfig(t)
			config.Store.URL = kind
			test(t, config)
		})
	}
}

type httpReply struct {
	status int
	header http.Header
	body   string
}

// send takes headers as "Name: value".
func (s *site) send(method, path, body string, headers ...string) httpReply {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	testkit.Must(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	response, err := s.client.Do(request)
	testkit.Must(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	testkit.Must(s.t, err)
	return httpReply{response.StatusCode, response.Header, strings.TrimSpace(string(data))}
}

// post takes a path such as "reset/allow".
func (s *site) post(path, body string, headers ...string) httpReply {
	s.t.Helper()
	return s.send(http.MethodPost, "/v1/policies/"+path, body, headers...)
}

func (s *site) get(path string, headers ...string) httpReply {
	s.t.Helper()
	return s.send(http.MethodGet, path, "", headers...)
}

func bearer(token string) string { return "Authorization: Bearer " + token }

// expect checks a reply's status, and that its body has each of the parts.
func (s *site) expect(r httpReply, status int, parts ...string) httpReply {
	s.t.Helper()
	if r.status != status {
		s.t.Errorf("got %d %s, want %d", r.status, r.body, status)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			s.t.Errorf("got %d %s, want %s in it", r.status, r.body, part)
		}
	}
	return r
}

func decode[T any](t *testing.T, r httpReply) (value T) {
	t.Helper()
	testkit.Must(t, json.Unmarshal([]byte(r.body), &value))
	return value
}

func eventually(t *testing.T, what string, isTrue func() bool) {
	t.Helper()
	testkit.Eventually(t, what, func() error {
		if !isTrue() {
			return errors.New("it has not come")
		}
		return nil
	})
}
