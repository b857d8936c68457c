package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func optionsFor(t *testing.T, rules ...string) Options {
	t.Helper()
	p, err := policy.ParseRules(rules)
	if err != nil {
		t.Fatal(err)
	}
	return Options{Policy: p}
}

// writeLogs writes files named a, b and so on in a fresh working directory.
func writeLogs(t *testing.T, texts ...string) (paths []string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i, text := range texts {
		paths = append(paths, string(rune('a'+i)))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func decisionsOf(t *testing.T, paths []string, options Options) string {
	t.Helper()
	var text strings.Builder
	if _, err := WriteDecisions(t.Context(), &text, paths, options); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestMixedFilesTieInArgumentOrder(t *testing.T) {
	paths := writeLogs(t,
		"time,ip\n\n5,192.0.2.1\n5,::ffff:192.0.2.1\n",
		"",
		`192.0.2.1 - - [01/Jan/1970:00:00:05 +0000] "GET / HTTP/1.1" 200 1`,
		`{"ts_ms":4999.5,"ip":"192.0.2.1"}`)
	want := `{"file":"d","line":1,"allowed":true,"remaining":1,"retry_after_ms":0,"refused_by":[]}
{"file":"a","line":3,"allowed":true,"remaining":0,"retry_after_ms":0,"refused_by":[]}
{"file":"a","line":4,"allowed":false,"remaining":0,"retry_after_ms":1000,"refused_by":["ip"]}
{"file":"c","line":1,"allowed":false,"remaining":0,"retry_after_ms":1000,"refused_by":["ip"]}
`
	if got := decisionsOf(t, paths, optionsFor(t, "ip=2/1s")); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAnEntryCountsForExactlyItsWindow(t *testing.T) {
	got := decisionsOf(t, writeLogs(t, "time\n1\n1.999999\n2\n"), optionsFor(t, "1/1s"))
	want := `{"line":2,"allowed":true,"remaining":0,"retry_after_ms":0,"refused_by":[]}
{"line":3,"allowed":false,"remaining":0,"retry_after_ms":1,"refused_by":["all"]}
{"line":4,"allowed":true,"remaining":0,"retry_after_ms":0,"refused_by":[]}
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestBadLinesInALargeLog(t *testing.T) {
	const rows, badEvery = 100_000, 10_000
	text := []byte("time,user,ip\n")
	for line := 2; line < 2+rows; line++ {
		if line%badEvery == 0 {
			text = fmt.Appendf(text, "%d,ghost,nowhere\n", line)
		} else {
			text = fmt.Appendf(text, "%d,kai,192.0.2.1\n", line)
		}
	}
	paths, options := writeLogs(t, string(text)), optionsFor(t, "user=1/1s", "ip=1/1s")
	_, err := Summarize(t.Context(), paths, options, 0, nil)
	if err == nil || !strings.HasPrefix(err.Error(), `a: line 10000: field "ip"`) || !strings.Contains(err.Error(), `"nowhere"`) {
		t.Errorf("got %v, want the first bad line and its value", err)
	}

	options.SkipBad = true
	s, err := Summarize(t.Context(), paths, options, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	if s.Allowed != rows-10 || s.Skipped.Lines != 10 || len(s.Skipped.First) != shownBadLines || s.Skipped.First[4].Line != 5*badEvery {
		t.Errorf("allowed %d, skipped %+v", s.Allowed, s.Skipped)
	}
	if s.Rules[0].Keys != 1 {
		t.Errorf("%d users, want none from the bad lines", s.Rules[0].Keys)
	}
}

func TestChangedColumnsCannotBeSkipped(t *testing.T) {
	options := optionsFor(t, "user=1/1s")
	options.SkipBad = true
	_, err := Summarize(t.Context(), writeLogs(t, "time,user,game\n1,a,x\ntime,game,user\n2,x,a\n"), options, 0, nil)
	if !errors.Is(err, logfile.ErrLayout) {
		t.Errorf("got %v", err)
	}
}

type endlessLine struct{}

func (endlessLine) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestEndlessLineIsRefused(t *testing.T) {
	options := optionsFor(t, "1/1s")
	options.Stdin = io.MultiReader(strings.NewReader("time\n1\n"), endlessLine{})
	if _, err := Summarize(t.Context(), []string{Stdin}, options, 0, nil); err == nil || !strings.HasPrefix(err.Error(), "stdin: line 3: ") {
		t.Errorf("got %v", err)
	}
}

func TestSortIsStable(t *testing.T) {
	type request struct {
		micros int64
		line   uint32
	}
	const width = timeWords + 1
	size := testkit.Size(30_000, 300_000)
	for _, c := range []struct{ values, step int64 }{{2, 1}, {5000, 1e6}, {1 << 31, 7}, {7e15, 1}} {
		random := rand.New(rand.NewPCG(uint64(c.values), 0))
		var pages pageList
		var want, got []request
		times := timeRange{first: math.MaxInt64}
		for line := range uint32(size) {
			micros := random.Int64N(c.values) * c.step
			times.add(micros)
			pages.appendWords([]uint32{uint32(micros), uint32(micros >> 32), line}, width)
			want = append(want, request{micros, line})
		}
		slices.SortFunc(want, func(a, b request) int { return cmp.Or(cmp.Compare(a.micros, b.micros), cmp.Compare(a.line, b.line)) })
		for r := range sortByTime(pages, width, times).rows(width) {
			got = append(got, request{r.micros(), r[timeWords]})
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d values in steps of %d: wrong order", c.values, c.step)
		}
	}
}

// screen is a terminal that can be read while it is drawn on.
type screen struct {
	mu   sync.Mutex
	text string
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += string(p)
	return len(p), nil
}

func TestProgressShowsOnlyOnLongRuns(t *testing.T) {
	for runTime, want := range map[time.Duration]string{
		900 * time.Millisecond:  "result",
		1100 * time.Millisecond: "\r\x1b[Kreading 25%\r\x1b[Kresult",
	} {
		synctest.Test(t, func(t *testing.T) {
			var terminal screen
			p := ShowProgress(&terminal)
			p.begin("reading", 200)
			p.advance(50)
			time.Sleep(runTime)
			fmt.Fprint(p.StopBefore(&terminal), "result")
			p.Stop()
			if terminal.text != want {
				t.Errorf("after %v: got %q, want %q", runTime, terminal.text, want)
			}
		})
	}
}

func TestPercentNeverRoundsToNoneOrAll(t *testing.T) {
	for part, want := range map[int]string{0: "0.0%", 1: "<0.1%", 757: "7.6%", 9999: ">99.9%", 10_000: "100.0%"} {
		if got := percent(part, 10_000); got != want {
			t.Errorf("%d of 10,000: got %s, want %s", part, got, want)
		}
	}
}

func TestLinesBeyondCountingAreRefused(t *testing.T) {
	options := optionsFor(t, "1/1s")
	options.SkipBad = true
	for text, want := range map[string]error{"time\n1\n": nil, "time\n1\n2\n": errTooManyLines} {
		options.Stdin = strings.NewReader(text)
		logs, _ := logfile.NewSet(options.Options)
		ld := loader{requestTable: newRequestTable(options, false), options: options, logs: logs, lastLine: math.MaxUint32 - 2}
		if err := ld.readPath(t.Context(), Stdin); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", text, err, want)
		}
	}
}
