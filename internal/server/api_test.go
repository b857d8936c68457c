package server

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/rollcap/rollcap/internal/server/jsonapi"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestTheFourthRequestIsRefusedWithItsWait(t *testing.T) {
	eachLocalStore(t, func(t *testing.T, config Config) {
		s := start(t, config)
		s.expect(s.post("reset/peek", kai), 200, `{"allowed":true,"remaining":3,"retry_after_ms":0,"refused_by":[]}`)
		for remaining, email := range []string{2: "kai@mail.test", 1: "KAI@mail.test", 0: `\u006bai@mail.test`} {
			body := fmt.Sprintf(`{"fields": {"EMAIL": "%s", "ip": "192.0.2.1", "unused": 1}}`, email)
			s.expect(s.post("reset/allow", body), 200, fmt.Sprintf(`"remaining":%d,`, 2-remaining))
		}
		refusal := s.expect(s.post("reset/allow", kai), 429, `"allowed":false,"remaining":0,`, `"refused_by":["email"]`)
		wait := *decode[jsonapi.Decision](t, refusal).RetryAfterMS
		if wait <= 0 || wait > 3_600_000 || refusal.header.Get("Retry-After") != strconv.FormatInt((wait+999)/1000, 10) {
			t.Errorf("a wait of %d ms, with Retry-After %q", wait, refusal.header.Get("Retry-After"))
		}
		s.expect(s.post("reset/peek", kai), 200, `"allowed":false`)

		// The refusal cost the address nothing.
		other := `{"fields": {"email": "kim@mail.test", "ip": "192.0.2.1"}, "cost": %s}`
		s.expect(s.post("reset/allow", fmt.Sprintf(other, "2.0")), 200, `"remaining":0`)
		if never := s.expect(s.post("reset/allow", fmt.Sprintf(other, "1e30")), 429, `"retry_after_ms":null`); never.header["Retry-After"] != nil {
			t.Errorf("Retry-After is %q for a request that never fits", never.header["Retry-After"])
		}
	})
}

func TestEveryInterfaceSpendsFromOneLog(t *testing.T) {
	config := newConfig(t)
	config.Token, config.GRPCListen = clientToken, "127.0.0.1:0"
	write(t, config.PolicyFiles[0], "policies: {edge: {rules: [{key: ip, limit: 3, window: 1h}]}}")
	s := start(t, config)
	conn, err := grpc.NewClient(s.grpcListener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	testkit.Must(t, err)
	defer conn.Close()
	envoy := func(token string) rls.RateLimitResponse_Code {
		descriptor := &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: "ip", Value: "::ffff:192.0.2.1"}}}
		response, err := rls.NewRateLimitServiceClient(conn).ShouldRateLimit(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token),
			&rls.RateLimitRequest{Domain: "edge", Descriptors: []*common.RateLimitDescriptor{descriptor}})
		testkit.Must(t, err)
		return response.OverallCode
	}
	proxy := func(token string) httpReply {
		return s.get("/v1/policies/edge/auth", "X-Rollcap-Token: "+token, "X-Forwarded-For: 192.0.2.1", "Host: site.test", "Origin: https://site.test")
	}
	s.expect(proxy(""), 500)
	s.expect(proxy(clientToken), 204)
	if without, with := envoy("wrong"), envoy(clientToken); without != rls.RateLimitResponse_OVER_LIMIT || with != rls.RateLimitResponse_OK {
		t.Errorf("Envoy got %v without the token and %v with it", without, with)
	}
	s.expect(s.post("edge/allow", kai, bearer(clientToken)), 200, `"remaining":0`)
	s.expect(proxy(clientToken), 429)
	s.expect(s.get("/metrics", bearer(clientToken)), 200, "rollcap_unauthenticated_total 2")
}

func TestOverridesShadowsAndOptionalRules(t *testing.T) {
	s := start(t, newConfig(t))
	s.expect(s.post("game/allow", `{"fields": {"user": "banned"}}`), 429, `"retry_after_ms":null,"refused_by":["user"]`)
	s.expect(s.post("game/allow", `{"fields": {"user": "staff", "game": null}}`), 200, `"remaining":null`)
	s.expect(s.post("game/allow", `{"fields": {"user": 7}}`), 200, `"remaining":1`)
	s.expect(s.post("game/allow", "\ufeff"+`{"fields": {"user": "7"}}`+"\r\n"), 200, `"remaining":0`, `"would_refuse":["trial"]`)
	s.expect(s.post("one/allow", `{}`, "Content-Type: application/x-www-form-urlencoded"), 200)
}

func TestBadRequestsSpendNothingAndAreNotQuoted(t *testing.T) {
	s := start(t, newConfig(t))
	for body, cause := range map[string]string{
		``:                        "empty",
		`{`:                       "cut off",
		`{"fields": {"a": "priv`:  "cut off",
		`user=private`:            "not valid JSON",
		`{"fields": {"a": "b",}}`: "not valid JSON",
		"{\"fields\": {\"user\": \"private\xff\"}}":                               "UTF-8",
		`{"fields": {"user": "private\ud800"}}`:                                   "not valid JSON",
		`["private"]`:                                                             "not a JSON object",
		`{"fields": {"user": "private"}} {}`:                                      "goes on",
		`{"user": "private"}`:                                                     "unknown or repeated member",
		`{"fields": {"user": "private"}, "peek": true}`:                           "unknown or repeated member",
		`{"fields": {"user": "private"}, "cost": 1, "cost":1}`:                    "unknown or repeated member",
		`{"fields": {"user": "private", "User": "other"}}`:                        "one name",
		`{"fields": {"user": ["private"]}}`:                                       "object or an array",
		`{"fields": "private"}`:                                                   "not an object",
		`{"fields": {"user": "private"}, "cost": 0}`:                              "whole number",
		`{"fields": {"user": "private"}, "cost": 1.5}`:                            "whole number",
		`{"fields": {"user": "private"}, "cost": "1"}`:                            "whole number",
		`{"fields": {"user": "private"}, "cost": null}`:                           "whole number",
		`{"fields": {"game": "private"}}`:                                         `field \"user\"`,
		`{"fields": {"user": "` + strings.Repeat("private", 600) + `"}}`:          "too long",
		`{"fields": {` + strings.Repeat(`"a": null,`, 64) + `"user": "private"}}`: "over 64 fields",
	} {
		if r := s.expect(s.post("game/allow", body), 400, cause); strings.Contains(r.body, "priv") || strings.Contains(r.body, "allowed") {
			t.Errorf("the reply to %.60s is %s", body, r.body)
		}
	}
	s.expect(s.post("reset/allow", `{"fields": {"email": "private", "ip": "192.0.2.1"}}`), 400, `field \"email\"`)
	s.expect(s.post("game/allow", `{"fields": {"user": "private"}}`+strings.Repeat(" ", jsonapi.MaxBodyBytes)), 413)
	s.expect(s.post("game/spend", `{}`), 404, "no such path")
	for _, path := range []string{"//v1/policies/game/allow", "/v1/policies//allow", "/v1/policies/./allow", "/v1/policies/game/allow//"} {
		s.expect(s.send(http.MethodPost, path, `{}`), 404)
	}
	s.expect(s.post("private@mail.test/allow", `{}`), 404, "no policy")
	s.expect(s.get("/v1/policies/game/allow"), 405, "POST")
	s.expect(s.post("game/peek", `{"fields": {"user": "private"}}`), 200, `"remaining":2`)
	if strings.Contains(s.log.String(), "priv") {
		t.Errorf("a key reached the log:\n%s", &s.log)
	}
}

func TestABatchIsJudgedInOrderAndEachRequestFailsAlone(t *testing.T) {
	eachLocalStore(t, func(t *testing.T, config Config) {
		s := start(t, config)
		var requests, want []string
		for game := range 100 {
			for _, step := range []struct{ user, more, outcome string }{
				{"a", "", "true 1 []"}, {"a", `,"peek":true`, "true 1 []"}, {"a", "", "true 0 []"}, {"a", "", "false 0 [user]"},
				{"", "", "400"}, {"b", `,"cost":2`, "false 1 [game]"}, {"b", "", "true 0 []"}, {"c", "", "false 0 [game]"},
			} {
				if step.user != "" {
					step.user += strconv.Itoa(game)
				}
				requests = append(requests, fmt.Sprintf(`{"fields":{"user":"%s","game":%d}%s}`, step.user, game, step.more))
				want = append(want, step.outcome)
			}
		}
		type result struct {
			jsonapi.Decision
			Error struct {
				Status int `json:"status"`
			} `json:"error"`
		}
		r := s.expect(s.post("game/batch", `{"requests":[`+strings.Join(requests, ",")+`]}`), 200)
		results := decode[map[string][]result](t, r)["results"]
		if len(results) != len(want) {
			t.Fatalf("%d results, want %d", len(results), len(want))
		}
		for i, r := range results {
			got := strconv.Itoa(r.Error.Status)
			if r.Remaining != nil {
				got = fmt.Sprint(r.Allowed, *r.Remaining, r.RefusedBy)
			}
			if got != want[i] {
				t.Fatalf("result %d is %s, want %s", i, got, want[i])
			}
		}
		s.expect(s.get("/metrics"), 200,
			`rollcap_allowed_total{policy="game"} 300`+"\n", `rollcap_refused_total{policy="game"} 300`+"\n",
			`rollcap_invalid_total{policy="game"} 100`+"\n", `rollcap_decision_seconds_count{policy="game"} 700`+"\n")

		s.expect(s.post("one/batch", `{"requests":[{}, {"cost": -1}]}`), 400, "request 2 of the batch")
		s.expect(s.post("one/batch", `{"requests":[`+strings.Repeat("{},", jsonapi.MaxBatch)+`{}]}`), 400, "over 1000")
		s.expect(s.post("one/batch", `{"requests":[]}`), 400)
		s.expect(s.post("one/allow", `{}`), 200)
	})
}

type ticket struct {
	Text string `json:"ticket"`
}

func (t ticket) body() string { return `{"ticket": "` + t.Text + `"}` }

func TestATicketWorksOnceAndOnlyAsGiven(t *testing.T) {
	eachLocalStore(t, func(t *testing.T, config Config) {
		s := start(t, config)
		first := decode[ticket](t, s.expect(s.post("one/reserve", `{}`), 200))
		if r := s.expect(s.post("one/reserve", `{}`), 429); strings.Contains(r.body, "ticket") {
			t.Errorf("a refusal has a ticket: %s", r.body)
		}
		altered := ticket{first.Text[:20] + map[bool]string{true: "B", false: "A"}[first.Text[20] == 'A'] + first.Text[21:]}
		for _, bad := range []string{altered.body(), ticket{first.Text[:10]}.body(), `{"ticket": "!"}`, `{}`} {
			s.expect(s.post("one/refund", bad), 400, "ticket")
		}
		s.expect(s.post("game/refund", first.body()), 400, "ticket")
		s.expect(s.post("one/allow", `{}`), 429)
		for _, status := range []int{200, 429} {
			s.expect(s.post("one/refund", first.body()), 200)
			s.expect(s.post("one/reserve", `{}`), status)
		}
	})
}

func TestATicketOutlivesARestartOnDisk(t *testing.T) {
	config := newConfig(t)
	config.Store.URL = disk
	s := start(t, config)
	given := decode[ticket](t, s.expect(s.post("one/reserve", `{}`), 200))
	s.stop()
	s = start(t, config)
	s.expect(s.post("one/allow", `{}`), 429)
	s.expect(s.post("one/refund", given.body()), 200)
	s.expect(s.post("one/allow", `{}`), 200)
}

func TestResetLeavesOtherKeysAndKeylessRulesAlone(t *testing.T) {
	s, admin := start(t, newConfig(t)), bearer(adminToken)
	play := `{"fields": {"user": "private", "game": "chess"}}`
	s.expect(s.post("game/allow", play), 200)
	s.expect(s.post("game/allow", play), 200)
	s.expect(s.post("game/allow", play), 429)
	s.expect(s.post("game/reset", play, admin), 400, "has all of those fields")
	s.expect(s.post("game/reset", `{"fields": {"user": "private"}}`, admin), 200, `{"reset":["user","trial"]}`)
	s.expect(s.post("game/allow", play), 200, `"remaining":0`)
	s.expect(s.post("game/allow", play), 429, `["game"]`)
	s.expect(s.post("game/reset", `{"fields": {"user": "private", "game": "chess"}, "rules": ["game"]}`, admin), 200, `["game"]`)
	s.expect(s.post("game/allow", play), 200, `"remaining":0`)

	s.expect(s.post("one/allow", `{}`), 200)
	s.expect(s.post("one/reset", `{}`, admin), 400, "no fields")
	s.expect(s.post("one/reset", `{"rules": ["private"]}`, admin), 400, `all`)
	s.expect(s.post("one/reset", `{"rules": ["all"]}`, admin), 200)
	s.expect(s.post("one/allow", `{}`), 200)
	if log := s.log.String(); strings.Count(log, "key reset") != 3 || strings.Contains(log, "private") {
		t.Errorf("want three resets and no key in the log:\n%s", log)
	}
}

func TestMetricsCountByPolicyAndRule(t *testing.T) {
	s := start(t, newConfig(t))
	for range 3 {
		s.post("game/allow", `{"fields": {"user": "private"}}`)
		s.post("game/peek", `{"fields": {"user": "private"}}`)
	}
	s.post("game/allow", `{}`)
	s.post("private/allow", `{}`)
	r := s.expect(s.get("/metrics"), 200,
		`rollcap_allowed_total{policy="game"} 2`, `rollcap_refused_total{policy="game"} 1`, `rollcap_would_refuse_total{policy="game"} 1`,
		`rollcap_rule_refused_total{policy="game",rule="user"} 1`, `rollcap_rule_would_refuse_total{policy="game",rule="trial"} 2`,
		`rollcap_invalid_total{policy="game"} 1`, `rollcap_unknown_policy_total 1`, `rollcap_store_up 1`, `rollcap_decision_seconds_count{policy="game"} 6`)
	if strings.Contains(r.body, "private") {
		t.Error("a request's text reached the metrics")
	}
}

func TestAFullStoreRefusesNewKeysAndFreesNone(t *testing.T) {
	eachLocalStore(t, func(t *testing.T, config Config) {
		config.Memory.StoreCap = 64 << 10
		write(t, config.PolicyFiles[0], "policies: {p: {on_store_failure: allow, rules: [{key: user, limit: 1, window: 1h}]}}")
		s := start(t, config)
		s.expect(s.post("p/allow", `{"fields": {"user": "blocked"}}`), 200)
		var last httpReply
		for batch := range 8 {
			requests := make([]string, 500)
			for i := range requests {
				requests[i] = fmt.Sprintf(`{"fields":{"user":"%d-%d"}}`, batch, i)
			}
			last = s.post("p/batch", `{"requests":[`+strings.Join(requests, ",")+`]}`)
		}
		s.expect(last, 200, `"status":503,"detail":"the store is full"`)
		s.expect(s.post("p/allow", `{"fields": {"user": "blocked"}}`), 429)
	})
}
