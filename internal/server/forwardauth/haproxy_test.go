//go:build unix

package forwardauth

import (
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestHAProxyAsksEachPolicyInTurn(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		return haproxyWith(t, p, extend(t, "haproxy.cfg", "    default_backend", "http-request lua.rollcap site2 if { path /second }"))
	}, testToken)
	p.load("policies: {site: {rules: [{limit: 4, window: 1h}]}, site2: {rules: [{" + once + "]}}")
	p.expect(t, 200, "GET /second")
	r := p.expect(t, 429, "GET /second")
	contains(t, r.body, "violated-policies")
	contains(t, r.header.Get("Content-Type"), "problem+json")
	p.expect(t, 200, "OPTIONS *")
	p.expect(t, 200, "GET /", "X-Large: "+strings.Repeat("a", 12_000))
	contains(t, p.expect(t, 429, "GET /", "Accept: text/html").body, "<h1>Too many requests")
}

func TestHAProxyAdmitsNothingIfItsScriptFails(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		cmd := haproxy(t, p)
		p.install("haproxy-rollcap.lua", extend(t, "haproxy-rollcap.lua", "  local status, headers, body = parse", `error("broken")`))
		return cmd
	}, testToken)
	p.load(site("{" + once))
	p.expect(t, 503, "GET /")
}

func TestHAProxyIsExactUnderConcurrentHTTP2Requests(t *testing.T) {
	p := startProxy(t, haproxy, testToken)
	p.load(site("{key: [ip, host, path], limit: 100, window: 1h}"))
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			for range 20 {
				request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+p.address+"/a", strings.NewReader(postedBody))
				testkit.Must(t, err)
				response, err := transport.RoundTrip(request)
				if err != nil {
					t.Error(err)
					return
				}
				response.Body.Close()
				if response.StatusCode != 200 && response.StatusCode != 429 {
					t.Errorf("status %d", response.StatusCode)
				}
			}
		})
	}
	group.Wait()
	if reached := p.reached.Load(); reached != 100 {
		t.Errorf("%d requests reached the application, want 100", reached)
	}
	if opened := p.connections.Load(); opened > 160 {
		t.Errorf("HAProxy opened %d connections for 320 requests", opened)
	}
}
