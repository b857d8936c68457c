//go:build unix

package integration_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

// The tests below run the programs from which the manual's Python and JavaScript come.
func TestManualQuotesItsExamples(t *testing.T) {
	for language, pattern := range map[string]string{"python": "../examples/*/*.py", "js": "../examples/*/*.mjs"} {
		files, err := filepath.Glob(pattern)
		testkit.Must(t, err)
		for _, page := range readManual(t) {
			for _, block := range page.blocksIn(language) {
				quotes := func(file string) bool {
					text, err := os.ReadFile(file)
					testkit.Must(t, err)
					return strings.Contains(string(text), block.text)
				}
				if !slices.ContainsFunc(files, quotes) {
					t.Errorf("%v: the block is in none of %q", block, files)
				}
			}
		}
	}
}

func awaitOutput(t *testing.T, process *testproc.Process, pattern string) (group string) {
	t.Helper()
	testkit.Eventually(t, pattern, func() error {
		match := regexp.MustCompile(pattern).FindStringSubmatch(process.Output())
		if match == nil {
			return errors.New(process.Output())
		}
		group = match[1]
		return nil
	})
	return group
}

// A calledServer serves an example's policies through a relay that loses every other reply.
type calledServer struct {
	*testproc.Process
	relay *testproc.Relay
	// env is the environment of a program that calls it.
	env []string
}

func serveExample(t *testing.T, example string) calledServer {
	process := testproc.Start(t, exec.CommandContext(t.Context(), buildProgram(t, "../cmd/rollcap"), "serve", "--store", "memory",
		"--config", "../examples/"+example+"/policies.yaml", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--token", apiClientToken))
	relay := testproc.NewRelay(t, awaitOutput(t, process, `msg=serving address=(\S+) `))
	var requests atomic.Int64
	relay.LoseReplies(func(sent []byte) bool { return bytes.HasPrefix(sent, []byte("POST ")) && requests.Add(1)%2 == 1 })
	env := append(os.Environ(), "ROLLCAP_URL=http://"+relay.Address, "ROLLCAP_TOKEN="+apiClientToken, "no_proxy=127.0.0.1", "PYTHONDONTWRITEBYTECODE=1")
	return calledServer{process, relay, env}
}

func TestTheLoginCountsEachGuessOnce(t *testing.T) {
	t.Parallel()
	python := testproc.Find(t, "apt-get install python3", "python3")
	server := serveExample(t, "login")
	logIn := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), python, append([]string{"../examples/login/login.py"}, args...)...)
		cmd.Env = server.env
		output, _ := cmd.CombinedOutput() // a failure shows in the output
		return string(output)
	}
	got := logIn("kai", "192.0.2.1", "correct-horse", "1", "2", "3", "4", "5", "correct-horse")
	want := "Welcome.\n" + strings.Repeat("Wrong account or password.\n", 5) + "Try again in 60 minutes.\n"
	if got != want || server.relay.Lost() < 4 {
		t.Errorf("with %d replies lost, got\n%swant\n%s", server.relay.Lost(), got, want)
	}
	if got := logIn("kai", "nowhere", "1"); !strings.Contains(got, "RuntimeError: rollcap: 400") {
		t.Errorf("a bad address gave\n%s", got)
	}
	server.relay.LoseReplies(func(sent []byte) bool { return bytes.Contains(sent, []byte("/refund ")) })
	if got := logIn("kai", "192.0.2.3", "correct-horse"); !strings.HasSuffix(got, "Welcome.\n") {
		t.Errorf("a refund that failed gave\n%s", got)
	}
	server.Signal(syscall.SIGSTOP)
	server.relay.LoseReplies(nil)
	if got := logIn("kai", "192.0.2.2", "correct-horse"); !strings.Contains(got, "timed out") {
		t.Errorf("a frozen server gave\n%s", got)
	}
}

func TestTheCallersKeepAnIDThatTheyAreGiven(t *testing.T) {
	t.Parallel()
	python, node := testproc.Find(t, "apt-get install python3", "python3"), findNode(t)
	server := serveExample(t, "gateway")
	for example, command := range map[string][]string{
		"login": {python, "-c", `import rollcap
for _ in range(2): print(rollcap.call("transcribe", "charge", fields={"account": "kai"}, cost=600, id="job-17")["remaining"])`},
		"gateway": {node, "--input-type=module", "-e", `import { call } from "./rollcap.mjs";
for (const _ of [1, 2]) console.log(String((await call("transcribe", "charge", { fields: { account: "kim" }, cost: 600, id: "job-17" })).remaining));`},
	} {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = "../examples/"+example, server.env
		output, _ := cmd.CombinedOutput() // a failure shows in the output
		if string(output) != "3000\n3000\n" {
			t.Errorf("the %s example's caller left room for\n%swant 3000 both times", example, output)
		}
	}
}

// findNode refuses Node 18, whose fetch loses its timeout when garbage is collected.
func findNode(t *testing.T) string {
	t.Helper()
	const howToInstall = "get it from conda-forge"
	node := testproc.Find(t, howToInstall, "node")
	major, _ := strconv.Atoi(runFrom(t, ".", node, "-e", "process.stdout.write(process.versions.node.split('.')[0])"))
	if major < 20 {
		return testproc.Find(t, howToInstall, "Node 20 or later")
	}
	return node
}

func TestTheTokenGateway(t *testing.T) {
	t.Parallel()
	node := findNode(t)
	server := serveExample(t, "gateway")
	// The model uses as many tokens as the prompt says, and fails on any other prompt.
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		prompt, _ := io.ReadAll(r.Body)
		tokens, err := strconv.Atoi(string(prompt))
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintf(w, `{"usage": {"total_tokens": %d}}`, tokens)
	}))
	defer model.Close()
	cmd := exec.CommandContext(t.Context(), node, "../examples/gateway/gateway.mjs", model.URL, "0")
	cmd.Env = server.env
	gateway := testproc.Start(t, cmd)
	url := awaitOutput(t, gateway, `Gateway: (\S+)\n`)

	expect := func(status int, key, prompt string) (retryAfter int) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(prompt))
		testkit.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := http.DefaultClient.Do(request)
		testkit.Must(t, err)
		response.Body.Close()
		if response.StatusCode != status {
			t.Fatalf("got %d for %.20s, want %d\n%s", response.StatusCode, prompt, status, gateway.Output())
		}
		retryAfter, _ = strconv.Atoi(response.Header.Get("Retry-After"))
		return retryAfter
	}
	// Each of these prompts has an estimate of 501, which fits beside 9,499 and no more.
	expect(200, "kai", "9000")
	expect(400, "kai", "oops")
	expect(200, "kai", "499")
	expect(200, "kai", "1")
	if wait := expect(429, "kai", "1"); wait < 3000 || wait > 3600 {
		t.Errorf("Retry-After is %d, want the rest of the hour", wait)
	}
	expect(200, "kim", "1")
	expect(401, "", "1")
	expect(413, "kim", strings.Repeat("1", 32_001))
	if lost := server.relay.Lost(); lost < 4 {
		t.Errorf("only %d replies were lost", lost)
	}
	server.Signal(syscall.SIGSTOP)
	expect(503, "kim", "1")
}
