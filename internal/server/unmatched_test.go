//go:build unix

package server

import "testing"

func TestRequestsToWhichNoRuleAppliedAreCountedOnEveryProtocol(t *testing.T) {
	config := newConfig(t)
	config.Token, config.GRPCListen = clientToken, "127.0.0.1:0"
	config.GRPCNoToken = true
	writePolicies(t, config, `policies:
  game: {rules: [{key: user, limit: 9, window: 1h, when: {user: [kai, staff]}, overrides: {staff: unlimited}}]}
  edge: {fields: {method: method}, rules: [{limit: 9, window: 1h, when: {method: POST}}]}`)
	s := start(t, config)
	for _, user := range []string{"kai", "staff", "kim"} {
		body := `{"fields": {"user": "` + user + `"}}`
		for _, call := range []string{"allow", "reserve", "peek"} {
			s.expect(s.post("game/"+call, body, bearer(clientToken)), 200)
		}
		s.expect(s.post("game/batch", `{"requests": [`+body+`]}`, bearer(clientToken)), 200)
	}
	if !s.askAsEnvoy("") {
		t.Error("Envoy's request was refused")
	}
	for _, method := range []string{"GET", "POST"} {
		s.expect(s.get("/v1/policies/edge/auth", "X-Rollcap-Token: "+clientToken, "X-Forwarded-Method: "+method), 204)
	}
	s.expectCounts("game", map[string]int{"unmatched": 4})
	s.expectCounts("edge", map[string]int{"unmatched": 1})
}
