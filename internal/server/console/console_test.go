package console

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/operator"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// A site is a console that samples only when told to, with one policy.
type site struct {
	*Console
	t   *testing.T
	url string
}

func openSite(t *testing.T, rules ...string) site {
	p, err := policy.ParseRules(rules)
	testkit.Must(t, err)
	store := rollcap.NewMemoryStore(rollcap.DefaultMemoryCap)
	t.Cleanup(func() { store.Close() })
	svc, err := service.New(t.Context(), service.Config{Storage: service.Storage{Store: store}, Policies: []*policy.Policy{p}, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	c, mux := &Console{service: svc}, http.NewServeMux()
	mux.HandleFunc("/console/", ServePage)
	mux.HandleFunc("/console/api/", func(w http.ResponseWriter, r *http.Request) {
		c.API().ServeHTTP(w, service.WithOperator(r, service.Operator{Name: "ana"}))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return site{c, t, server.URL + "/console/"}
}

func (s site) spend(user string, times int) {
	for range times {
		testkit.Must(s.t, s.service.Policies()[0].Decide(s.t.Context(), &service.Call{Values: policy.Values{{Name: "user", Text: user}}, Cost: 1}))
	}
}

// send makes a POST if it has a body.
func (s site) send(path, body string, status int) (http.Header, []byte) {
	s.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	testkit.Must(s.t, err)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(s.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	testkit.Must(s.t, err)
	if response.StatusCode != status {
		s.t.Errorf("%s %.80s: %d %s, want %d", path, body, response.StatusCode, reply, status)
	}
	return response.Header, reply
}

func (s site) selected() *details {
	var o overview
	_, reply := s.send("api/overview", "", http.StatusOK)
	testkit.Must(s.t, json.Unmarshal(reply, &o))
	return o.Selected
}

func TestThePageCannotBeFramedNorItsDataCached(t *testing.T) {
	s := openSite(t, "user=1/1h")
	header, _ := s.send("", "", http.StatusOK)
	if csp := header.Get("Content-Security-Policy"); !strings.Contains(csp, "frame-ancestors 'none'") || strings.Contains(csp, "unsafe") {
		t.Errorf("the content policy is %q", csp)
	}
	header, _ = s.send("api/overview", "", http.StatusOK)
	if header.Get("Cache-Control") != "no-store" {
		t.Errorf("Cache-Control is %q", header.Get("Cache-Control"))
	}
	s.send("page.go", "", http.StatusNotFound)
}

func TestRequestsMoveThroughTheHistoryAndOut(t *testing.T) {
	s := openSite(t, "user=2/1h")
	s.spend("kai", 3)
	for at := columns - 1; at >= -1; at-- {
		for i, got := range s.selected().History {
			if want := map[int]column{at: {Allowed: 2, Refused: 1}}[i]; got != want {
				t.Fatalf("column %d is %+v, want the requests only in column %d", i, got, at)
			}
		}
		s.history.sample(s.service.Policies())
	}
}

func TestTheListOfRefusalsIsBounded(t *testing.T) {
	s := openSite(t, "user=0/1h")
	for i := range operator.MaxListed + 7 {
		s.spend(strings.Repeat("k", i+1), 1)
	}
	if p := s.selected(); len(p.Refusals) != operator.MaxListed || p.Unlisted != 7 || p.Waiting != operator.MaxListed {
		t.Errorf("%d listed, %d unlisted and %d waiting", len(p.Refusals), p.Unlisted, p.Waiting)
	}
}

func TestBadQueriesClearNothing(t *testing.T) {
	s := openSite(t, "user=1/1h", "1/1h")
	s.spend("kai", 1)
	const kai = `"fields": [{"field": "user", "text": "kai"}]`
	for body, status := range map[string]int{
		`{`:                                400,
		`{"policy": "default"}`:            400,
		`{"policy": "other", ` + kai + `}`: 404,
		`{"policy": "default", "rules": ["all"], ` + kai + `}`:                   400,
		`{"policy": "default", "rules": ["user", "gone"], ` + kai + `}`:          400,
		`{"policy": "default", ` + strings.Repeat(" ", maxBodyBytes) + kai + `}`: 400,
	} {
		s.send("api/unblock", body, status)
	}
	_, reply := s.send("api/lookup", `{"policy": "default", `+kai+`}`, http.StatusOK)
	if strings.Count(string(reply), `"used":1,`) != 2 {
		t.Errorf("want an entry in both rules: %s", reply)
	}
}

func TestSpellingShowsWhatIsHidden(t *testing.T) {
	for value, want := range map[string]string{
		`CORP\kai`: `CORP\kai`, "zoë": "zoë", `"kai"@mail.test`: `"kai"@mail.test`, "`kai`": "`kai`",
		"kai\u3164": `"kai\u3164"`, "kai\ufe0f": `"kai\ufe0f"`, "k\u200bai": `"k\u200bai"`, "  kai  ": `"  kai  "`, "zoë\xff": `"zoë\xff"`,
	} {
		if got := spell(value); got != want {
			t.Errorf("%q is spelt %s, want %s", value, got, want)
		}
	}
}

func FuzzSpellingIsVisibleAndExact(f *testing.F) {
	for _, value := range []string{"", "kai", `"`, `""`, `"\xff"`, "\xff", "\ufffd", "\u00a0a", "a\nb", "\u202e", "'a'"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		text := spell(value)
		if unspell(text) != value || !utf8.ValidString(text) || strings.ContainsFunc(text, unprintable) {
			t.Errorf("%q is spelt %q", value, text)
		}
	})
}
