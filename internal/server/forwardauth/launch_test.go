//go:build unix

package forwardauth

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

// A proxy is a real one on the shipped configuration, in front of an application.
type proxy struct {
	*backend
	address, dir string
	reached      atomic.Int64 // requests that the application got
	substitute   *strings.Replacer
	process      *testproc.Process
}

// A launcher writes a proxy's files and returns its command.
type launcher func(t *testing.T, p *proxy) *exec.Cmd

func shipped(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../../deploy", name))
	testkit.Must(t, err)
	return string(text)
}

// install writes a file with only its ports, paths and token changed.
func (p *proxy) install(name, text string) string {
	path := filepath.Join(p.dir, name)
	testkit.Must(p.t, os.WriteFile(path, []byte(p.substitute.Replace(text)), 0o600))
	return path
}

// echo is the application. It shows what it got.
func (p *proxy) echo(w http.ResponseWriter, r *http.Request) {
	p.reached.Add(1)
	if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
		w.WriteHeader(status)
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "application got %s %s %s %v", r.Method, r.RequestURI, body, r.Header)
}

// startProxy gives the proxy a token, which may differ from the backend's.
func startProxy(t *testing.T, launch launcher, secret string) *proxy {
	p := &proxy{backend: startBackend(t, testToken, site("{name: started, limit: 0, window: 1h}")), dir: t.TempDir()}
	app := httptest.NewServer(http.HandlerFunc(p.echo))
	t.Cleanup(app.Close)
	port := testproc.FreePort(t)
	p.address = testproc.Address(port)
	p.substitute = strings.NewReplacer(":8080", ":"+strconv.Itoa(port), "127.0.0.1:8470", p.Listener.Addr().String(),
		"127.0.0.1:3000", app.Listener.Addr().String(), "PASTE_TOKEN", secret, "/etc/nginx/snippets", p.dir, "/etc/traefik", p.dir,
		"/etc/haproxy", p.dir, "abns@rollcap", "abns@rollcap"+strconv.Itoa(port))
	cmd := launch(t, p)
	cmd.Dir, cmd.Env = p.dir, append(cmd.Env, "HOME="+p.dir, "ROLLCAP_TOKEN="+secret)
	p.process = testproc.Start(t, cmd)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.process.Output())
		}
	})
	testkit.Eventually(t, "the proxy", func() error {
		response, err := app.Client().Get("http://" + p.address)
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode == http.StatusNotFound {
			return fmt.Errorf("no route yet: %s", p.process.Output())
		}
		return nil
	})
	return p
}

func (p *proxy) expect(t *testing.T, status int, request string, headers ...string) httpReply {
	t.Helper()
	before := p.reached.Load()
	r := expect(t, status, p.address, request, headers...)
	if status != http.StatusOK && !strings.Contains(request, "status=") && p.reached.Load() != before {
		t.Errorf("%s reached the application", request)
	}
	return r
}

func nginx(t *testing.T, p *proxy) *exec.Cmd { return nginxWith(t, p, shipped(t, "nginx.conf")) }

func nginxWith(t *testing.T, p *proxy, site string) *exec.Cmd {
	p.install("nginx-rollcap.conf", shipped(t, "nginx-rollcap.conf"))
	main := p.install("main.conf", `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
		http {
			access_log off;
			client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
			include `+p.install("nginx.conf", site)+`;
		}`)
	return exec.Command(testproc.Find(t, "apt-get install nginx-light", "nginx", "/usr/sbin/nginx"), "-p", p.dir, "-e", "stderr", "-c", main)
}

func caddy(t *testing.T, p *proxy) *exec.Cmd { return caddyWith(t, p, shipped(t, "Caddyfile")) }

func caddyWith(t *testing.T, p *proxy, site string) *exec.Cmd {
	main := p.install("Caddyfile", strings.Replace(site, "\n{\n", "\n{\n\tadmin off\n\tauto_https off\n", 1))
	return exec.Command(findCaddy(t), "run", "--adapter", "caddyfile", "--config", main)
}

// findCaddy passes over those on PATH that are too old for the Caddyfile, as Debian 12's is.
func findCaddy(t *testing.T) string {
	old := regexp.MustCompile(`^v?2\.[0-7]\.`)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, "caddy")
		version, err := exec.CommandContext(t.Context(), path, "version").Output()
		if err == nil && !old.Match(version) {
			return path
		}
	}
	return testproc.Find(t, "get it from conda-forge", "Caddy 2.8 or later")
}

func traefik(t *testing.T, p *proxy) *exec.Cmd {
	p.install("traefik-routes.yaml", shipped(t, "traefik-routes.yaml"))
	return exec.Command(testproc.Find(t, "get it from conda-forge", "traefik"), "--configFile", p.install("traefik.yaml", shipped(t, "traefik.yaml")))
}

func haproxy(t *testing.T, p *proxy) *exec.Cmd { return haproxyWith(t, p, shipped(t, "haproxy.cfg")) }

func haproxyWith(t *testing.T, p *proxy, site string) *exec.Cmd {
	p.install("haproxy-rollcap.lua", shipped(t, "haproxy-rollcap.lua"))
	return exec.Command(findHAProxy(t), "-db", "-f", p.install("haproxy.cfg", site))
}

func findHAProxy(t *testing.T) string {
	if runtime.GOOS != "linux" {
		t.Skip("haproxy.cfg uses an abstract socket, which only Linux has")
	}
	return testproc.Find(t, "apt-get install haproxy", "haproxy", "/usr/sbin/haproxy")
}
