//go:build unix

package forwardauth

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// traefikWithPlugin follows the comments in the shipped files.
func traefikWithPlugin(t *testing.T, p *proxy) *exec.Cmd {
	cmd := traefik(t, p)
	commented := regexp.MustCompile(`(?m)^( *)#([^ ]|  )`)
	for _, name := range []string{"traefik.yaml", "traefik-routes.yaml"} {
		p.install(name, commented.ReplaceAllString(shipped(t, name), "$1$2"))
	}
	testkit.Must(t, os.CopyFS(filepath.Join(p.dir, "plugins-local/src/rollcapheaders"), os.DirFS("../../../deploy/traefik-plugin")))
	return cmd
}

var forgedHeaders = []string{`RateLimit: "forged";a=1`, `ratelimit-policy: "forged";q=1`, `RateLimit: "forged";a=2`}

func TestProxiesShowPublicRules(t *testing.T) {
	for name, launch := range map[string]launcher{"nginx": nginx, "caddy": caddy, "traefik": traefikWithPlugin, "haproxy": haproxy} {
		t.Run(name, func(t *testing.T) {
			p := startProxy(t, launch, testToken)
			p.load(site("{name: shown, key: ip, limit: 3, window: 1h, public: true, when: {path: /a}}", "{name: hidden, limit: 77, window: 1d}"))
			const policy = `"shown";q=3;w=3600`
			for _, step := range []struct {
				status            int
				request           string
				headers           []string
				rateLimit, policy string
			}{
				{200, "GET /a", nil, `"shown";a=2;w=3600;r=2;t=3600`, policy},
				{200, "GET /other", forgedHeaders, "", ""},
				{200, "POST /a", append(forgedHeaders, "Connection: RateLimit"), `"shown";a=1;`, policy},
				{404, "GET /a?status=404", forgedHeaders, `"shown";a=0;`, policy},
				{429, "GET /a", forgedHeaders, `"shown";a=0;`, policy},
				{200, "GET /other", nil, "", ""},
			} {
				r := p.expect(t, step.status, step.request, step.headers...)
				shows(t, r, step.rateLimit, step.policy)
				lacks(t, fmt.Sprint(r), "hidden")
				lacks(t, fmt.Sprint(r.header), "forged")
			}

			p.load(site("{name: private, limit: 0, window: 1h}"))
			shows(t, p.expect(t, 429, "GET /", forgedHeaders...), "", "")
			p.load(manyPublicRules())
			if got := p.expect(t, 200, "GET /").header.Get("RateLimit-Policy"); strings.Count(got, ";q=") != 8 {
				t.Errorf("RateLimit-Policy is %q", got)
			}
		})
	}
}

func TestNginxKeepsTheHeadersThroughInternalRedirects(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		return nginxWith(t, p, extend(t, "nginx.conf", "location / {", `
			location /tried { try_files /none /; }
			location /onward { try_files /none /second; }
			location /second { auth_request /_rollcap/site2; proxy_pass http://127.0.0.1:3000; }`))
	}, testToken)
	p.load("policies: {site: {rules: [{name: a, limit: 9, window: 1h, public: true}]}, site2: {rules: [{name: b, public: true, " + once + "]}}")
	shows(t, p.expect(t, 200, "GET /tried"), `"a";a=8;`, `"a";q=9;w=3600`)
	shows(t, p.expect(t, 200, "GET /onward"), `"b";a=0;`, `"b";q=1;w=3600`)
}

func TestCaddyShowsTheHeadersInHandleBlocks(t *testing.T) {
	p := startProxy(t, func(t *testing.T, p *proxy) *exec.Cmd {
		return caddyWith(t, p, extend(t, "Caddyfile", "\treverse_proxy", `
			handle /plain {
				respond plain
			}
			handle /second {
				import rollcap site2
				respond second
			}`))
	}, testToken)
	p.load("policies: {site: {rules: [{name: a, limit: 9, window: 1h, public: true}]}, site2: {rules: [{name: b, public: true, " + once + "]}}")
	shows(t, p.expect(t, 200, "GET /plain"), `"a";a=8;`, `"a";q=9;w=3600`)
	shows(t, p.expect(t, 200, "GET /second"), `"b";a=0;`, `"b";q=1;w=3600`)
	contains(t, fmt.Sprint(p.expect(t, 429, "GET /second").header.Values("RateLimit")), `"b";a=0;`)
}
