//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/server/jsonapi"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

const (
	asProgram       = "RUN_AS_ROLLCAP"
	examplePolicies = "../../examples/policies.yaml"
	kaiResets       = `{"fields": {"email": "kai@mail.test", "ip": "192.0.2.1"}}`
)

// TestMain lets a test run this binary as the program.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	testkit.RunInParallel(4)
	m.Run()
}

// A served is rollcap serve in a process of its own.
type served struct {
	*testproc.Process
	t   *testing.T
	url string
}

func serve(t *testing.T, data string, args ...string) *served {
	t.Helper()
	return serveBy(t, exec.CommandContext(t.Context(), os.Args[0]), data, args...)
}

func serveBy(t *testing.T, cmd *exec.Cmd, data string, args ...string) *served {
	t.Helper()
	cmd.Args = append(append(cmd.Args, "serve", "--data", data), args...)
	cmd.Env = append([]string{"ROLLCAP_LISTEN=127.0.0.1:0", "ROLLCAP_STORE_TIMEOUT=1m", asProgram + "=1"}, os.Environ()...)
	s := &served{Process: testproc.Start(t, cmd), t: t}
	s.url = "http://" + s.awaitLog(`address=(\S+)`)[1]
	return s
}

func (s *served) awaitLog(pattern string) (match []string) {
	s.t.Helper()
	testkit.Eventually(s.t, pattern, func() error {
		match = regexp.MustCompile(pattern).FindStringSubmatch(s.Output())
		if match == nil {
			return fmt.Errorf("the log is:\n%s", s.Output())
		}
		return nil
	})
	return match
}

type answer struct {
	status int
	jsonapi.Decision
	Ticket string
}

func (s *served) post(path, body string) (a answer) {
	response, err := http.Post(s.url+"/v1/policies/"+path, "application/json", strings.NewReader(body))
	if err != nil {
		s.t.Error(err)
		return a
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&a); err != nil {
		s.t.Error(err)
	}
	a.status = response.StatusCode
	return a
}

func (s *served) expect(status int, path, body string) answer {
	s.t.Helper()
	a := s.post(path, body)
	if a.status != status {
		s.t.Fatalf("%s gave %+v, want %d; the log is:\n%s", path, a, status, s.Output())
	}
	return a
}

func (s *served) get(path string) (status int, body string) {
	s.t.Helper()
	response, err := http.Get(s.url + path)
	testkit.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Must(s.t, err)
	return response.StatusCode, string(text)
}

func (s *served) awaitReadiness(want int) {
	s.t.Helper()
	testkit.Eventually(s.t, "readiness", func() error {
		status, _ := s.get("/readyz")
		if status != want {
			return fmt.Errorf("status %d, want %d", status, want)
		}
		return nil
	})
}

func writeTemporary(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestALimitOutlivesAKilledServer(t *testing.T) {
	data := t.TempDir()
	s := serve(t, data, "--config", examplePolicies)
	beforeFirst := time.Now()
	s.expect(200, "password-reset/allow", kaiResets)
	afterFirst := time.Now()
	s.expect(200, "password-reset/allow", kaiResets)
	s.expect(200, "password-reset/allow", kaiResets)
	s.Kill()

	s = serve(t, data, "--config", examplePolicies)
	beforeFourth := time.Now()
	wait := time.Duration(*s.expect(429, "password-reset/allow", kaiResets).RetryAfterMS) * time.Millisecond
	const rounding = 2 * time.Millisecond
	if least, most := time.Hour-time.Since(beforeFirst), time.Hour-beforeFourth.Sub(afterFirst); wait < least-rounding || wait > most+rounding {
		t.Errorf("the wait is %v, want the rest of the first request's hour: %v to %v", wait, least, most)
	}
	http.DefaultClient.CloseIdleConnections()
	s.Signal(syscall.SIGTERM)
	state := s.Wait()
	if !state.Success() || !strings.Contains(s.Output(), data) || strings.Contains(s.Output(), "token=") {
		t.Errorf("want a clean end, the folder, and no link in a log:\n%s", s.Output())
	}
}

func TestTheDataFolderIsLoggedAtEveryLevel(t *testing.T) {
	data := t.TempDir()
	s := serve(t, data, "--rule", "1/1s", "--log-level", "error")
	s.Signal(syscall.SIGTERM)
	state := s.Wait()
	if !state.Success() || !strings.Contains(s.Output(), data) || strings.Count(s.Output(), "\n") != 1 {
		t.Errorf("want one line, with the folder:\n%s", s.Output())
	}
}

func TestTwoServersShareOneLimit(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"redis":    func(t *testing.T) string { return redistest.Start(t).URL },
		"postgres": func(t *testing.T) string { return pgtest.Start(t).URL },
	} {
		t.Run(name, func(t *testing.T) {
			const limit, request = 100, `{"fields": {"user": "kai"}}`
			args := []string{"--rule", fmt.Sprintf("user=%d/1h", limit), "--store", start(t)}
			servers := []*served{serve(t, t.TempDir(), args...), serve(t, t.TempDir(), args...)}
			refund := `{"ticket": "` + servers[0].expect(200, "default/reserve", request).Ticket + `"}`
			var admitted atomic.Int64
			var callers sync.WaitGroup
			for caller := range 16 {
				callers.Go(func() {
					for range limit / 4 {
						if servers[caller%2].post("default/allow", request).Allowed {
							admitted.Add(1)
						}
					}
				})
			}
			callers.Wait()
			if admitted.Load() != limit-1 {
				t.Errorf("admitted %d beside the reservation, want %d", admitted.Load(), limit-1)
			}
			servers[1].expect(200, "default/refund", refund)
			servers[0].expect(200, "default/allow", request)
			servers[0].expect(200, "default/refund", refund)
			servers[1].expect(429, "default/allow", request)
		})
	}
}

func TestEachPolicyMakesItsChoiceWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	s := serve(t, t.TempDir(), "--store", redis.URL, "--store-timeout", "1s", "--config", writeTemporary(t, `policies:
  strict: {rules: [{limit: 9, window: 1h}]}
  lenient: {on_store_failure: allow, rules: [{limit: 9, window: 1h}]}`))
	s.awaitReadiness(200)
	redis.Signal(syscall.SIGSTOP)
	s.expect(503, "strict/allow", "{}")
	if a := s.expect(200, "lenient/allow", "{}"); !a.Degraded {
		t.Errorf("got %+v, want it marked degraded", a)
	}
	s.expect(400, "lenient/allow", `{"cost": 0}`)
	s.awaitReadiness(503)
	redis.Signal(syscall.SIGCONT)
	s.awaitReadiness(200)
	// A busy machine can pass so short a timeout, and that is one more outage.
	testkit.Eventually(t, "an admission", func() error {
		a := s.post("strict/allow", "{}")
		if a.status != 200 {
			return fmt.Errorf("got %+v", a)
		}
		return nil
	})
}

func TestAHangupReloads(t *testing.T) {
	s := serve(t, t.TempDir(), "--config", examplePolicies, "--store", "memory")
	s.expect(200, "password-reset/allow", kaiResets)
	s.Signal(syscall.SIGHUP)
	s.awaitLog("policies reloaded")
	if a := s.expect(200, "password-reset/allow", kaiResets); *a.Remaining != 1 {
		t.Errorf("%d remain, want 1", *a.Remaining)
	}
}

// expectCommand runs a command line in this process.
func expectCommand(t *testing.T, status int, part string, args ...string) (output string) {
	t.Helper()
	var out strings.Builder
	got := run(append([]string{}, args...), nil, &out, &out) // for nil, cobra would take the test's own
	if got != status || !strings.Contains(out.String(), part) {
		t.Errorf("%q gave status %d and %q, want %d and %q", args, got, out.String(), status, part)
	}
	return out.String()
}

func TestPeekAndResetTalkToTheServer(t *testing.T) {
	const token = "client-token-0123456789"
	data := t.TempDir()
	t.Setenv("ROLLCAP_RULE", "email=1/1h,all:5/1h")
	s := serve(t, data)
	t.Setenv("ROLLCAP_SERVER", s.url)
	t.Setenv("ROLLCAP_DATA", data)
	expectCommand(t, 0, "allowed: 1 remaining\n", "peek", "email=kai@mail.test")
	s.expect(200, "default/allow", kaiResets)
	expectCommand(t, 0, "refused by email: fits in ", "peek", "default", "email=KAI@mail.test")
	expectCommand(t, 0, `"retry_after_ms":null`, "peek", "email=kai@mail.test", "--cost", "2", "--json")
	expectCommand(t, 1, "admin token", "reset", "email=kai@mail.test", "--data", t.TempDir())
	expectCommand(t, 1, `policy "other": no policy`, "reset", "other", "email=kai@mail.test")
	expectCommand(t, 2, "FIELD=VALUE", "reset", "default", "kai@mail.test")
	expectCommand(t, 0, "reset in email\n", "reset", "email=kai@mail.test")
	s.expect(200, "default/allow", kaiResets)
	s.Kill()
	expectCommand(t, 1, "is rollcap serve running", "peek", "email=kai@mail.test")

	s = serve(t, t.TempDir(), "--token-file", writeTemporary(t, "\ufeff"+token+"\r\n"))
	expectCommand(t, 1, "token", "peek", "email=kai@mail.test", "--server", s.url)
	expectCommand(t, 0, "allowed", "peek", "email=kai@mail.test", "--server", s.url, "--token", token)
}

func TestServeRefusesWhatCannotBeMeant(t *testing.T) {
	const password = "private-password"
	closed := testproc.Address(testproc.FreePort(t))
	t.Setenv("ROLLCAP_CONFIG", "yields to the flag")
	t.Setenv("ROLLCAP_LISTEN", "127.0.0.1:0")
	for _, c := range []struct {
		status int
		cause  string
		args   []string
	}{
		{2, "--no-token", []string{"--listen", ":0"}},
		{2, "--grpc-no-token", []string{"--listen", "127.0.0.1:0", "--grpc-listen", ":0"}},
		{2, "give --grpc-listen", []string{"--grpc-no-token"}},
		{2, "both set", []string{"--grpc-listen", "127.0.0.1:0", "--grpc-no-token", "--grpc-token", "grpc-token-0123456789"}},
		{2, "at least 16", []string{"--token", "short"}},
		{2, "is empty", []string{"--secret", ""}},
		{2, "use one of them", []string{"--store", "memory", "--store-file", "x"}},
		{2, "want disk, memory", []string{"--store", "mysql://u:" + password + "@" + closed}},
		{2, "unknown shorthand", []string{"-store=redis://u:" + password + "@" + closed}},
		{1, "no such file", []string{"--token-file", password}},
		{2, "is empty", []string{"--tls-cert", "", "--tls-key", ""}},
		{2, "only flags", []string{"redis://u:" + password + "@" + closed}},
		{2, "for the disk store", []string{"--store", "memory", "--no-sync"}},
		{2, "want info, warn or error", []string{"--log-level", "verbose"}},
		{2, "512MiB", []string{"--max-memory", "512"}},
		{2, "--tls-key", []string{"--tls-cert", "x"}},
		{1, "empty", []string{"--token-file", writeTemporary(t, "\n")}},
		{1, "admin token too", []string{"--token", password, "--admin-token", password}},
		{1, "redis store", []string{"--store", "redis://u:" + password + "%zz@" + closed}},
		{1, "postgres store", []string{"--store", "postgres://u:" + password + "%zz@" + closed + "/db"}},
	} {
		args := append([]string{"serve", "--rule", "1/1s", "--data", t.TempDir()}, c.args...)
		if output := expectCommand(t, c.status, c.cause, args...); strings.Contains(output, password) {
			t.Errorf("%q printed its password: %s", c.args, output)
		}
	}
}

func TestAnUnreachableStoresPasswordIsNotLogged(t *testing.T) {
	const password = "private-password"
	closed := testproc.Address(testproc.FreePort(t))
	for _, scheme := range []string{"redis", "postgres"} {
		s := serve(t, t.TempDir(), "--rule", "1/1s", "--store-timeout", "1s", "--store", scheme+"://u:"+password+"@"+closed)
		s.expect(503, "default/allow", "{}")
		if strings.Contains(s.Output(), password) {
			t.Errorf("the log has the password:\n%s", s.Output())
		}
	}
}

func TestAnEmptyVariableDoesNotWeakenTheServer(t *testing.T) {
	for _, name := range []string{"ROLLCAP_STORE", "ROLLCAP_SECRET_FILE", "ROLLCAP_TOKEN"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "")
			expectCommand(t, 2, name+": it is empty", "serve")
		})
	}
}

func TestCheckVersionAndCompletion(t *testing.T) {
	expectCommand(t, 0, "password-reset: email allows 3/1h by email\n", "check", examplePolicies)
	expectCommand(t, 1, "file:2", "check", writeTemporary(t, "policies:\n  p: {rules: [{limit: 1}]}"))
	expectCommand(t, 2, "no file", "check")
	t.Setenv("ROLLCAP_VERSION", "1.2.3") // as a deployment script might set
	expectCommand(t, 0, "rollcap ", "version")
	expectCommand(t, 2, "no command")
	expectCommand(t, 0, "complete", "completion", "bash")
}
