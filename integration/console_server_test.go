//go:build unix

package integration_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

const (
	anaToken           = "ana-console-test-token-0123456789"
	traineeToken       = "trainee-console-test-token-0123456789"
	consoleClientToken = "console-test-client-token-0123456789"
)

// A consoleServer is rollcap serve, on a free loopback port.
type consoleServer struct {
	*testproc.Process
	t            *testing.T
	dir, address string
	flags        []string
}

func startConsoleServer(t *testing.T, policies string, flags ...string) *consoleServer {
	t.Helper()
	s := &consoleServer{t: t, dir: t.TempDir(), address: testproc.Address(testproc.FreePort(t)), flags: flags}
	s.write("operators", fmt.Sprintf("ana %s\ntrainee %s read-only\n", anaToken, traineeToken))
	s.write("client-token", consoleClientToken)
	s.write("policies.yaml", policies)
	s.start()
	return s
}

// write replaces a file in one step, since the server follows it.
func (s *consoleServer) write(name, content string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	testkit.Must(s.t, os.WriteFile(path+".new", []byte(content), 0o600))
	testkit.Must(s.t, os.Rename(path+".new", path))
}

func (s *consoleServer) start() {
	s.t.Helper()
	args := []string{"serve", "--config", "policies.yaml", "--listen", s.address, "--data", ".", "--token-file", "client-token", "--admin-token-file", "operators"}
	serve := exec.CommandContext(s.t.Context(), buildProgram(s.t, "../cmd/rollcap"), slices.Concat(args, s.flags)...)
	serve.Dir = s.dir
	s.Process = testproc.Start(s.t, serve)
	testkit.Eventually(s.t, "the server", func() error {
		if !strings.Contains(s.Output(), "address=") {
			return errors.New(s.Output())
		}
		return nil
	})
}

func (s *consoleServer) send(method, path string, body []byte, header http.Header) (status int, reply string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+path, bytes.NewReader(body))
	testkit.Must(s.t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	testkit.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Must(s.t, err)
	return response.StatusCode, string(text)
}

var clientHeader = http.Header{"Authorization": {"Bearer " + consoleClientToken}}

type fieldValues map[string]string

func (s *consoleServer) post(policy, action string, fields fieldValues) (status int) {
	s.t.Helper()
	body, _ := json.Marshal(map[string]fieldValues{"fields": fields}) // strings always encode
	status, _ = s.send(http.MethodPost, "/v1/policies/"+policy+"/"+action, body, clientHeader)
	return status
}

// expectAllow makes one allow call for each status, and expects that status.
func (s *consoleServer) expectAllow(policy string, fields fieldValues, statuses ...int) {
	s.t.Helper()
	for i, want := range statuses {
		got := s.post(policy, "allow", fields)
		if got != want {
			s.t.Fatalf("request %d of %.80q: status %d, want %d", i+1, fields, got, want)
		}
	}
}

// awaitPeek waits until a change that was made on another instance has reached this one.
func (s *consoleServer) awaitPeek(policy string, fields fieldValues, allowed bool) {
	s.t.Helper()
	body, _ := json.Marshal(map[string]fieldValues{"fields": fields}) // strings always encode
	testkit.Eventually(s.t, fmt.Sprintf("%q to be allowed: %t", fields, allowed), func() error {
		_, reply := s.send(http.MethodPost, "/v1/policies/"+policy+"/peek", body, clientHeader)
		if !strings.Contains(reply, fmt.Sprintf(`"allowed":%t`, allowed)) {
			return errors.New(reply)
		}
		return nil
	})
}

// awaitRefusal waits until the instance lists a refusal of a key that has a value.
func (s *consoleServer) awaitRefusal(policy, value string) {
	s.t.Helper()
	testkit.Eventually(s.t, "a refusal of "+value, func() error {
		_, reply := s.send(http.MethodGet, "/v1/policies/"+policy+"/refusals", nil, http.Header{"Authorization": {"Bearer " + anaToken}})
		if !strings.Contains(reply, `:"`+value+`"`) {
			return errors.New(reply)
		}
		return nil
	})
}

// failures returns the lines of the metric that counts failed requests.
func (s *consoleServer) failures() []string {
	s.t.Helper()
	const name = "rollcap_failed_total"
	_, text := s.send(http.MethodGet, "/metrics", nil, clientHeader)
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !strings.HasPrefix(line, name) })
	if len(lines) == 0 {
		s.t.Fatalf("there is no metric %s", name)
	}
	return lines
}

// printedLink starts a server on a terminal, since only there does it print its link.
func printedLink(t *testing.T, adminToken string) string {
	t.Helper()
	screen, terminal, err := pty.Open()
	testkit.Must(t, err)
	t.Cleanup(func() { screen.Close() })
	serve := exec.CommandContext(t.Context(), buildProgram(t, "../cmd/rollcap"), "serve", "--rule", "user=1/1h",
		"--listen", "127.0.0.1:0", "--store", "memory", "--data", t.TempDir(), "--admin-token", adminToken)
	serve.Stderr = terminal
	testproc.Start(t, serve)
	testkit.Must(t, terminal.Close()) // so that reading ends if the server does
	for lines := bufio.NewScanner(screen); lines.Scan(); {
		_, link, found := strings.Cut(lines.Text(), "Console: ")
		if found {
			return link
		}
	}
	t.Fatal("the server printed no link")
	return ""
}

// startBalancer starts HAProxy, which gives each request to the next server that is up.
func startBalancer(t *testing.T, servers ...*consoleServer) (address string) {
	t.Helper()
	haproxy := testproc.Find(t, "apt-get install haproxy", "haproxy", "/usr/sbin/haproxy")
	address = testproc.Address(testproc.FreePort(t))
	config := fmt.Sprintf(`global
	maxconn 100
listen console
	bind %s
	mode http
	balance roundrobin
	option redispatch 1
	timeout connect 1m
	timeout client 1m
	timeout server 1m
`, address)
	for i, s := range servers {
		config += fmt.Sprintf("\tserver instance%d %s\n", i, s.address)
	}
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	testkit.Must(t, os.WriteFile(path, []byte(config), 0o600))
	process := testproc.Start(t, exec.CommandContext(t.Context(), haproxy, "-db", "-f", path))
	testkit.Eventually(t, "HAProxy", func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return fmt.Errorf("%w\n%s", err, process.Output())
		}
		return conn.Close()
	})
	return address
}
