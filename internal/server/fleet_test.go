//go:build unix

package server

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
)

// eachFleet runs a test on each shared store, with a secret and then without. Its join starts
// one more instance.
func eachFleet(t *testing.T, test func(t *testing.T, server sharedtest.Server, sealed bool, join func() *site)) {
	t.Parallel()
	for name, secret := range map[string]string{"secret": "0123456789abcdef", "no secret": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
				test(t, server, secret != "", func() *site {
					config := configOn(t, server)
					config.Store.Secret = []byte(secret)
					return startDesk(t, config)
				})
			})
		})
	}
}

// awaitPeek waits until a peek's reply has some text. A peek does not make the instance poll.
func (s *site) awaitPeek(policy, body, part string) {
	s.t.Helper()
	eventually(s.t, part, func() bool { return strings.Contains(s.post(policy+"/peek", body).body, part) })
}

func TestWhatOperatorsSetReachesTheFleetAndNoKeyTextItsStore(t *testing.T) {
	eachFleet(t, func(t *testing.T, server sharedtest.Server, sealed bool, join func() *site) {
		a, b, admin := join(), join(), bearer(adminToken)
		b.lockOut(fromHome)
		b.lockOut(fromWork)
		a.lockOut(someoneElse)
		a.expect(a.post("login/allow", fromHome), 429)
		if sealed {
			eventually(t, "the other's refusals", func() bool {
				return strings.Contains(a.get("/v1/policies/login/refusals", admin).body, `"ip":"192.0.2.71"},"count":2,`)
			})
		} else {
			a.expect(a.get("/v1/policies/login/refusals", admin), 200, `"this_instance_only":true`)
		}

		reason := `"reason": "` + account + ` phoned"`
		a.expect(a.post("login/reset", with(byAccount, reason), admin), 200, `["source","account"]`)
		b.awaitPeek("login", fromHome, `"allowed":true`)
		b.lockOut(fromHome)
		b.expectWait(b.post("login/peek", fromHome), time.Hour) // the first length again
		b.expect(b.post("login/allow", someoneElse), 429)

		const inRange = `{"fields": {"account": "kim", "ip": "198.51.100.9"}}`
		a.override("api", byAccount, `"limit": 0, "for": "1d", `+reason)
		a.override("api", `{"fields": {"ip": "198.51.100.0/24"}}`, `"limit": 0, "for": "2d"`)
		b.awaitPeek("api", inRange, `"allowed":false`)
		b.expectWait(b.post("api/allow", byAccount), 24*time.Hour)

		a.stop()
		b.stop()
		c := join()
		shown := `"fields":{"account":null}`
		if sealed {
			shown = `"fields":{"account":"` + account + `"}`
			c.expect(c.get("/v1/policies/api/refusals", admin), 200, shown, `"this_instance_only":false`)
		}
		c.expect(c.get("/v1/policies/api/overrides", admin), 200, shown)
		c.expect(c.get("/v1/audit?policy=login", admin), 200, `"by":"admin","action":"reset"`, shown, "phoned")
		c.expect(c.post("login/allow", fromWork), 200)
		c.expectWait(c.post("api/allow", inRange), 48*time.Hour)
		expectNoKeyText(t, server.Dump())
	})
}

func TestOverridesApplyWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		config := configOn(t, server)
		s, admin := startDesk(t, config), bearer(adminToken)
		for _, policy := range []string{"api", "local"} {
			s.override(policy, byAccount, `"limit": 0, "for": "1d"`)
		}
		server.Stop()
		for _, policy := range []string{"api", "local"} {
			s.expectWait(s.expect(s.post(policy+"/allow", byAccount), 429), 24*time.Hour)
			s.expect(s.post(policy+"/allow", someoneElse), 200, `"degraded":true`)
		}
		eventually(t, "the outage", func() bool { return s.service.Status().StoreError != nil })
		s.expect(s.get("/v1/policies/api/refusals", admin), 200, account, `"this_instance_only":true`)
		s.expect(s.get("/v1/policies/api/overrides", admin), 503)
		s.expect(s.get("/metrics"), 200, `rollcap_failed_total{policy="api"} 0`)
		s.expect(s.post("api/override", with(byAccount, `"limit": null`), admin), 503)

		server.Resume()
		eventually(t, "the lift", func() bool { return s.post("api/override", with(byAccount, `"limit": null`), admin).status == 200 })
		s.expect(s.post("api/allow", byAccount), 200)
	})
}
