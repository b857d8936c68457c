//go:build unix

package server

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const meteredPolicies = `policies:
  chat:
    rules:
      - {name: calls, key: user, limit: 5, window: 1h, overrides: {staff: unlimited}}
      - {name: tokens, key: user, limit: 1000, window: 1h, cost: tokens, overrides: {staff: unlimited, pro: 5000}}
      - {name: trial, key: user, limit: 1, window: 1h, shadow: true, when: {trial: "yes"}}
      - {name: images, key: user, limit: 9, window: 1h, cost: images, when: {model: painter}}
  after:
    rules:
      - {name: calls, key: user, limit: 5, window: 1h}
      - {name: tokens, key: user, limit: 1000, window: 1h, cost: tokens, charge: after}
  login:
    rules:
      - {key: user, limit: 1, window: 1m, ban: [1h, 1d], optional: true}
  one:
    rules:
      - {limit: 1, window: 1h}
`

// eachMeteredSite runs a test on a server with meteredPolicies, on every store.
func eachMeteredSite(t *testing.T, test func(s *site)) {
	t.Parallel()
	run := func(t *testing.T, config Config) {
		writePolicies(t, config, meteredPolicies)
		test(start(t, config))
	}
	eachLocalStore(t, run)
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) { run(t, configOn(t, server)) })
}

func startMetered(t *testing.T) *site {
	config := newConfig(t)
	writePolicies(t, config, meteredPolicies)
	return start(t, config)
}

// spending returns a request's body, with any further members.
func spending(user string, tokens int, members ...string) string {
	return "{" + strings.Join(append(members, fmt.Sprintf(`"fields": {"user": %q, "tokens": %d}`, user, tokens)), ", ") + "}"
}

func (s *site) settle(policy, ticket, members string) httpReply {
	s.t.Helper()
	return s.post(policy+"/settle", `{"ticket": "`+ticket+`", `+members+`}`)
}

// expectBody checks the whole of a 200.
func (s *site) expectBody(r httpReply, body string) {
	s.t.Helper()
	if r.status != 200 || r.body != body {
		s.t.Errorf("got %d %s, want 200 %s", r.status, r.body, body)
	}
}

// expectCounts checks a policy's counters, which are named without their prefix and suffix.
func (s *site) expectCounts(policy string, counts map[string]int) {
	s.t.Helper()
	metrics := s.get("/metrics", bearer(adminToken)).body + "\n"
	for name, count := range counts {
		_, rest, _ := strings.Cut(metrics, fmt.Sprintf("rollcap_%s_total{policy=%q} ", name, policy))
		if got, _, _ := strings.Cut(rest, "\n"); got != fmt.Sprint(count) {
			s.t.Errorf("policy %s has %s %q, want %d", policy, name, got, count)
		}
	}
}

func TestARetryUnderOneIDIsARepeat(t *testing.T) {
	eachMeteredSite(t, func(s *site) {
		const first, again = `{"allowed":true,"remaining":4,"retry_after_ms":0,"refused_by":[]}`, `{"allowed":true,"remaining":4,"retry_after_ms":0,"refused_by":[],"repeated":true}`
		s.expectBody(s.post("chat/allow", spending("kai", 10, `"id": "a"`)), first)
		s.expectBody(s.post("chat/allow", spending("kai", 10, `"id": "a"`)), again)
		s.expect(s.post("chat/allow", spending("kai", 11, `"id": "a"`)), 200, `"remaining":3,`)
		s.expect(s.post("chat/allow", spending("kai", 11)), 200, `"remaining":2,`)

		body := spending("kim", 10, `"id": "`+strings.Repeat("é", 64)+`"`)
		ticket := s.reserve("chat", body)
		s.expect(s.post("chat/reserve", body), 200, `"remaining":4,`, `"repeated":true,"ticket":"`+ticket+`"`)
		s.expect(s.refund("chat", ticket), 200, `["calls","tokens"]`)
		if s.reserve("chat", body) == ticket {
			s.t.Error("a refunded request left its id behind")
		}
		s.expectCounts("chat", map[string]int{"allowed": 5, "repeated": 2})
	})
}

func TestTheFirstOfABatchsRepeatsIsTheOneCharged(t *testing.T) {
	eachMeteredSite(t, func(s *site) {
		var items []string
		for i := range 200 {
			for _, user := range []string{"staff", fmt.Sprint("user ", i)} { // staff has no log to wait for
				item := spending(user, 1, fmt.Sprintf(`"id": "%d"`, i))
				items = append(items, item, item)
			}
		}
		results := decode[struct {
			Results []struct {
				Allowed  bool `json:"allowed"`
				Repeated bool `json:"repeated"`
			} `json:"results"`
		}](s.t, s.expect(s.post("chat/batch", `{"requests": [`+strings.Join(items, ",")+`]}`), 200)).Results
		for i, result := range results {
			if !result.Allowed || result.Repeated != (i%2 == 1) {
				s.t.Fatalf("%s, request %d of the batch, got %+v", items[i], i+1, result)
			}
		}
		s.expectCounts("chat", map[string]int{"allowed": 400, "repeated": 400})
	})
}

func TestASettleReplacesTheEstimate(t *testing.T) {
	eachMeteredSite(t, func(s *site) {
		ticket := s.reserve("chat", spending("kai", 100))
		s.expectBody(s.settle("chat", ticket, `"fields": {"tokens": 1300}`), `{"settled":["tokens"],"repeated":false}`)
		s.expectBody(s.settle("chat", ticket, `"fields": {"tokens": 1}`), `{"settled":[],"repeated":true}`)
		s.expectBody(s.refund("chat", ticket), `{"refunded":["calls"]}`)
		s.expect(s.post("chat/allow", spending("kai", 1)), 429, `"remaining":0,`, `["tokens"]`)

		ticket = s.reserve("chat", spending("kim", 900, `"cost": 4`))
		s.expectBody(s.settle("chat", ticket, `"cost": 0`), `{"settled":["calls"],"repeated":false}`)
		s.expect(s.post("chat/peek", spending("kim", 101, `"cost": 5`)), 200, `"refused_by":["tokens"]`)

		ticket = s.reserve("chat", spending("lee", 0))
		s.expectBody(s.settle("chat", ticket, `"cost": 2, "fields": {"tokens": 999}`), `{"settled":["calls","tokens"],"repeated":false}`)
		s.expect(s.post("chat/peek", spending("lee", 2, `"cost": 4`)), 200, `"remaining":1,`, `["calls","tokens"]`)
		s.expectCounts("chat", map[string]int{"settled": 3, "repeated": 1, "allowed": 3})
	})
}

func TestAChargeIsRecordedAfterwardsAndOnce(t *testing.T) {
	eachMeteredSite(t, func(s *site) {
		const admission = `{"fields": {"user": "kai"}, "id": "a"}`
		s.expect(s.post("after/allow", admission), 200, `"remaining":4,`)
		s.expectBody(s.post("after/charge", spending("kai", 600, `"id": "a"`)), `{"allowed":true,"remaining":400,"retry_after_ms":0,"refused_by":[],"charged":["tokens"]}`)
		s.expect(s.post("after/charge", spending("kai", 600, `"id": "a"`)), 200, `"remaining":400,`, `"repeated":true,"charged":[]`)
		s.expect(s.post("after/charge", spending("kai", 0)), 200, `"charged":[]`)
		s.expect(s.post("after/charge", spending("kai", 600)), 200, `"remaining":0,`, `"charged":["tokens"]`)
		s.expect(s.post("after/allow", `{"fields": {"user": "kai"}}`), 429, `["tokens"]`)
		s.expectCounts("after", map[string]int{"allowed": 1, "charged": 2, "repeated": 1, "refused": 1})
	})
}

func TestARefusalStartsABanAndAResetLiftsIt(t *testing.T) {
	eachMeteredSite(t, func(s *site) {
		const guess = `{"fields": {"user": "kai"}, "explain": true}`
		s.expect(s.post("login/allow", guess), 200)
		if peek := s.post("login/peek", guess); strings.Contains(peek.body, "banned") {
			s.t.Errorf("a peek got %s", peek.body)
		}
		refusal := s.expect(s.post("login/allow", guess), 429, `"retry_after_ms":3600000,"refused_by":["user"],"banned":true`, `"retry_after_ms":3600000,"banned":true}]`)
		if got := refusal.header.Get("Retry-After"); got != "3600" {
			s.t.Errorf("Retry-After is %q, want the ban's length", got)
		}
		s.expect(s.post("login/peek", guess), 200, `"banned":true`)
		s.expect(s.post("login/reset", `{"fields": {"user": "kai"}}`, bearer(adminToken)), 200)
		s.expect(s.post("login/allow", guess), 200)
		s.expectCounts("login", map[string]int{"refused": 1, "banned": 1})
	})
}

func TestBadIDsAndTrueCostsChangeNothing(t *testing.T) {
	s := startMetered(t)
	ticket := s.reserve("chat", spending("kai", 100))
	mine := `{"ticket": "` + ticket + `"`
	cases := []struct{ path, body, cause string }{
		{"chat/allow", spending("kai", 1, `"id": "`+strings.Repeat("é", 65)+`"`), "130 bytes, want 1 to 128"},
		{"chat/reserve", spending("kai", 1, `"id": ""`), "0 bytes"},
		{"chat/allow", spending("kai", 1, `"id": 7`), "not a string"},
		{"chat/peek", spending("kai", 1, `"id": "a"`), "a peek records nothing"},
		{"chat/batch", `{"requests": [` + spending("kai", 1) + `,` + spending("kai", 1, `"id": "a"`, `"peek": true`) + `]}`, "request 2 of the batch"},
		{"chat/allow", spending("kai", 1, `"explain": "yes"`), "true or false"},
		{"chat/charge", spending("kai", 1), "charge"},
		{"chat/settle", mine + `}`, "no true cost"},
		{"chat/settle", mine + `, "cost": -1}`, "0 or more"},
		{"chat/settle", mine + `, "cost": 1.5}`, "whole number"},
		{"chat/settle", mine + `, "cost": null}`, "whole number"},
		{"chat/settle", mine + `, "cost": 2, "fields": {"tokens": -1}}`, "tokens"},
		{"chat/settle", mine + `, "fields": {"token": 5}}`, "tokens"},
		{"chat/settle", mine + `, "fields": {"images": 5}}`, "none of the ticket's rules"},
		{"chat/settle", `{"cost": 1}`, "ticket"},
		{"chat/settle", `{"ticket": "` + s.reserve("one", `{}`) + `", "cost": 1}`, "not one that this policy gave out"},
		{"chat/settle", `{"ticket": "` + s.reserve("chat", spending("staff", 1)) + `", "cost": 1}`, "nothing was settled"},
	}
	for _, c := range cases {
		s.expect(s.post(c.path, c.body), 400, c.cause)
	}
	s.expectCounts("chat", map[string]int{"invalid": len(cases), "settled": 0, "allowed": 2})
	s.expect(s.post("chat/peek", spending("kai", 1, `"explain": true`)), 200, `"remaining":4,`, `"remaining":900,`)
	s.expect(s.settle("chat", ticket, `"cost": 1`), 200, `"repeated":false`)
}

func TestATicketThatAnyoneCouldSealDoesNotSettle(t *testing.T) {
	t.Parallel()
	l, err := rollcap.New(rollcap.Rule{Name: "all", Limit: 1, Window: time.Hour})
	testkit.Must(t, err)
	defer l.Close()
	_, reservation, err := l.Reserve(t.Context(), "all")
	testkit.Must(t, err)
	data, err := reservation.MarshalBinary()
	testkit.Must(t, err)

	s := start(t, configOn(t, sharedtest.Redis(t)))
	ticket := base64.RawURLEncoding.EncodeToString(publicCipher(t).Seal(nil, nil, data, []byte("one")))
	s.expect(s.settle("one", ticket, `"cost": 9`), 400, "not one that this policy gave out")
	s.expect(s.post("one/allow", `{}`), 200)
}

func TestExplainListsTheRulesThatApplied(t *testing.T) {
	s := startMetered(t)
	usage := func(name, limit, remaining, wait string) string {
		return fmt.Sprintf(`{"name":%q,"limit":%s,"window_ms":3600000,"remaining":%s,"retry_after_ms":%s}`, name, limit, remaining, wait)
	}
	for _, c := range []struct{ path, fields, rules string }{
		{"chat/allow", `"user": "pro", "tokens": 40, "trial": "yes"`, usage("calls", "5", "4", "0") + "," + usage("tokens", "5000", "4960", "0")},
		{"chat/reserve", `"user": "kai", "tokens": 1001`, usage("calls", "5", "5", "0") + "," + usage("tokens", "1000", "1000", "null")},
		{"chat/peek", `"user": "staff", "tokens": 1`, usage("calls", "null", "null", "0") + "," + usage("tokens", "null", "null", "0")},
		{"chat/peek", `"user": "kai", "tokens": 0`, usage("calls", "5", "5", "0") + "," + usage("tokens", "1000", "null", "0")},
		{"after/charge", `"user": "kai", "tokens": 7`, usage("tokens", "1000", "993", "0")},
		{"login/allow", ``, ``},
	} {
		r := s.post(c.path, `{"explain": true, "fields": {`+c.fields+`}}`)
		if !strings.Contains(r.body, `"rules":[`+c.rules+`]`) {
			t.Errorf("%s with %s got %s, want the rules %s", c.path, c.fields, r.body, c.rules)
		}
	}
	for range 2 { // the second batch reuses the calls of the first
		s.expect(s.post("one/batch", `{"requests": [{"peek": true}, {"peek": true, "explain": true}]}`), 200, `"refused_by":[]},{`, `"rules":[{"name":"all"`)
		s.expect(s.post("one/batch", `{"requests": [{"peek": true, "explain": true}, {"peek": true}]}`), 200, `"refused_by":[]}]}`)
	}
}
