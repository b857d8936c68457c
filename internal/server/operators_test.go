package server

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	deskPolicies = `policies:
  login:
    rules:
      - {name: source, key: [account, ip], limit: 1, window: 15m, ban: [1h, 1d]}
      - {key: account, limit: 50, window: 1d}
  api:
    on_store_failure: allow
    rules:
      - {key: account, limit: 2, window: 1h}
      - {key: ip, limit: 1, window: 3h, optional: true}
  local:
    on_store_failure: local
    rules: [{key: account, limit: 2, window: 1h}]
`
	// The account's name is long enough that no dump has it by chance.
	account     = "kai-lindqvist"
	byAccount   = `{"fields": {"account": "` + account + `"}}`
	fromHome    = `{"fields": {"account": "` + account + `", "ip": "192.0.2.71"}}`
	fromWork    = `{"fields": {"account": "` + account + `", "ip": "192.0.2.72"}}`
	someoneElse = `{"fields": {"account": "kim", "ip": "192.0.2.71"}}`
)

func startDesk(t *testing.T, config Config) *site {
	t.Helper()
	write(t, config.PolicyFiles[0], deskPolicies)
	return start(t, config)
}

// with adds members to a JSON object.
func with(object, members string) string {
	return strings.TrimSuffix(object, "}") + ", " + members + "}"
}

func (s *site) override(policy, fields, terms string) {
	s.t.Helper()
	s.expect(s.post(policy+"/override", with(fields, terms), bearer(adminToken)), 200)
}

// lockOut has the login policy ban a key.
func (s *site) lockOut(fields string) {
	s.t.Helper()
	s.expect(s.post("login/allow", fields), 200)
	s.expect(s.post("login/allow", fields), 429, `"banned":true`)
}

// expectWait checks that a request is refused for a length of time, less what the test has taken.
func (s *site) expectWait(r httpReply, want time.Duration) {
	s.t.Helper()
	wait := decode[struct {
		MS *int64 `json:"retry_after_ms"`
	}](s.t, r).MS
	if wait == nil || *wait > want.Milliseconds()+1000 || *wait < (want-5*time.Minute).Milliseconds() {
		s.t.Errorf("got %d %s, want a wait of %v", r.status, r.body, want)
	}
}

func TestATimedBlocksWaitIsTrue(t *testing.T) {
	eachLocalStore(t, func(t *testing.T, config Config) {
		s := startDesk(t, config)
		const ip, network = `{"fields": {"ip": "192.0.2.71"}}`, `{"fields": {"ip": "192.0.2.0/24"}}`
		wait := func(body string, want time.Duration) {
			t.Helper()
			s.expectWait(s.expect(s.post("api/allow", body), 429), want)
			s.expectWait(s.post("api/peek", body), want)
			batch := s.post("api/batch", `{"requests": [`+body+`]}`)
			batch.body = strings.TrimSuffix(strings.TrimPrefix(batch.body, `{"results":[`), "]}")
			s.expectWait(batch, want)
		}
		s.expect(s.post("api/allow", fromHome), 200)
		s.expect(s.post("api/allow", byAccount), 200)

		s.override("api", byAccount, `"limit": 0, "for": "24h"`)
		wait(byAccount, 24*time.Hour)
		s.expect(s.post("api/allow", with(byAccount, `"cost": 3`)), 429, `"retry_after_ms":null`)
		s.override("api", byAccount, `"limit": 0, "for": "20m"`)
		wait(byAccount, time.Hour) // the window is still full when the block ends

		// A raised limit ends before the other rule has room, and then this request can never fit.
		s.override("api", byAccount, `"limit": "unlimited", "for": "2h"`)
		s.expect(s.post("api/allow", with(byAccount, `"cost": 3`)), 200)
		s.override("api", ip, `"limit": 3, "for": "5h"`)
		s.expect(s.post("api/allow", with(fromHome, `"cost": 3`)), 429, `"retry_after_ms":null`)
		s.override("api", byAccount, `"limit": "unlimited", "for": "4h"`)
		wait(with(fromHome, `"cost": 3`), 3*time.Hour)

		// A wider block takes over when the narrower ends.
		s.override("api", ip, `"limit": 0, "for": "4h"`)
		s.override("api", network, `"limit": 0, "for": "9h"`)
		wait(fromHome, 9*time.Hour)
	})
}

func TestABlockStartsNoBanAndEndsByItself(t *testing.T) {
	s := startDesk(t, newConfig(t))
	for _, blocked := range []string{fromHome, byAccount} {
		s.override("login", blocked, `"limit": 0, "for": "1h"`)
		for range 2 {
			s.expectWait(s.expect(s.post("login/allow", fromHome), 429), time.Hour)
		}
		s.override("login", blocked, `"limit": 0, "for": "20ms"`)
		eventually(t, "the block's end", func() bool { return strings.Contains(s.post("login/peek", fromHome).body, `"allowed":true`) })
		s.expect(s.get("/v1/policies/login/overrides", bearer(adminToken)), 200, `{"overrides":[]}`)
	}
	// Nor does another rule that is full start one meanwhile.
	s.expect(s.post("login/allow", fromHome), 200)
	s.override("login", byAccount, `"limit": 0, "for": "1m"`)
	s.expectWait(s.expect(s.post("login/allow", fromHome), 429), 15*time.Minute)
	s.expect(s.get("/metrics"), 200, `rollcap_banned_total{policy="login"} 0`)
}

func TestOverridesAreSetListedLiftedAndAudited(t *testing.T) {
	s, admin := startDesk(t, newConfig(t)), bearer(adminToken)
	set := s.expect(s.post("api/override", with(byAccount, `"limit": 7, "for": "1d", "reason": "ticket 4411"`), admin), 200,
		`"rule":"account","fields":{"account":"`+account+`"},"limit":7,`, `"by":"admin","reason":"ticket 4411"`)
	s.expect(s.get("/v1/policies/api/overrides", admin), 200, set.body)
	s.expect(s.get("/v1/policies/login/overrides", admin), 200, `{"overrides":[]}`)
	s.expect(s.post("api/allow", with(byAccount, `"explain": true`)), 200, `"remaining":6`, `"limit":7`)
	s.expect(s.get("/metrics"), 200, `rollcap_overrides{policy="api"} 1`)

	s.expect(s.post("api/override", with(byAccount, `"limit": null`), admin), 200, `{"lifted":["account"]}`)
	s.expect(s.post("api/override", with(byAccount, `"limit": null`), admin), 400, "no override to lift")
	s.expect(s.post("api/allow", byAccount), 200, `"remaining":0`)
	s.expect(s.get("/v1/audit?policy=api", admin), 200, `"action":"lift"`, `"limit":7,"for_ms":86400000,"reason":"ticket 4411"`)
	s.expect(s.get("/v1/audit?policy=login", admin), 200, `{"events":[]}`)
	s.expect(s.get("/v1/audit?policy=logn", admin), 404)
	s.expect(s.get("/v1/audit?count=0", admin), 400)
	if log := s.log.String(); !strings.Contains(log, `msg="override set" policy=api rules=[account] operator=admin`) || strings.Contains(log, account) {
		t.Errorf("the log is %s", log)
	}

	for terms, cause := range map[string]string{
		`"for": "1h"`:                       `no \"limit\"`,
		`"limit": 0`:                        `no \"for\"`,
		`"limit": -1, "for": "1h"`:          `\"limit\" is not valid`,
		`"limit": "5", "for": "1h"`:         `\"limit\" is not valid`,
		`"limit": 1000000001, "for": "1h"`:  `\"limit\" is not valid`,
		`"limit": 0, "for": 60`:             `\"for\" is not valid`,
		`"limit": 0, "for": "367d"`:         `\"for\" is not valid`,
		`"limit": null, "override_id": "a"`: "only lifts",
	} {
		s.expect(s.post("api/override", with(byAccount, terms), admin), 400, cause)
	}
}

func TestWhatOperatorsSetOutlivesARestartOnDisk(t *testing.T) {
	config := newConfig(t)
	config.Store.URL = disk
	s, admin := startDesk(t, config), bearer(adminToken)
	s.lockOut(fromHome)
	s.lockOut(someoneElse)
	s.expect(s.post("login/reset", with(byAccount, `"reason": "ticket 4411"`), admin), 200, `{"reset":["source","account"]}`)
	s.override("api", byAccount, `"limit": 0, "for": "1d"`)
	s.stop()

	s = startDesk(t, config)
	s.expect(s.post("login/allow", fromHome), 200)
	s.expect(s.post("login/allow", someoneElse), 429)
	s.expectWait(s.post("api/allow", byAccount), 24*time.Hour)
	s.expect(s.get("/v1/policies/api/overrides", admin), 200, account)
	s.expect(s.get("/v1/audit", admin), 200, account, "ticket 4411")
	expectNoKeyText(t, dumpFolder(t, string(config.Data)))
}

func TestRefusalsAreRankedAndShowThePresent(t *testing.T) {
	s, admin := startDesk(t, newConfig(t)), bearer(adminToken)
	s.lockOut(fromHome)
	s.post("login/allow", fromHome)
	s.lockOut(someoneElse)
	for i := range 600 {
		s.post("api/allow", fmt.Sprintf(`{"fields": {"account": "%d"}, "cost": 3}`, i))
	}
	const kai = `{"rule":"source","fields":{"account":"` + account + `","ip":"192.0.2.71"},"count":2,`
	s.expect(s.get("/v1/policies/login/refusals", admin), 200,
		`"most":[`+kai, `"recent":[{"rule":"source","fields":{"account":"kim"`, `"allowed":false,"banned":true`, `"this_instance_only":false`)
	s.expect(s.post("login/reset", byAccount, admin), 200)
	s.expect(s.get("/v1/policies/login/refusals", admin), 200, kai, `"now":{"allowed":true,"banned":false,"retry_after_ms":0}`)
}

func TestTheServiceTellsWhyTheOldPoliciesStillRun(t *testing.T) {
	config := newConfig(t)
	s := startDesk(t, config)
	write(t, config.PolicyFiles[0], strings.Replace(deskPolicies, "limit: 50", "limit: many", 1))
	eventually(t, "the failure", func() bool { return s.service.Status().ReloadError != nil })
	if status := s.service.Status(); !strings.Contains(status.ReloadError.Error(), "policies.yaml:5") || status.ReloadFailedAt.IsZero() {
		t.Errorf("the status is %+v", status)
	}
	write(t, config.PolicyFiles[0], deskPolicies)
	eventually(t, "the recovery", func() bool { return s.service.Status().ReloadError == nil })
}

func TestAnOverrideWhoseRuleHasGoneIsSaidToBeIdle(t *testing.T) {
	config := newConfig(t)
	s := startDesk(t, config)
	s.override("local", byAccount, `"limit": 0, "for": "1d"`)
	s.expect(s.get("/v1/policies/local/overrides", bearer(adminToken)), 200, `"idle":false`)
	write(t, config.PolicyFiles[0], strings.Replace(deskPolicies, "[{key: account", "[{name: renamed, key: account", 1))
	s.awaitLog("overrides no longer apply")
	s.expect(s.get("/v1/policies/local/overrides", bearer(adminToken)), 200, `"idle":true`)
}
