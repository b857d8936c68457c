package console

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// A site is a console that samples only when told to, with one policy.
type site struct {
	*Console
	t   *testing.T
	url string
	who *service.Operator
}

func openSite(t *testing.T, rules ...string) site {
	p, err := policy.ParseRules(rules)
	testkit.Must(t, err)
	store := rollcap.NewMemoryStore(rollcap.DefaultMemoryCap)
	t.Cleanup(func() { store.Close() })
	svc, err := service.New(t.Context(), service.Config{Storage: service.Storage{Store: store}, Policies: []*policy.Policy{p}, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	c, mux, who := &Console{service: svc}, http.NewServeMux(), &service.Operator{Name: "ana"}
	mux.HandleFunc("/console/", ServePage)
	mux.HandleFunc("/console/api/", func(w http.ResponseWriter, r *http.Request) {
		c.API().ServeHTTP(w, service.WithOperator(r, *who))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return site{c, t, server.URL + "/console/", who}
}

func (s site) spend(user string, times int) {
	for range times {
		testkit.Must(s.t, s.service.Policies()[0].Decide(s.t.Context(), &service.Call{Values: policy.Values{{Name: "user", Text: user}, {Name: "ip", Text: "192.0.2.7"}}, Cost: 1}))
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

// ask makes a call that must succeed.
func ask[Reply any](s site, path, body string) (reply Reply) {
	s.t.Helper()
	_, text := s.send(path, body, http.StatusOK)
	testkit.Must(s.t, json.Unmarshal(text, &reply))
	return reply
}

const (
	calls = "api/policies/default/"
	kai   = `[{"field": "user", "text": "kai"}]`
)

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
		for i, got := range ask[overview](s, "api/overview", "").Policies[0].History {
			if want := map[int]column{at: {Allowed: 2, Refused: 1}}[i]; got != want {
				t.Fatalf("column %d is %+v, want the requests only in column %d", i, got, at)
			}
		}
		s.history.sample(s.service.Policies())
	}
}

func TestBadOrdersChangeNothing(t *testing.T) {
	s := openSite(t, "user=1/1h", "1/1h", "user+ip=1/1h")
	s.spend("kai", 1)
	clearing := func(rule, rest string) string {
		return `{"reason": "r", "clearing": [{"rule": "` + rule + `", "key": ` + kai + rest + `}]}`
	}
	override := func(rest string) string {
		return `{"fields": ` + kai + `, "reason": "r", "for_ms": 1000, ` + rest + `}`
	}
	for _, c := range []struct{ action, body, cause string }{
		{"unblock", `{`, "not a query"},
		{"unblock", strings.Repeat(" ", maxBodyBytes) + clearing("user", ""), "1 MiB"},
		{"unblock", `{"reason": "r"}`, "at least one rule"},
		{"unblock", strings.Replace(clearing("user", ""), `"r"`, `" "`, 1), "give a reason"},
		// Each of these would clear more than was shown, as after a reload.
		{"unblock", clearing("gone", ""), "has changed"},
		{"unblock", clearing("all", ""), "has changed"},
		{"unblock", clearing("user+ip", ""), "has changed"},
		{"unblock", clearing("user+ip", `, "any": ["device"]`), "has changed"},
		{"override", override(`"rules": []`), "at least one rule"},
		{"override", override(`"rules": ["user"], "reason": ""`), "give a reason"},
		{"override", override(`"rules": ["user"], "limit": -1`), "out of range"},
		{"override", override(`"rules": ["user"], "for_ms": 18446744073711`), "must end"},
		{"lift", `{"reason": "r"}`, "at least one rule"},
		{"lift", `{"reason": "r", "ids": ["00"]}`, "may have ended"},
	} {
		_, reply := s.send(calls+c.action, c.body, http.StatusBadRequest)
		if !strings.Contains(string(reply), c.cause) {
			t.Errorf("%s %.100s: %s, want %q", c.action, c.body, reply, c.cause)
		}
	}
	s.send("api/policies/other/unblock", clearing("user", ""), http.StatusNotFound)

	s.who.ReadOnly = true
	s.send(calls+"unblock", clearing("user", ""), http.StatusForbidden)
	s.send(calls+"override", override(`"rules": ["user"]`), http.StatusForbidden)
	s.send(calls+"lift", `{"reason": "r", "ids": ["00"]}`, http.StatusForbidden)

	found := ask[findings](s, calls+"lookup", `{"fields": `+kai+`}`)
	if found.Rules[0].Standing.Used != 1 || found.Rules[1].Standing.Used != 1 {
		t.Errorf("want an entry in both rules: %+v", found)
	}
	events := ask[listing[event]](s, calls+"audit", `{}`).Items
	if len(events) > 0 {
		t.Errorf("the audit trail has %+v", events)
	}
}

func TestAPartOfAKeyShowsTheOverridesOfLongerKeys(t *testing.T) {
	s := openSite(t, "a:user+ip=1/1h", "b:user+ip=9/1d")
	for _, user := range []string{"kai", "kim"} {
		ask[[]override](s, calls+"override", `{"rules": ["a", "b"], "reason": "r", "for_ms": 3600000,
			"fields": [{"field": "user", "text": "`+user+`"}, {"field": "ip", "text": "192.0.2.7"}]}`)
	}
	found := ask[findings](s, calls+"lookup", `{"fields": `+kai+`}`).Overrides
	if len(found) != 1 || found[0].Key[0].Text != "kai" || len(found[0].IDs) != 2 {
		t.Errorf("want kai's override, once for both rules: %+v", found)
	}
}

func TestLongListsAreCutAndCanBeSearched(t *testing.T) {
	s := openSite(t, "user=1/1h")
	for i := range maxListed + 7 {
		order := operator.Order{Values: policy.Values{{Name: "user", Text: fmt.Sprintf("Kai-%d-", i)}}, Reason: "r"}
		_, err := s.service.Policies()[0].SetOverride(t.Context(), *s.who, order, 0, time.Hour)
		testkit.Must(t, err)
	}
	for _, list := range []string{"overrides", "audit"} {
		all, one := ask[listing[struct{}]](s, calls+list, `{}`), ask[listing[struct{}]](s, calls+list, `{"text": " kAI-0- "}`)
		if len(all.Items) != maxListed || all.Unlisted != 7 || len(one.Items) != 1 {
			t.Errorf("%s: %d listed, %d unlisted and %d found", list, len(all.Items), all.Unlisted, len(one.Items))
		}
	}
}

func TestALinkWorksOnce(t *testing.T) {
	var link Link
	redeem := func(code string) string {
		w := httptest.NewRecorder()
		link.Redeem(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(strconv.Quote(code))))
		return fmt.Sprint(w.Code, " ", strings.Contains(w.Body.String(), "the admin's"))
	}
	got := []string{redeem("")}
	code := strings.TrimPrefix(link.Offer("the admin's"), "#code=")
	got = append(got, redeem(""), redeem(code+"x"), redeem(code), redeem(code), redeem(""))
	if want := []string{"400 false", "400 false", "400 false", "200 true", "400 false", "400 false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
