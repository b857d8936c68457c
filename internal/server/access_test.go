package server

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestAWebPageCanNeitherSpendNorRead(t *testing.T) {
	config := newConfig(t)
	config.Hosts = []string{"Limits.Internal.test"}
	s := start(t, config)
	for _, page := range [][]string{
		{"Origin: https://page.test", "Sec-Fetch-Site: cross-site", "Content-Type: text/plain"},
		{"Origin: null"},
		{"Sec-Fetch-Site: same-site"},
		{"Host: rebound.test:8470", "Origin: http://rebound.test:8470"},
		{"Host: rebound.test"},
		{"Host: 127.0.0.1.rebound.test", bearer("wrong")},
	} {
		s.expect(s.post("one/allow", `{}`, page...), 403)
		if r := s.expect(s.get("/metrics", page...), 403); r.header["Access-Control-Allow-Origin"] != nil {
			t.Error("a reply is open to other origins")
		}
	}
	for _, path := range []string{"/healthz", "/readyz", "/openapi.yaml", "/console/"} {
		s.expect(s.get(path, "Host: rebound.test"), 403, "--allow-host")
		s.expect(s.get(path), 200)
	}
	for _, host := range []string{"localhost:1", "[::1]:1", "rollcap", "limits.internal.test.:8470"} {
		s.expect(s.post("one/peek", `{}`, "Host: "+host), 200, `"remaining":1`)
	}
	s.expect(s.post("one/allow", `{}`, "Origin: "+s.URL(), bearer(adminToken)), 200)
}

func TestEachPathNeedsItsToken(t *testing.T) {
	config := newConfig(t)
	config.Token = clientToken
	s := start(t, config)
	for _, c := range []struct {
		header        string
		client, admin bool
	}{
		{"Accept: */*", false, false}, {bearer(""), false, false}, {bearer(clientToken[1:]), false, false},
		{"Authorization: Basic " + adminToken, false, false},
		{bearer(clientToken), true, false}, {"Authorization: bearer " + adminToken, true, true},
	} {
		passes := func(what string, r httpReply, want bool) {
			if (r.status != http.StatusUnauthorized) != want {
				t.Errorf("%s with %q: %d", what, c.header, r.status)
			}
		}
		for _, action := range []string{"allow", "peek", "reserve", "refund", "batch"} {
			passes(action, s.post("missing/"+action, `{}`, c.header), c.client)
		}
		passes("metrics", s.get("/metrics", c.header), c.client)
		passes("reset", s.post("one/reset", `{}`, c.header), c.admin)
		passes("the console", s.get("/console/api/none", c.header), c.admin)
		passes("health", s.get("/healthz", c.header, "Host: limits.internal.test"), true)
	}
	s = start(t, newConfig(t))
	s.expect(s.post("one/reset", `{"rules": ["all"]}`), 401, "admin token")
}

// The check comes before the bind, so these addresses are never opened.
func TestAnOpenAddressNeedsAToken(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", ""} {
		config := newConfig(t)
		config.Listen = address
		if _, err := Open(t.Context(), config); !errors.Is(err, ErrExposed) {
			t.Errorf("HTTP on %q: error %v, want ErrExposed", address, err)
		}
	}
	config := newConfig(t)
	config.GRPCListen = ":0"
	if _, err := Open(t.Context(), config); !errors.Is(err, ErrExposed) {
		t.Errorf("gRPC: error %v, want ErrExposed", err)
	}
}

func TestTheAdminTokenIsMadeOnceAndKeptPrivate(t *testing.T) {
	config := newConfig(t)
	config.AdminToken = ""
	testkit.Must(t, os.Mkdir(string(config.Data), 0o755))
	s := start(t, config)
	s.stop()
	made, err := config.Data.AdminToken()
	testkit.Must(t, err)
	s = start(t, config)
	s.expect(s.post("one/reset", `{"rules": ["all"]}`, bearer(string(made))), 200)
	if strings.Contains(s.log.String()+s.ConsoleLink(), string(made)) || !strings.Contains(s.ConsoleLink(), "#code=") {
		t.Errorf("want the token neither in the link %s, nor in the log:\n%s", s.ConsoleLink(), &s.log)
	}
	for _, name := range []string{".", adminTokenFile, ticketSecretFile} {
		if info, err := os.Stat(config.Data.path(name)); err != nil || info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s is not private: %v, %v", name, info, err)
		}
	}
	testkit.Must(t, os.Chmod(config.Data.path(adminTokenFile), 0o644))
	if _, err := config.Data.ensureToken(adminTokenFile); err == nil && runtime.GOOS != "windows" {
		t.Error("a token that others can read was taken")
	}
}

// writeCertificate returns a pool that trusts it.
func writeCertificate(t *testing.T, config Config) *x509.CertPool {
	both, pool := testkit.Certificate(t)
	write(t, config.TLSCert, string(both))
	write(t, config.TLSKey, string(both))
	return pool
}

func TestTLSFollowsARenewedCertificate(t *testing.T) {
	t.Parallel()
	config, dir := newConfig(t), t.TempDir()
	config.TLSCert, config.TLSKey = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	first := writeCertificate(t, config)
	s := start(t, config)
	s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: first}}
	s.expect(s.post("one/allow", `{}`), 200)

	dialer := tls.Dialer{Config: &tls.Config{RootCAs: writeCertificate(t, config)}}
	eventually(t, "the new certificate", func() bool {
		conn, err := dialer.DialContext(t.Context(), "tcp", s.listener.Addr().String())
		return err == nil && conn.Close() == nil
	})
}

// dial sends the start of a request, and returns a way to finish it.
func (s *site) dial(start string) (finish func(rest string) (status int)) {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.listener.Addr().String())
	testkit.Must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, "POST /v1/policies/one/allow HTTP/1.1\r\nHost: localhost\r\n"+start)
	replies := bufio.NewReader(conn)
	return func(rest string) int {
		fmt.Fprint(conn, rest)
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			return 0
		}
		response.Body.Close()
		return response.StatusCode
	}
}

func TestLargeRequestsAreRefused(t *testing.T) {
	s := start(t, newConfig(t))
	s.expectStatuses(map[int]string{
		413: "Content-Length: 99999999999\r\n\r\n",
		431: "Cookie: " + strings.Repeat("c", 2*maxHeaderBytes) + "\r\n\r\n",
	})
}

func TestSlowRequestsAreRefused(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	if testkit.Quick() {
		config.readTime = time.Second
	}
	const closed = 0
	start(t, config).expectStatuses(map[int]string{408: "Content-Length: 3\r\n\r\n{}", closed: ""})
}

// expectStatuses sends the start of each request and no more, and checks that none is recorded.
func (s *site) expectStatuses(starts map[int]string) {
	finishes := map[int]func(string) int{}
	for want, start := range starts {
		finishes[want] = s.dial(start)
	}
	for want, finish := range finishes {
		got := finish("")
		if got != want {
			s.t.Errorf("status %d, want %d", got, want)
		}
	}
	s.expect(s.post("one/allow", `{}`), 200)
}

func TestAClientThatStopsSendingGetsItsAnswer(t *testing.T) {
	config := newConfig(t)
	config.Store.URL, config.Token = disk, clientToken
	write(t, config.PolicyFiles[0], "policies: {edge: {rules: [{limit: 100, window: 1h}]}}")
	s := start(t, config)
	for call, want := range map[string]string{"allow": `"allowed":true`, "auth": "204 No Content", "refund": `["all"]`} {
		for range 5 { // the answer may come before the server sees the end
			reserved := decode[ticket](t, s.post("edge/reserve", "{}", bearer(clientToken)))
			conn, err := net.DialTCP("tcp", nil, s.listener.Addr().(*net.TCPAddr))
			testkit.Must(t, err)
			defer conn.Close()
			body := map[string]string{"allow": "{}", "refund": reserved.body()}[call]
			fmt.Fprintf(conn, "POST /v1/policies/edge/%s HTTP/1.0\r\nAuthorization: Bearer %s\r\nX-Rollcap-Token: %[2]s\r\nContent-Length: %d\r\n\r\n%s",
				call, clientToken, len(body), body)
			testkit.Must(t, conn.CloseWrite())
			if answer, err := io.ReadAll(conn); err != nil || !strings.Contains(string(answer), want) {
				t.Fatalf("%s: got %s, error %v", call, answer, err)
			}
		}
	}
}

func TestShutdownFinishesWhatIsUnderWay(t *testing.T) {
	config := newConfig(t)
	config.Store.URL = disk
	s := start(t, config)
	finish := s.dial("Content-Length: 2\r\nExpect: 100-continue\r\n\r\n")
	if got := finish(""); got != http.StatusContinue {
		t.Fatalf("status %d, want 100", got)
	}
	go s.stop()
	eventually(t, "the shutdown", func() bool { return strings.Contains(s.log.String(), "shutting down") })
	if got := finish("{}"); got != http.StatusOK {
		t.Errorf("status %d, want 200", got)
	}
	s.stop()
	s = start(t, config)
	s.expect(s.post("one/allow", `{}`), 429)
}
