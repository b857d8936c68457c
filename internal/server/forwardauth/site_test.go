package forwardauth

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/server/token"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const testToken = "proxy-token-0123456789"

// A backend is the handler on loopback.
type backend struct {
	*httptest.Server
	t       *testing.T
	store   *rollcap.MemoryStore
	service *service.Service
	log     testkit.Buffer
	// connections counts those that were ever opened.
	connections atomic.Int64
	// hangsUp has it close a connection in place of an answer.
	hangsUp atomic.Bool
}

func startBackend(t *testing.T, secret token.Token, policies string) *backend {
	b := &backend{t: t, store: rollcap.NewMemoryStore(1 << 24)}
	t.Cleanup(func() { b.store.Close() })
	var err error
	b.service, err = service.New(t.Context(), service.Config{Storage: service.Storage{Store: b.store}, Logger: slog.New(slog.NewTextHandler(&b.log, nil))})
	testkit.Must(t, err)
	b.load(policies)
	mux := http.NewServeMux()
	mux.Handle("/v1/policies/{name}/auth", Handler(b.service, secret))
	b.Server = httptest.NewUnstartedServer(mux)
	b.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			b.connections.Add(1)
		}
		if state == http.StateActive && b.hangsUp.Load() {
			conn.Close()
		}
	}
	b.Start()
	t.Cleanup(b.Close)
	return b
}

func (b *backend) load(policies string) {
	file, err := policy.Parse("policies.yaml", []byte(policies))
	testkit.Must(b.t, err)
	testkit.Must(b.t, b.service.Load(b.t.Context(), file.Policies))
}

// site returns a file whose one policy, "site", has these rules.
func site(rules ...string) string {
	list, kinds := strings.Join(rules, ", "), ""
	for _, field := range regexp.MustCompile(`(?i)(?:header\.)?\b(path|method|host)\b`).FindAllStringSubmatch(list, -1) {
		kinds += field[0] + ": " + field[1] + ", "
	}
	if kinds != "" {
		kinds = "fields: {" + kinds + "}, "
	}
	return "policies: {site: {" + kinds + "rules: [" + list + "]}}"
}

func (b *backend) logged() string { return b.log.String() }

func (b *backend) counts(name string) *service.Counts {
	p, err := b.service.Policy(b.t.Context(), name)
	testkit.Must(b.t, err)
	return p.Counts
}

type httpReply struct {
	header http.Header
	body   string
}

// expect sends a request such as "GET /", spelt just as given, and checks its status.
func expect(t *testing.T, status int, address, request string, headers ...string) httpReply {
	t.Helper()
	got, r := send(t, address, request, headers...)
	if got != status {
		t.Errorf("%s %.200q: status %d, want %d: %s", request, headers, got, status, r.body)
	}
	return r
}

const postedBody = "user=kai"

func send(t *testing.T, address, request string, headers ...string) (int, httpReply) {
	t.Helper()
	method, _, _ := strings.Cut(request, " ")
	text, body := request+" HTTP/1.1\r\nHost: site.test\r\n", ""
	for _, line := range headers {
		text += line + "\r\n"
	}
	if method == http.MethodPost {
		text, body = text+fmt.Sprintf("Content-Length: %d\r\n", len(postedBody)), postedBody
	}
	return sendText(t, address, method, text+"\r\n"+body)
}

func sendText(t *testing.T, address, method, text string) (int, httpReply) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	testkit.Must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	testkit.Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	testkit.Must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	return response.StatusCode, httpReply{response.Header, string(data)}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %q", part, text)
	}
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
		t.Errorf("%q is in %q", part, text)
	}
}
