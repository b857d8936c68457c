package forwardauth

import (
	"fmt"
	"testing"
)

const (
	authPath  = "GET /v1/policies/site/auth"
	withToken = tokenHeader + ": " + testToken
	once      = "limit: 1, window: 1h}"
)

// ask plays a proxy that has the token.
func (b *backend) ask(status int, headers ...string) httpReply {
	b.t.Helper()
	return expect(b.t, status, b.Listener.Addr().String(), authPath, append(headers, withToken)...)
}

func TestNothingIsJudgedWithoutTheToken(t *testing.T) {
	b := startBackend(t, testToken, site("{"+once))
	for _, headers := range [][]string{
		nil, {tokenHeader + ":"}, {withToken + "x"}, {"Authorization: Bearer " + testToken}, {withToken, tokenHeader + ": other"},
	} {
		contains(t, expect(t, 500, b.Listener.Addr().String(), authPath, headers...).body, string(errWrongToken))
	}
	contains(t, b.logged(), string(errWrongToken))
	lacks(t, b.logged(), testToken)
	b.ask(204)

	b = startBackend(t, "", site("{"+once))
	contains(t, expect(t, 500, b.Listener.Addr().String(), authPath, tokenHeader+":").body, "--token-file")
	contains(t, b.logged(), "--token-file")
}

func TestSpellingsShareAKey(t *testing.T) {
	for _, c := range []struct {
		field, first, other string
		same                [][]string
	}{
		{"ip", "X-Forwarded-For: 192.0.2.1", "X-Forwarded-For: 192.0.2.1, 192.0.2.2", [][]string{
			{"X-Forwarded-For: 10.0.0.1, 192.0.2.1"}, {"X-Forwarded-For: 10.0.0.2", "X-Forwarded-For: ::ffff:192.0.2.1"},
		}},
		{"Method", "X-Forwarded-Method: GET", "X-Forwarded-Method: POST", [][]string{{"X-Forwarded-Method: get"}, {"X-Forwarded-Method: HEAD"}}},
		{"path", "X-Forwarded-Uri: /a", "X-Forwarded-Uri: /b", [][]string{{"X-Forwarded-Uri: //A/?b"}}},
		{"host", "X-Forwarded-Host: site.test", "X-Forwarded-Host: other.test", [][]string{{"X-Forwarded-Host: Site.Test.:443"}}},
		{"header.Host", "X-Forwarded-Host: [::1]", "X-Forwarded-Host: [::2]", [][]string{{"X-Forwarded-Host: [::1]:80"}}},
		{"header.x-key", "X-Key: a", "X-Key: A", [][]string{{"x_key: a"}, {"X.Key: a"}, {"X-Key: a", "X-Key: a", "X-Kez: b"}}},
	} {
		t.Run(c.field, func(t *testing.T) {
			b := startBackend(t, testToken, site("{key: "+c.field+", "+once))
			b.ask(204, c.first)
			for _, headers := range c.same {
				b.ask(429, headers...)
			}
			b.ask(204, c.other)
		})
	}
}

func TestWhatCannotBeJudged(t *testing.T) {
	for _, c := range []struct {
		rule    string
		headers []string
		status  int
		detail  string
	}{
		{"key: header.x-key", nil, 400, "missing or empty"},
		{"key: header.x-key, optional: true", []string{"X-Key: secret", "X-Key: b"}, 400, "several values"},
		{"key: header.x-key, optional: true", []string{"X-Key:", "X_Key: secret"}, 400, "several values"},
		{"key: ip", []string{"X-Forwarded-For: secret"}, 400, "want one such as 192.0.2.1"},
		{"when: {path: /a}", []string{"X-Forwarded-Uri: /secret%zz"}, 400, "bad escape"},
		{"when: {host: a}", nil, 400, "names no host"},
		{"key: ip, optional: true", []string{"Ip: 192.0.2.1"}, 500, "X-Forwarded-For is missing"},
		{"when: {path: /a}", nil, 500, "X-Forwarded-Uri is missing"},
		{"when: {method: GET}", nil, 500, "X-Forwarded-Method is missing"},
		{"key: user", []string{"User: secret"}, 500, "forward-auth has no field"},
		{"key: header.x_rollcap_token", nil, 500, "forward-auth has no field"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			b := startBackend(t, testToken, site("{"+c.rule+", "+once))
			r := b.ask(c.status, c.headers...)
			contains(t, r.body, c.detail)
			contains(t, b.logged(), c.detail)
			lacks(t, r.body+b.logged(), "secret")
			if counts := b.counts("site"); counts.Invalid.Load() != 1 || counts.Allowed.Load() != 0 {
				t.Errorf("the counts are %+v", counts)
			}
			b.load(site("{shadow: true, " + c.rule + ", " + once))
			b.ask(204, c.headers...)
		})
	}
}

func TestAnOptionalFieldWithoutASourceIsLogged(t *testing.T) {
	b := startBackend(t, testToken, site("{key: device, optional: true, "+once))
	b.ask(204, "Device: a")
	b.ask(204, "Device: a")
	contains(t, b.logged(), `forward-auth has no field \"device\"`)
}

func TestConditionsAreFoldedAsRequestsAre(t *testing.T) {
	b := startBackend(t, testToken, site("{when: {path: /resetPassword/, method: post, host: Site.Test}, "+once))
	matching := []string{"X-Forwarded-Uri: /resetPassword/", "X-Forwarded-Method: POST", "X-Forwarded-Host: site.test"}
	b.ask(204, matching...)
	b.ask(429, matching...)
	b.ask(204, append(matching, "X-Forwarded-Uri: /other")...)
}

func TestAPathMustBeOfItsKind(t *testing.T) {
	b := startBackend(t, testToken, "policies: {site: {rules: [{key: path, "+once+"]}}")
	contains(t, b.ask(500, "X-Forwarded-Uri: /a").body, "fields: {path: path}")
}

func TestACostComesFromAHeader(t *testing.T) {
	b := startBackend(t, testToken, "policies: {site: {proxy_sets: [header.x-cost], rules: [{cost: header.x-cost, limit: 5, window: 1h}]}}")
	b.ask(204, "X-Cost: 4")
	b.ask(429, "X-Cost: 2")
	if r := b.ask(429, "X-Cost: 6"); r.header["Retry-After"] != nil {
		t.Errorf("a request that never fits has Retry-After %q", r.header["Retry-After"])
	}
	b.ask(400, "X-Cost: -1")
}

func TestARefusalTellsOnlyOfTheLongestWait(t *testing.T) {
	b := startBackend(t, testToken, site("{name: short, "+once, "{name: long, limit: 1, window: 1d}",
		"{name: trial, shadow: true, limit: 1, window: 1d}", "{name: roomy, limit: 9, window: 1d}"))
	admitted, refused := b.ask(204), b.ask(429)
	contains(t, refused.body, `"violated-policies":["long"]`)
	lacks(t, fmt.Sprint(admitted, refused), "ratelimit")
	contains(t, admitted.header.Get("Cache-Control"), "no-store")
	contains(t, b.ask(429, "Accept: text/html").body, "<h1>Too many requests")
}
