//go:build unix

package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/keys"
	"github.com/rollcap/rollcap/policy"
)

const plansFile = "../examples/plans.yaml"

// An apiCall is a request as the gateway that has authenticated it passes it on.
type apiCall struct {
	IP      string `json:"ip"`
	Method  string `json:"method"`
	Path    string `json:"path"`
	Account string `json:"header.x-account,omitempty"`
	Plan    string `json:"header.x-plan,omitempty"`
}

// An apiCaller sends each of its spellings of a request in turn, n times in all.
type apiCaller struct {
	n, admitted int
	spellings   []apiCall
}

// apiCallers share no key, so the order of their requests does not change what each is admitted.
var apiCallers = map[string]apiCaller{
	"free":         {105, 100, []apiCall{{"192.0.2.1", "GET", "/orders/1", "ana", "free"}, {"192.0.2.2", "GET", "/", "ANA", "free"}}},
	"unknown plan": {105, 100, []apiCall{{"192.0.2.3", "GET", "/", "bo", "proo"}, {"192.0.2.3", "GET", "/", "bo", ""}}},
	"pro":          {1005, 1000, []apiCall{{"192.0.2.4", "GET", "/", "kai", "pro"}}},
	"business":     {1005, 1005, []apiCall{{"192.0.2.5", "GET", "/", "acme", "business"}}},
	"no key":       {14, 10, []apiCall{{"192.0.2.6", "GET", "/", "", ""}, {"192.0.2.6", "PUT", "/orders/1", "", ""}}},
	"no key, IPv6": {14, 10, []apiCall{{"2001:db8:2::1", "GET", "/", "", ""}, {"2001:db8:2:1::2", "HEAD", "/", "", ""}}},
	"orders":       {35, 30, []apiCall{{"192.0.2.7", "PUT", "/orders/1", "mira", "pro"}, {"192.0.2.7", "DELETE", "//Orders/%32/?x", "mira", "pro"}}},
	"below orders": {35, 35, []apiCall{{"192.0.2.8", "PUT", "/orders/1/notes", "lee", "pro"}}},
	"export":       {5, 2, []apiCall{{"192.0.2.9", "GET", "/export/a/b.csv", "sam", "business"}, {"192.0.2.9", "GET", "/x/../export/c", "", ""}}},
	"office":       {220, 220, []apiCall{{"10.1.2.3", "GET", "/export/a", "", ""}, {"2001:db8:1::9", "PUT", "/orders/1", "ops", "free"}}},
}

// An apiAnswer has what every interface tells of a decision, and what two of them do.
type apiAnswer struct {
	Allowed   bool     `json:"allowed"`
	Remaining *int     `json:"remaining"`
	RefusedBy []string `json:"refused_by"`
	headers   string
}

func TestThePlansGuideHoldsEverywhere(t *testing.T) {
	text := readManualPage(t, "docs/guides/plans.md").blocksIn("yaml")[0].text
	file, err := os.ReadFile(plansFile)
	testkit.Must(t, err)
	if text != string(file) || strings.Count(text, "\n") >= 30 {
		t.Fatalf("the guide's policy should be %s, in under 30 lines:\n%s", plansFile, text)
	}
	calls, callers := shuffledCalls()
	program := buildProgram(t, "../cmd/rollcap")
	replayed := replayCalls(t, program, calls)
	server := startConsoleServer(t, text, "--store", "memory")
	proxy := startNginx(t, startConsoleServer(t, text, "--store", "memory"))
	middleware := startPlansService(t)

	admitted := map[string]int{}
	for i, call := range calls {
		answers := []apiAnswer{replayed[i], call.ask(t, server), call.send(t, proxy), call.send(t, middleware)}
		differs := slices.ContainsFunc(answers, func(a apiAnswer) bool { return a.Allowed != answers[0].Allowed })
		if differs || answers[0].String() != answers[1].String() || answers[2].String() != answers[3].String() {
			t.Fatalf("request %d, %v: replay, the server, nginx and the middleware say %q", i+1, call, answers)
		}
		if hasHeaders := answers[2].headers != ""; hasHeaders == (callers[i] == "office") {
			t.Fatalf("request %d, %v: the headers are %q", i+1, call, answers[2].headers)
		}
		if answers[0].Allowed {
			admitted[callers[i]]++
		}
	}
	for name, caller := range apiCallers {
		if admitted[name] != caller.admitted {
			t.Errorf("%s: %d admitted, want %d", name, admitted[name], caller.admitted)
		}
	}
}

func (a apiAnswer) String() string {
	text, _ := json.Marshal(a)
	return string(text) + a.headers
}

// shuffledCalls returns every caller's requests, and the name of the caller of each.
func shuffledCalls() (calls []apiCall, callers []string) {
	for name, caller := range apiCallers {
		callers = append(callers, slices.Repeat([]string{name}, caller.n)...)
	}
	slices.Sort(callers)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(callers), func(i, j int) { callers[i], callers[j] = callers[j], callers[i] })
	sent := map[string]int{}
	for _, name := range callers {
		spellings := apiCallers[name].spellings
		calls = append(calls, spellings[sent[name]%len(spellings)])
		sent[name]++
	}
	return calls, callers
}

func replayCalls(t *testing.T, program string, calls []apiCall) (answers []apiAnswer) {
	log := []byte("time,ip,method,path,header.x-account,header.x-plan\n")
	for i, c := range calls {
		log = fmt.Appendf(log, "%d.%03d,%s,%s,%s,%s,%s\n", 1_800_000_000+i/1000, i%1000, c.IP, c.Method, c.Path, c.Account, c.Plan)
	}
	replay := exec.CommandContext(t.Context(), program, "replay", "--config", plansFile, "--decisions")
	replay.Stdin, replay.Stderr = bytes.NewReader(log), t.Output()
	output, err := replay.Output()
	testkit.Must(t, err)
	for line := range bytes.Lines(output) {
		var answer apiAnswer
		testkit.Must(t, json.Unmarshal(line, &answer))
		answers = append(answers, answer)
	}
	return answers
}

// ask puts the call to the server's JSON API.
func (c apiCall) ask(t *testing.T, server *consoleServer) (answer apiAnswer) {
	body, _ := json.Marshal(map[string]apiCall{"fields": c})
	_, reply := exchange(t, http.MethodPost, "http://"+server.address+"/v1/policies/site/allow", body,
		http.Header{"Authorization": {"Bearer " + consoleClientToken}, "Content-Type": {"application/json"}})
	testkit.Must(t, json.Unmarshal(reply, &answer))
	return answer
}

// periods matches the parts of RateLimit that follow the real clock.
var periods = regexp.MustCompile(`;[wt]=\d+`)

// send makes the call itself, as the gateway in front of a site would.
func (c apiCall) send(t *testing.T, site string) apiAnswer {
	response, _ := exchange(t, c.Method, site+c.Path, nil, http.Header{"X-Forwarded-For": {c.IP}, "X-Account": {c.Account}, "X-Plan": {c.Plan}})
	headers := response.Header.Get("RateLimit-Policy") + periods.ReplaceAllString(response.Header.Get("RateLimit"), "")
	return apiAnswer{Allowed: response.StatusCode == http.StatusOK, headers: headers}
}

// exchange makes a request that must be admitted or refused.
func exchange(t *testing.T, method, url string, body []byte, header http.Header) (*http.Response, []byte) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	testkit.Must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK && response.StatusCode != http.StatusTooManyRequests {
		t.Fatalf("%s %s: status %d, error %v: %s", method, url, response.StatusCode, err, reply)
	}
	return response, reply
}

var emptyApplication = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func startPlansService(t *testing.T) (url string) {
	plans, err := policy.Watch(t.Context(), plansFile, "site", nil)
	testkit.Must(t, err)
	t.Cleanup(func() { plans.Close() })
	guard, err := httplimit.FromPolicy(plans, nil, httplimit.Fields{
		"ip":               httplimit.ClientAddrBehind(keys.Client{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}),
		"header.x-account": httplimit.Header("X-Account"),
		"header.x-plan":    httplimit.Header("X-Plan"),
	})
	testkit.Must(t, err)
	service := httptest.NewServer(guard.Handler(emptyApplication))
	t.Cleanup(service.Close)
	return service.URL
}

// startNginx runs the shipped files with only their ports, paths and token changed. The
// block around them names the gateway, which is the test.
func startNginx(t *testing.T, server *consoleServer) (url string) {
	application := httptest.NewServer(emptyApplication)
	t.Cleanup(application.Close)
	dir, address := t.TempDir(), testproc.Address(testproc.FreePort(t))
	local := strings.NewReplacer("127.0.0.1:8080", address, "127.0.0.1:8470", server.address, "127.0.0.1:3000", application.Listener.Addr().String(),
		"PASTE_TOKEN", consoleClientToken, "/etc/nginx/snippets", dir)
	files := map[string]string{"main.conf": `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
		http {
			access_log off; set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;
			client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
			include nginx.conf;
		}`}
	for _, name := range []string{"nginx.conf", "nginx-rollcap.conf"} {
		shipped, err := os.ReadFile(filepath.Join("../deploy", name))
		testkit.Must(t, err)
		files[name] = local.Replace(string(shipped))
	}
	for name, text := range files {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	nginx := testproc.Find(t, "apt-get install nginx-light", "nginx", "/usr/sbin/nginx")
	process := testproc.Start(t, exec.Command(nginx, "-p", dir, "-e", "stderr", "-c", filepath.Join(dir, "main.conf")))
	testkit.Eventually(t, "nginx", func() error {
		conn, err := net.Dial("tcp", address) // A request would be charged.
		if err != nil {
			return fmt.Errorf("%w: %s", err, process.Output())
		}
		return conn.Close()
	})
	return "http://" + address
}
