//go:build unix

package server

import (
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/pgtest"
)

func TestProxiesAreLimitedLocallyInAnOutage(t *testing.T) {
	database := pgtest.Start(t)
	config := newConfig(t)
	config.Store.URL, config.Token, config.GRPCListen = database.URL, clientToken, "127.0.0.1:0"
	write(t, config.PolicyFiles[0], `policies:
  site: {on_store_failure: local, rules: [{limit: 2, window: 1h, ban: 1d, public: true}]}
  lenient: {on_store_failure: allow, rules: [{limit: 2, window: 1h, public: true}]}
  game: {on_store_failure: local, rules: [{key: user, limit: 2, window: 1h}]}`)
	s := start(t, config)
	const proxyToken = "X-Rollcap-Token: " + clientToken
	s.expect(s.get("/v1/policies/site/auth", proxyToken), 204)
	database.Stop()

	for _, want := range []string{`"all";a=1;`, `"all";a=0;`} {
		got := s.expect(s.get("/v1/policies/site/auth", proxyToken), 204).header.Get("RateLimit")
		if !strings.HasPrefix(got, want) {
			t.Errorf("RateLimit is %q, want %s...", got, want)
		}
	}
	s.expect(s.get("/v1/policies/site/auth", proxyToken), 429, `"banned":true`)
	if r := s.expect(s.get("/v1/policies/lenient/auth", proxyToken), 204); r.header["Ratelimit"] != nil || r.header["Ratelimit-Policy"] != nil {
		t.Errorf("an unjudged admission has %v", r.header)
	}
	for i, want := range []bool{true, true, false} {
		if got := s.askAsEnvoy(clientToken); got != want {
			t.Errorf("Envoy's request %d: admitted is %t", i, got)
		}
	}
}
