package policy_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/keys"
	"github.com/rollcap/rollcap/policy"
)

type estimates = map[string]func(*http.Request) (int, error)

func guess(r *http.Request) (int, error) { return strconv.Atoi(r.FormValue("guess")) }

// guarded returns a handler behind a policy. It reports the query's "used" as its true cost.
func guarded(t *testing.T, l *policy.Limiter, options *httplimit.Options, fields httplimit.Fields) http.Handler {
	t.Helper()
	guard, err := httplimit.FromPolicy(l, options, fields)
	testkit.Must(t, err)
	return guard.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if used, err := strconv.Atoi(r.URL.Query().Get("used")); err == nil {
			testkit.Must(t, httplimit.ReportCosts(r.Context(), map[string]int{"Tokens": used}))
		}
	}))
}

type reply struct {
	t *testing.T
	*httptest.ResponseRecorder
}

func get(t *testing.T, handler http.Handler, target string, headers ...string) reply {
	return send(t, handler, httptest.NewRequest(http.MethodGet, target, nil), headers...)
}

// send takes headers as "Name: value", where "From" is the connection's address.
func send(t *testing.T, handler http.Handler, r *http.Request, headers ...string) reply {
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
		if name == "From" {
			r.RemoteAddr = value
		}
	}
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return reply{t, w}
}

// is checks the status, and headers given as "Name: value" or, if absent, "Name: ".
func (r reply) is(status int, headers ...string) reply {
	r.t.Helper()
	if r.Code != status {
		r.t.Errorf("status %d, want %d: %s", r.Code, status, r.Body)
	}
	for _, header := range headers {
		name, want, _ := strings.Cut(header, ": ")
		if got := r.Header().Get(name); got != want {
			r.t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	return r
}

func (r reply) says(text string) {
	r.t.Helper()
	if !strings.Contains(r.Body.String(), text) {
		r.t.Errorf("the body lacks %q: %s", text, r.Body)
	}
}

func TestTheUsualFieldsComeFromTheRequest(t *testing.T) {
	handler := guarded(t, openBody(t, `fields: {path: path, method: method, host: host}, rules: [
		{name: orders, key: ip, limit: 1, window: 1h, when: {method: GET, host: shop.test, path: "/v1/orders/{id}"}}]`, nil), nil, nil)
	handler = http.StripPrefix("/v1", handler)
	get(t, handler, "http://shop.test/v1/orders/1", "From: [2001:db8::1]:1").is(200)
	respelled := httptest.NewRequest(http.MethodHead, "http://SHOP.test:80/v1//%4Frders/2/?q", nil)
	send(t, handler, respelled, "From: [2001:db8::2]:2", "X-Forwarded-For: 192.0.2.9", "X-Forwarded-Host: other.test").is(429)
	get(t, handler, "http://other.test/v1/orders/1", "From: [2001:db8::1]:1").is(200)
	get(t, handler, "http://shop.test/v1/orders/1", "From: @").is(500)
	get(t, handler, "http://shop.test/v1/orders/1", "From: ").is(500)
	respelled.Host = ""
	send(t, handler, respelled).is(400).says("host is missing")
}

func TestARangeSeesTheWholeAddress(t *testing.T) {
	behind := httplimit.ClientAddrBehind(keys.Client{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}})
	for header, fields := range map[string]httplimit.Fields{
		"From":            nil,
		"X-Forwarded-For": {"IP": behind},
		"X-Real-IP":       {"ip": httplimit.Header("X-Real-IP").Address()},
	} {
		handler := guarded(t, openBody(t, `rules: [{key: ip, limit: 1, window: 1h, unless: {ip: "2001:db8::7/128"}}]`, nil), nil, fields)
		get(t, handler, "/", header+": 2001:db8::8").is(200)
		get(t, handler, "/", header+": 2001:db8::9").is(429)
		get(t, handler, "/", header+": 2001:db8::7").is(200)
	}
}

func TestAFieldMayBeAbsentButNotAmbiguous(t *testing.T) {
	l := openBody(t, `rules: [{key: header.x-key, limit: 1, window: 1h, optional: true}, {key: email, limit: 1, window: 1h, optional: true},
		{key: header.x-trial, limit: 1, window: 1h, shadow: true}]`, nil)
	for _, email := range []httplimit.Key{httplimit.Query("email"), httplimit.Form("email").Email(), httplimit.JSON("email")} {
		handler := guarded(t, l, nil, httplimit.Fields{"email": email})
		get(t, handler, "/", "X-Trial: a", "X-Trial: b").is(200)
		send(t, handler, httptest.NewRequest(http.MethodPost, "/", nil)).is(200)
		get(t, handler, "/?EMAIL=kai@mail.test").is(400)
		send(t, handler, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"Email": "kai@mail.test"}`)), "Content-Type: application/json").is(400)
	}
	handler := guarded(t, l, nil, httplimit.Fields{"email": httplimit.Query("email")})
	get(t, handler, "/", "X-Key: a").is(200)
	get(t, handler, "/", "X_Key: a").is(429)
	get(t, handler, "/", "X-Key: b", "X_Key: c").is(400).says("more than once")
	get(t, handler, "/?email=kai").is(400).says(`query parameter \"email\" is not valid`)
	get(t, guarded(t, open(t, nil), nil, httplimit.Fields{
		"user": httplimit.Header("X-User"), "tokens": httplimit.Query("n"), "plan": httplimit.Query("plan"), "email": httplimit.Query("email"),
	}), "/").is(400).says(`header \"X-User\" is missing`)
}

func TestOnlyPublicRulesAreInTheHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openBody(t, `rules: [{key: ip, limit: 3, window: 1m, ban: 2h},
			{key: user, limit: 1, window: 1h, public: true, optional: true, tiers: [{when: {user: pro}, limit: 9}, {when: {user: boss}, limit: unlimited}]}]`, nil)
		handler := guarded(t, l, &httplimit.Options{XRateLimit: true}, httplimit.Fields{"user": httplimit.Query("user")})
		get(t, handler, "/?user=pro").is(200, `RateLimit: "user";a=8;w=3600;r=8;t=3600`, `RateLimit-Policy: "user";q=9;w=3600`, "X-RateLimit-Limit: 9")
		get(t, handler, "/?user=boss").is(200, "RateLimit: ", "RateLimit-Policy: ", "X-RateLimit-Limit: ")
		get(t, handler, "/?user=kai").is(200)
		get(t, handler, "/?user=kai").is(429, "Retry-After: 7200", `RateLimit-Policy: "user";q=1;w=3600`).says(`["ip"],"retry_after_ms":7200000,"banned":true}`)
	})
}

func TestNestedPoliciesAddToEachOthersHeaders(t *testing.T) {
	outer, err := httplimit.FromPolicy(openBody(t, perIP(5), nil), nil, nil)
	testkit.Must(t, err)
	handler := outer.Handler(guarded(t, openBody(t, "rules: [{limit: 2, window: 1h, public: true, when: {header.x-a: b}}]", nil), nil, nil))
	get(t, handler, "/").is(200, `RateLimit-Policy: "client";q=5;w=86400`)
	get(t, handler, "/", "X-A: b").is(200, `RateLimit-Policy: "client";q=5;w=86400, "all";q=2;w=3600`)
}

func TestAHandlerReportsACostField(t *testing.T) {
	fields := httplimit.Fields{"user": httplimit.Query("user")}
	estimated := openBody(t, metered, nil)
	handler := guarded(t, estimated, &httplimit.Options{Estimates: estimates{"tokens": guess}}, fields)
	get(t, handler, "/?user=kai&guess=900&used=40").is(200)
	get(t, handler, "/?user=kai&guess=0&used=60").is(200)
	get(t, handler, "/?user=kai&guess=901").is(429)
	wantRemaining(t, estimated, 8, 900)

	after := openBody(t, strings.Replace(metered, "cost: tokens", "cost: tokens, charge: after, unless: {user: boss}", 1), nil)
	handler = guarded(t, after, nil, fields)
	get(t, handler, "/?user=boss&used=5").is(200)
	get(t, handler, "/?user=kai&used=999").is(200)
	wantRemaining(t, after, 9, 1)
}

func TestACostOfZeroSkipsARuleUnlessItIsAnEstimate(t *testing.T) {
	const uploads = "rules: [{key: ip, limit: 5, window: 1h, cost: size, optional: true}]"
	size := httplimit.Fields{"size": httplimit.Header("X-Size")}
	counting := guarded(t, openBody(t, uploads, nil), &httplimit.Options{Count: func(int) bool { return true }}, size)
	get(t, counting, "/", "X-Size: 5").is(200)
	get(t, counting, "/", "X-Size: 1").is(429)
	get(t, counting, "/", "X-Size: 0").is(200)
	get(t, counting, "/").is(200)

	const tokens = "rules: [{key: ip, limit: 5, window: 1h, cost: tokens}]"
	estimating := guarded(t, openBody(t, tokens, nil), &httplimit.Options{Estimates: estimates{"tokens": guess}}, nil)
	get(t, estimating, "/?guess=0&used=5").is(200)
	get(t, estimating, "/?guess=0").is(429)

	guard, err := httplimit.FromPolicy(openBody(t, uploads, nil), nil, size)
	testkit.Must(t, err)
	settling := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reservation, ok := guard.Reserve(w, r)
		if ok {
			testkit.Must(t, reservation.Settle(r.Context(), 5))
		}
	})
	get(t, settling, "/").is(200)
	get(t, settling, "/").is(429)
}

const exemptHost = "fields: {host: host}, rules: [{limit: 0, window: 1h, unless: {host: status.test}}]"

func TestAHostIsExemptOnceTheProgramVouchesForIt(t *testing.T) {
	host := httplimit.Func(func(r *http.Request) (string, error) { return r.Host, nil })
	handler := guarded(t, openBody(t, exemptHost, nil), nil, httplimit.Fields{"host": host})
	get(t, handler, "http://status.test/").is(200)
	get(t, handler, "http://shop.test/").is(429)
}

func TestMistakesShowWhenTheMiddlewareIsBuilt(t *testing.T) {
	for _, c := range []struct {
		mention, body string
		fields        httplimit.Fields
		estimates     estimates
	}{
		{`nothing supplies the policy's field "user"`, "rules: [{key: user, limit: 1, window: 1h, optional: true}]", httplimit.Fields{"usr": httplimit.Query("u")}, nil},
		{`field "tokens"`, "rules: [{limit: 1, window: 1h, cost: tokens}]", nil, nil},
		{"fields: {path: path}", "rules: [{key: path, limit: 1, window: 1h}]", nil, nil},
		{"the kind ip", "fields: {ip: text}, " + perIP(1), nil, nil},
		{"a client can send that header", "proxy_sets: [header.x-plan], rules: [{limit: 1, window: 1h, unless: {header.x-plan: pro}}]", nil, nil},
		{"a client can send that header", "proxy_sets: [header.x-size], rules: [{limit: 1, window: 1h, cost: header.x-size}]", nil, nil},
		{`exempt itself from rule "all" by naming another host`, exemptHost, nil, nil},
		{"naming another host", "proxy_sets: [host], " + exemptHost, nil, nil},
		{"choose its tier", "fields: {site: {from: host, kind: host}}, rules: [{limit: 1, window: 1h, tiers: [{when: {site: a.test}, limit: 9}]}]", nil, nil},
		{"IPv6Prefix", perIP(1), httplimit.Fields{"ip": httplimit.ClientAddrBehind(keys.Client{IPv6Prefix: 64})}, nil},
		{"Given", perIP(1), httplimit.Fields{"ip": httplimit.Given()}, nil},
		{"zero Key", perIP(1), httplimit.Fields{"ip": {}}, nil},
		{"given twice", perIP(1), httplimit.Fields{"n": httplimit.Query("n")}, estimates{"N": guess}},
		{`derives field "user" from "header.x-user"`, "fields: {user: {from: header.x-user}}, rules: [{key: user, limit: 1, window: 1h}]", httplimit.Fields{"User": httplimit.Query("u")}, nil},
		{`derives field "tokens" from "header.x-n"`, "proxy_sets: [header.x-n], fields: {tokens: {from: header.x-n}}, rules: [{limit: 1, window: 1h, cost: tokens}]", nil, estimates{"tokens": guess}},
		{"cost field", perIP(1), nil, estimates{"client": guess}},
	} {
		_, err := httplimit.FromPolicy(openBody(t, c.body, nil), &httplimit.Options{Estimates: c.estimates}, c.fields)
		wantInvalid(t, err, c.mention)
	}
	_, err := httplimit.FromPolicy((*policy.Limiter)(nil), nil, nil)
	wantInvalid(t, err, "needs a limiter")
	guarded(t, openBody(t, "rules: [{key: [ip, method], limit: 1, window: 1h}]", nil), nil, httplimit.Fields{"method": httplimit.Form("payment")})
}

func TestProgramsLinkOnlyWhatTheyUse(t *testing.T) {
	for dir, unwanted := range map[string][]string{
		".":            {"grpc", "phonenumbers"},
		"../httplimit": {"grpc", "yaml", "phonenumbers", "internal/policy"},
		"../grpclimit": {"yaml", "phonenumbers", "internal/policy"},
	} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", dir).Output()
		testkit.Must(t, err)
		for _, name := range unwanted {
			if strings.Contains(string(deps), name) {
				t.Errorf("%s links %s", dir, name)
			}
		}
	}
}
