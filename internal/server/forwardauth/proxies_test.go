//go:build unix

package forwardauth

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

var proxies = []struct {
	name   string
	launch launcher
	down   int // the status when rollcap cannot be reached
}{{"nginx", nginx, 503}, {"caddy", caddy, 502}, {"traefik", traefik, 500}, {"haproxy", haproxy, 503}}

// forged claims to be another request in every way that a client can.
var forged = []string{
	"X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 192.0.2.2, 192.0.2.3", "X-Real-Ip: 192.0.2.4", "Forwarded: for=192.0.2.5",
	"X-Forwarded-Method: PUT", "X-Forwarded-Uri: /other", "X-Forwarded-Host: other.test", tokenHeader + ": a", tokenHeader + ": b",
}

const hopByHop = "Connection: X-Forwarded-For, X-Forwarded-Method, X-Forwarded-Uri, X-Forwarded-Host, " + tokenHeader

func TestProxies(t *testing.T) {
	for _, c := range proxies {
		t.Run(c.name, func(t *testing.T) {
			p := startProxy(t, c.launch, testToken)
			t.Run("shipped policy", p.testShippedPolicy)
			t.Run("forgery", p.testForgery)
			t.Run("headers", p.testHeaders)
			t.Run("the application's refusals", p.testOwnRefusals)
			t.Run("faults", func(t *testing.T) { p.testFaults(t, c.down) })
		})
	}
}

func (p *proxy) testShippedPolicy(t *testing.T) {
	p.load(shipped(t, "proxy-policies.yaml"))
	for range 5 {
		r := p.expect(t, 200, "POST /login?next=/")
		contains(t, r.body, "application got POST /login?next=/ "+postedBody)
		lacks(t, fmt.Sprint(r), testToken)
	}
	r := p.expect(t, 429, "POST /login")
	if wait, _ := strconv.Atoi(r.header.Get("Retry-After")); wait < 1 || wait > 15*60 {
		t.Errorf("Retry-After is %q", r.header["Retry-After"])
	}
	contains(t, r.header.Get("Cache-Control"), "no-store")
	lacks(t, fmt.Sprint(r), testToken)
	for _, target := range []string{
		"//login", "/%6cogin", "/a/../login", "/login?a=b", "/login?path=/a&ip=192.0.2.1", "/LOGIN/", "/login;a", "http://site.test/login",
	} {
		p.expect(t, 429, "POST "+target)
	}
	p.expect(t, 200, "GET /login")
	p.expect(t, 200, "POST /logout")
}

func (p *proxy) testForgery(t *testing.T) {
	p.load(site("{key: [ip, method, path, host], " + once))
	p.expect(t, 200, "GET /a", hopByHop)
	p.expect(t, 429, "GET /a")
	p.expect(t, 429, "HEAD /a")
	p.expect(t, 429, "GET /a", forged...)
	p.expect(t, 429, "GET /a", append(forged, hopByHop)...)
	p.expect(t, 429, "GET /a", "Connection: upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==", "Origin: https://other.test")
	refused, err := p.service.Policies()[0].Refused(t.Context())
	if err != nil || fmt.Sprint(refused.Recent[0].Key) != "[{ip 127.0.0.1} {method GET} {path /a} {host site.test}]" {
		t.Errorf("the refusals are %v, with error %v", refused.Recent, err)
	}
	lacks(t, fmt.Sprint(p.expect(t, 200, "GET /b", forged...)), testToken)
}

func (p *proxy) testHeaders(t *testing.T) {
	p.load(site("{key: header.x-api-key, limit: 1, window: 1h, overrides: {banned: blocked}}"))
	contains(t, p.expect(t, 200, "GET /", "X-Api-Key: a", "Authorization: Bearer mine").body, "Bearer mine")
	p.expect(t, 429, "GET /", "x-api-key: a")
	p.expect(t, 400, "GET /")
	p.expect(t, 400, "GET /", "X-Api-Key: b", "X-Api-Key: a")
	p.expect(t, 400, "GET /", "X-Api-Key: "+strings.Repeat("a", 5000))
	if r := p.expect(t, 429, "GET /", "X-Api-Key: banned"); r.header["Retry-After"] != nil {
		t.Errorf("a blocked key has Retry-After %q", r.header["Retry-After"])
	}

	// What a proxy hides from the limiter, it must hide from the application too.
	p.load(site("{key: header.x-api-key, optional: true, limit: 0, window: 1h}"))
	for _, headers := range [][]string{{"X-Api-Key: hidden", "Connection: X-Api-Key"}, {"X_Api_Key: hidden"}} {
		_, r := send(t, p.address, "GET /", headers...)
		lacks(t, r.body, "hidden")
	}
}

func (p *proxy) testOwnRefusals(t *testing.T) {
	p.load(site("{name: roomy, limit: 9, window: 1h}"))
	for _, status := range []int{403, 429, 500} {
		contains(t, p.expect(t, status, fmt.Sprintf("GET /?status=%d", status)).body, "application got")
	}
}

func (p *proxy) testFaults(t *testing.T, down int) {
	p.load("policies: {other: {rules: [{" + once + "]}}")
	p.expect(t, 500, "GET /")
	p.load(site("{name: roomy, limit: 9, window: 1h}"))
	p.store.Close()
	p.expect(t, 503, "GET /")
	p.hangsUp.Store(true)
	for range 2 { // on a connection that the proxy may have kept, and then on a new one
		p.expect(t, down, "GET /")
	}
	p.Close()
	p.expect(t, down, "GET /")
}

func TestAProxyWithTheWrongTokenAdmitsNothing(t *testing.T) {
	for _, c := range proxies {
		t.Run(c.name, func(t *testing.T) {
			p := startProxy(t, c.launch, "")
			p.load(site("{" + once))
			p.expect(t, 500, "GET /")
			p.expect(t, 500, "GET /", withToken) // the proxy overwrites even the right one
			contains(t, p.logged(), string(errWrongToken))
		})
	}
}

// extend puts more directives before a line of a shipped file.
func extend(t *testing.T, name, line, more string) string {
	before, after, found := strings.Cut(shipped(t, name), line)
	if !found {
		t.Fatalf("%s lacks %q", name, line)
	}
	return before + more + "\n" + line + after
}

func TestNginxInternalRedirects(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		testkit.Must(t, os.MkdirAll(filepath.Join(p.dir, "files/empty"), 0o700))
		p.install("files/index.html", "the index")
		return nginxWith(t, p, extend(t, "nginx.conf", "location / {", `
			root .;
			recursive_error_pages on;
			location /files/ { }
			location /tried { try_files /none /files/; }
			location /named { try_files /none @named; }
			location @named { proxy_pass http://127.0.0.1:3000; }
			location /lost { error_page 404 = /tried; }
			location /denied { deny all; }
			location /open { auth_request off; try_files /files/index.html =404; }
			location /onward { try_files /none /second; }
			location /second { auth_request /_rollcap/site2; try_files /none /tried; }`))
	}, testToken)
	p.load("policies: {site: {rules: [{limit: 8, window: 1h}]}, site2: {rules: [{" + once + "]}}")
	for _, step := range []struct {
		path          string
		status        int
		site, another int64
	}{
		{"/files/", 200, 1, 0}, {"/tried", 200, 2, 0}, {"/named", 200, 3, 0}, {"/lost", 200, 4, 0},
		{"/files/empty/", 403, 5, 0}, {"/denied", 403, 5, 0}, {"/open", 200, 5, 0},
		{"/_rollcap/site", 404, 5, 0}, {"/_rollcap-ask", 404, 5, 0},
		{"/onward", 200, 6, 1}, {"/onward", 429, 7, 1}, {"/tried", 200, 8, 1}, {"/tried", 429, 8, 1}, {"/denied", 403, 8, 1},
	} {
		r := p.expect(t, step.status, "GET "+step.path)
		if site, another := p.counts("site").Allowed.Load(), p.counts("site2").Allowed.Load(); site != step.site || another != step.another {
			t.Fatalf("after %+v, the policies have admitted %d and %d", step, site, another)
		}
		if (step.status == 429) != (r.header["Retry-After"] != nil) {
			t.Errorf("%+v has Retry-After %q", step, r.header["Retry-After"])
		}
	}
}

func TestNginxCanShowTheSitesOwnPages(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		cmd := nginxWith(t, p, extend(t, "nginx.conf", "location / {", `
			recursive_error_pages on;
			location /denied { deny all; }
			location /pages/ { internal; auth_request off; add_header Retry-After $rollcap_wait always; root .; }`))
		p.install("nginx-rollcap.conf", extend(t, "nginx-rollcap.conf", "add_header Cache-Control", "error_page 403 /pages/403; error_page 429 /pages/429;"))
		testkit.Must(t, os.Mkdir(filepath.Join(p.dir, "pages"), 0o700))
		p.install("pages/403", "keep out")
		p.install("pages/429", "slow down")
		return cmd
	}, testToken)
	r := p.expect(t, 429, "GET /")
	contains(t, r.body, "slow down")
	contains(t, p.expect(t, 403, "GET /denied").body, "keep out")
	p.load(site("{" + once))
	p.expect(t, 200, "GET /")
	if r := p.expect(t, 429, "POST /"); r.header.Get("Retry-After") == "" {
		t.Errorf("the page has no Retry-After: %v", r)
	}
}

func TestNginxTakesNoErrorPageForAnAdmission(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		return nginxWith(t, p, extend(t, "nginx.conf", "include ", `
			recursive_error_pages on;
			error_page 403 500 = /sorry;
			location /sorry { return 200 sorry; }`))
	}, testToken)
	contains(t, p.expect(t, 200, "GET /").body, "sorry")
	p.Close()
	contains(t, p.expect(t, 200, "GET /").body, "sorry")
}

func TestCaddyJudgesTheRequestBeforeRewrites(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		return caddyWith(t, p, extend(t, "Caddyfile", "\treverse_proxy", "\trewrite * /index.php\n\tmethod PUT"))
	}, testToken)
	p.load(site("{when: {path: /login, method: GET}, " + once))
	contains(t, p.expect(t, 200, "GET /login").body, "PUT /index.php")
	p.expect(t, 429, "GET /login")
}

// Each proxy sets the plan as the reference says: to trial for /trial, and else to nothing.
func TestAClientCannotForgeAHeaderThatTheProxySets(t *testing.T) {
	for name, launch := range map[string]launcher{
		"nginx": func(t *testing.T, p *proxy) *exec.Cmd {
			cmd := nginxWith(t, p, "map $request_uri $plan { /trial trial; }\n"+shipped(t, "nginx.conf"))
			p.install("nginx-rollcap.conf", extend(t, "nginx-rollcap.conf", "proxy_method", "proxy_set_header X-Plan $plan;"))
			return cmd
		},
		"caddy": func(t *testing.T, p *proxy) *exec.Cmd {
			site := extend(t, "Caddyfile", "\t\ttransport http", "header_up X-Plan {plan}")
			return caddyWith(t, p, strings.Replace(site, "\tbind ", "map {path} {plan} {\n/trial trial\ndefault \"\"\n}\nbind ", 1))
		},
		"traefik": func(t *testing.T, p *proxy) *exec.Cmd {
			cmd := traefik(t, p)
			routes := extend(t, "traefik-routes.yaml", "    site:\n", "    trial: {rule: Path(`/trial`), priority: 99, middlewares: [trial, rollcap-site], service: app}")
			p.install("traefik-routes.yaml", strings.NewReplacer("[rollcap-site]", "[no-plan, rollcap-site]", "    rollcap-site:\n", `
    trial: {headers: {customRequestHeaders: {X-Plan: trial}}}
    no-plan: {headers: {customRequestHeaders: {X-Plan: ""}}}
    rollcap-site:
`).Replace(routes))
			return cmd
		},
		"haproxy": func(t *testing.T, p *proxy) *exec.Cmd {
			return haproxyWith(t, p, extend(t, "haproxy.cfg", "    http-request lua", `
				http-request set-var(txn.plan) str(trial) if { path /trial }
				http-request set-header X-Plan %[var(txn.plan)]`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := startProxy(t, launch, testToken)
			p.load(planPolicy)
			p.expect(t, 200, "GET /trial")
			p.expect(t, 200, "GET /")
			p.expect(t, 200, "GET /")
			for _, headers := range [][]string{{"X-Plan: pro"}, {"X_Plan: pro"}, {"X-Plan: pro", "x-plan: pro"}, {"Connection: X-Plan"}} {
				p.expect(t, 429, "GET /trial", headers...)
				p.expect(t, 429, "GET /", headers...)
			}
		})
	}
}
