package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
)

const (
	sample   = "../../examples/logs/resets.csv"
	policies = "testdata/policies.yaml"
)

func call(stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(append([]string{}, args...), strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func mustReplay(t *testing.T, stdin, args string) string {
	t.Helper()
	status, stdout, stderr := call(stdin, strings.Fields("replay "+args)...)
	if status != exitOK || stderr != "" {
		t.Fatalf("%s: status %d, stderr %s", args, status, stderr)
	}
	return stdout
}

func TestJSONSummary(t *testing.T) {
	const log = "time,user,n\n1,a,2\n2,b,1\nlate,a,1\n2.5,a,2\n70,a,1\n"
	want := `{"policy":"default","requests":4,"allowed":3,"refused":1,` +
		`"span":{"first":"1970-01-01T00:00:01Z","last":"1970-01-01T00:01:10Z"},` +
		`"logs":[{"file":"stdin","requests":4}],` +
		`"skipped":{"lines":1,"first":[{"file":"stdin","line":4,` +
		`"cause":"time \"late\" is not a time; write it like 2024-03-01T09:30:00Z, or as Unix seconds"}]},` +
		`"passed_over":{"lines":0,"requests":0},` +
		`"rules":[{"name":"user","key":["user"],"cost":"n","limit":3,"window":"1m","refused":1,"keys_refused":1,"units":{"asked":6,"refused":2},"keys":2,` +
		`"most_refused":[{"key":"a","requests":3,"refused":1}],` +
		`"busiest_window":{"demand":5,"first":"1970-01-01T00:00:01Z","last":"1970-01-01T00:00:02.5Z"},` +
		`"busiest_key":{"key":"a","demand":4,"first":"1970-01-01T00:00:01Z","last":"1970-01-01T00:00:02.5Z"},` +
		`"compare":[{"limit":3,"window":"1m","refused":1,"keys_refused":1,"units":{"asked":6,"refused":2},"policy_refused":1,"current":true},` +
		`{"limit":4,"window":"1m","refused":0,"keys_refused":0,"units":{"asked":6,"refused":0},"policy_refused":0,"current":false}]}]}`
	var got bytes.Buffer
	if err := json.Compact(&got, []byte(mustReplay(t, log, "--rule user=3/1m --cost n --skip-bad --json --compare 4,3,4"))); err != nil {
		t.Fatal(err)
	}
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

func TestFlagsTakeEffect(t *testing.T) {
	for _, c := range []struct{ stdin, args, want string }{
		{"", sample + " --rule email=3/1h --kind email=text", "refused 1 request from 1 of 13 keys"},
		{"", sample + " --config " + policies + " --policy reset", "Rule ip, 3 per 1h: refused 2 requests from 2 of 7 keys"},
		{"", sample + " --config " + policies + " --policy reset --compare ip=9", "refused by any rule"},
		{"", sample + " --rule email=3/1h --top 1 --compare 9", "9  mira@mail.test\n\n"},
		{"", sample + " --rule ip:5/10s", "Rule ip, 5 per 10s for all requests together: refused 0 requests\n"},
		{"", sample + " --rule pair:email+ip=5/10s", "Rule pair, 5 per 10s for each email+ip: refused 0 requests from"},
		{"", "--rule 1/1s", "0 requests\n"},
		{"sent\n1000\n1999\n", "--rule 1/1s --time sent --time-unit ms -", "refused 1 request\n"},
		{"time,n\n1,5000000000\n", "--rule 1000000000/1s --cost n --decisions", `"retry_after_ms":null`},
		{"time\nx\n1\n", "--rule 1/1s --format csv --skip-bad", "Skipped 1 bad line\n  stdin: line 2: "},
	} {
		if got := mustReplay(t, c.stdin, c.args); !strings.Contains(got, c.want) {
			t.Errorf("%s: got\n%s\nwant %q in it", c.args, got, c.want)
		}
	}
}

func TestDecisionsKeepSkippedLinesOffStdout(t *testing.T) {
	status, stdout, stderr := call("time\nx\n1\n", "replay", "--rule=1/1s", "--decisions", "--skip-bad")
	const want = `{"line":3,"allowed":true,"remaining":0,"retry_after_ms":0,"refused_by":[]}` + "\n"
	if status != exitOK || stdout != want || !strings.HasPrefix(stderr, "Skipped 1 bad line") {
		t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
}

func TestWhatIsPassedOverIsCounted(t *testing.T) {
	const log, args = "1 kai\nstarting\n2 mira\n3 mira\n", `--rule user=1/1s --pattern ^(?P<time>\d+).(?P<user>\w+) --where user=kai`
	const note = "Passed over 1 line with no request, and 2 requests that --where leaves out."
	report := filepath.Join(t.TempDir(), "report.html")
	text := mustReplay(t, log, args+" --html "+report)
	page, _ := os.ReadFile(report)
	_, _, beside := call(log, strings.Fields("replay --decisions "+args)...)
	for place, got := range map[string]string{"the summary": text, "the report": string(page), "standard error": beside} {
		if !strings.Contains(got, note) {
			t.Errorf("%s lacks %q", place, note)
		}
	}
	got := strings.Join(strings.Fields(mustReplay(t, log, args+" --json")), "")
	if !strings.Contains(got, `"passed_over":{"lines":1,"requests":2}`) {
		t.Errorf("got %s", got)
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"", exitUsage, "no command"},
		{"replai", exitUsage, "unknown command"},
		{"replay", exitUsage, "no rules"},
		{"replay --rules 1/1s", exitUsage, "unknown flag"},
		{"replay --rule 1/fortnight", exitUsage, "fortnight"},
		{"replay --rule 1/1s --config " + policies, exitUsage, "use one of them"},
		{"replay --rule 1/1s --policy reset", exitUsage, "add --config"},
		{"replay --config " + policies, exitUsage, "2 policies"},
		{"replay --rule 1/1s --decisions --json", exitUsage, "--json"},
		{"replay --rule 1/1s --decisions --compare 2", exitUsage, "--compare"},
		{"replay --rule 1/1s --compare 2,many", exitUsage, `"many"`},
		{"replay --rule 1/1s --compare ip=2", exitUsage, `no rule is named "ip"`},
		{"replay --rule 1/1s --rule ip=1/1s --compare 2", exitUsage, "say which"},
		{"replay --rule 1/1s --kind ip=text", exitUsage, "--kind"},
		{"replay --rule 1/1s --time-unit days", exitUsage, "--time-unit"},
		{"replay --rule 1/1s --format xml", exitUsage, "--format"},
		{"replay --rule 1/1s --top -1", exitUsage, "--top"},
		{"replay --rule 1/1s - -", exitUsage, "only once"},
		{"replay --config " + sample, exitFailure, "resets.csv:1: "},
		{"replay --rule 1/1s " + sample + " missing.csv", exitFailure, "missing.csv: "},
		{"replay --rule 1/1s --skip-bad --format jsonl " + sample, exitFailure, "no request is left after skipping 21 bad lines; the first is " + sample + ": line 1: "},
		{"replay --rule 1/1s testdata", exitFailure, "testdata: "},
		{"replay --rule 1/1s --format jsonl " + sample, exitFailure, "resets.csv: line 1: "},
		{"replay --rule 1/1s --decisions " + sample + " -", exitFailure, `stdin: line 3: time "x"`},
	} {
		status, stdout, stderr := call("time\n1\nx\n", strings.Fields(c.args)...)
		if status != c.status || stdout != "" || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want %d and %q", c.args, status, stdout, stderr, c.status, c.want)
		}
	}
}

func TestLogTextCannotSteerATerminal(t *testing.T) {
	const controls = "\u009b\u202e"
	const hostile = "\x1b[2J\x9b\x7f" + controls
	path := filepath.Join(t.TempDir(), "log"+controls)
	if err := os.WriteFile(path, fmt.Appendf(nil, "time,user,%[1]s\n1,%[1]s,\n%[1]s,a,\n", hostile), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, flags := range []string{"", "--skip-bad", "--skip-bad --json", "--skip-bad --decisions -", "--cost n"} {
		_, stdout, stderr := call("", append(strings.Fields("replay --rule user=0/1s "+flags), path)...)
		shown := stdout + stderr
		if strings.ContainsAny(shown, "\x1b\x7f"+controls) || strings.Contains(shown, "\x9b") || !strings.Contains(shown, `\u202e`) {
			t.Errorf("%s: shows %q", flags, shown)
		}
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestFailedWrites(t *testing.T) {
	log := "time\n" + strings.Repeat("1\n", 100_000)
	for _, output := range []string{"--top=1", "--json", "--decisions"} {
		for cause, want := range map[error]int{syscall.EPIPE: exitOK, syscall.ENOSPC: exitFailure} {
			var stderr strings.Builder
			status := run([]string{"replay", "--rule=1/1s", output}, strings.NewReader(log), failingWriter{cause}, &stderr)
			if status != want || strings.Contains(stderr.String(), cause.Error()) != (want == exitFailure) {
				t.Errorf("%s, %v: status %d, stderr %q", output, cause, status, &stderr)
			}
		}
	}
}

// endlessRows is the rows of a log that has only a time.
type endlessRows struct{ read int }

func (r *endlessRows) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = "1\n"[(r.read+i)%2]
	}
	r.read += len(p)
	return len(p), nil
}

func TestReplayStopsAtTheMemoryLimit(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "off") // too late for Go, but the command then keeps the limit below
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(int64(stats.HeapAlloc)*3/2 + 24<<20))
	mustReplay(t, "time\n"+strings.Repeat("1\n", 100_000), "--rule 1/1s")

	var stdout, stderr strings.Builder
	log := io.MultiReader(strings.NewReader("time\n"), io.LimitReader(&endlessRows{}, 100<<20))
	status := run([]string{"replay", "--rule=1/1s"}, log, &stdout, &stderr)
	if status != exitFailure || stdout.Len() > 0 || !strings.Contains(stderr.String(), "more memory than its limit") {
		t.Errorf("status %d, stdout %q, stderr %q", status, &stdout, &stderr)
	}
}

func TestADemandWithACappedCostIsShownAsALowerBound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policies.yaml")
	if err := os.WriteFile(path, []byte("policies: {p: {rules: [{key: user, limit: 9, window: 1h, cost: n}]}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := "--config " + path
	for _, c := range []struct{ cost, args, want string }{
		{"5000000000", "--rule user=9/1h --cost n", "busiest key     at least 4,294,967,295 n "},
		{"2000000000", "--rule user=9/1h --cost n", "busiest key     2,000,000,000 n "},
		{"2000000000", config, "busiest window  at least 1,000,000,001 n,"},
		{"2000000000", config + " --json", `"at_least": true`},
	} {
		if got := mustReplay(t, "time,user,n\n1,a,"+c.cost+"\n", c.args); !strings.Contains(got, c.want) {
			t.Errorf("%s: got\n%s\nwant %q in it", c.args, got, c.want)
		}
	}
}
