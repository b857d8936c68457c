package forwardauth

import (
	"strconv"
	"testing"

	"github.com/rollcap/rollcap/internal/policy"
)

const planPolicy = `policies:
  site:
    proxy_sets: [header.x-plan]
    fields: {path: path}
    rules:
      - key: path
        limit: 2
        window: 1h
        public: true
        tiers: [{when: {header.x-plan: pro}, limit: 100}, {when: {header.x-plan: trial}, limit: 1}]`

func TestAClientsHeaderCannotChooseALimit(t *testing.T) {
	for _, setting := range []string{"limit_from: header.x-a", "tiers: [{when: {header.x-a: b}, limit: 9}]", "unless: {header.x-a: b}"} {
		_, err := policy.Parse("policies.yaml", []byte(site("{"+setting+", "+once)))
		if err == nil {
			t.Fatalf("%s loaded", setting)
		}
		contains(t, err.Error(), "proxy_sets: [header.x-a]")
	}

	b := startBackend(t, testToken, planPolicy)
	shows(t, b.ask(204, "X-Forwarded-Uri: /a", "X-Plan: pro", "X_Plan: trial"), `"path";a=99;`, `"path";q=100;w=3600`)
	shows(t, b.ask(204, "X-Forwarded-Uri: /a", "X_Plan: pro", "X.Plan: pro"), `"path";a=0;`, `"path";q=2;w=3600`)
	b.ask(400, "X-Forwarded-Uri: /a", "X-Plan: pro", "X-Plan: trial")

	b.load("policies: {site: {proxy_sets: [header.x_quota], rules: [{limit_from: header.x_quota, " + once + "]}}")
	contains(t, b.ask(500, "X-Quota: 9").body, "only letters, digits and -")
}

func TestADerivedFieldMustHaveItsSourcesKind(t *testing.T) {
	b := startBackend(t, testToken, "policies: {site: {fields: {path: path, raw: {from: path, kind: text}}, rules: [{key: path, "+once+", {key: raw, "+once+"]}}")
	contains(t, b.ask(500, "X-Forwarded-Uri: /a").body, "{from: path, kind: path}")
}

func TestRangesPatternsAndDerivedFields(t *testing.T) {
	b := startBackend(t, testToken, `policies:
  site:
    proxy_sets: [header.x-quota]
    fields:
      path: path
      account: {from: header.x-user, kind: username}
      network: {from: ip, kind: ip/24/48}
    rules:
      - {key: account, limit: 1, window: 1h, limit_from: header.x-quota, optional: true}
      - {key: network, limit: 1, window: 1h, when: {account: null}, unless: {ip: 10.0.0.0/8}}
      - {name: orders, key: ip, limit: 1, window: 1h, when: {path: "/orders/{id}"}}`)
	for _, step := range []struct {
		status   int
		ip, path string
		more     []string
	}{
		{204, "192.0.2.1", "/", nil}, {429, "192.0.2.2", "/", nil}, {429, "192.0.2.2", "/", []string{"X-User:"}},
		{204, "192.0.2.2", "/", []string{"X-User: Admin"}}, {429, "192.0.2.3", "/", []string{"X-User: ADMIN"}},
		{204, "192.0.2.3", "/", []string{"X-User: admin", "X-Quota: 2"}}, {400, "192.0.2.3", "/", []string{"X-User: admin", "X-Quota: many"}},
		{204, "10.0.0.1", "/orders/1", nil}, {429, "10.0.0.1", "//Orders/2?a=b", nil}, {204, "10.0.0.1", "/orders/2/items", nil},
	} {
		b.ask(step.status, append(step.more, "X-Forwarded-For: "+step.ip, "X-Forwarded-Uri: "+step.path)...)
	}
}

func TestARefusalStartsABan(t *testing.T) {
	b := startBackend(t, testToken, site("{ban: 1d, public: true, "+once))
	b.ask(204)
	for range 2 {
		r := b.ask(429)
		contains(t, r.body, `"banned":true`)
		if wait, _ := strconv.Atoi(r.header.Get("Retry-After")); wait <= 23*3600 {
			t.Errorf("Retry-After is %q", r.header["Retry-After"])
		}
		shows(t, r, `"all";a=0;w=`+r.header.Get("Retry-After"), `"all";q=1;w=3600`)
	}
}

func TestNothingInARequestIsARequestID(t *testing.T) {
	b := startBackend(t, testToken, site("{"+once))
	for _, status := range []int{204, 429} {
		expect(t, status, b.Listener.Addr().String(), "POST /v1/policies/site/auth?id=1", withToken, "Id: 1", "X-Request-Id: 1", "Idempotency-Key: 1")
	}
}

func TestARequestThatNoRuleAppliesToIsCounted(t *testing.T) {
	b := startBackend(t, testToken, site("{when: {path: /a}, "+once))
	b.ask(204, "X-Forwarded-Uri: /a")
	b.ask(204, "X-Forwarded-Uri: /b")
	if unmatched := b.counts("site").Unmatched.Load(); unmatched != 1 {
		t.Errorf("%d requests were unmatched, want 1", unmatched)
	}
}
