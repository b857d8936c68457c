package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rollcap/rollcap"
)

// judged describes a request's checks, as in "ip: 192.0.2.1 costs 1; all: skip".
func judged(checks []rollcap.Check, err error) string {
	if err != nil {
		return describe(rollcap.Check{}, err)
	}
	if NoRuleApplies(checks) {
		return "none"
	}
	var words []string
	for _, check := range checks {
		words = append(words, check.Rule+": "+strings.Replace(describe(check, nil), " costs 1 of", " of", 1))
	}
	return strings.ReplaceAll(strings.Join(words, "; ")+";", " costs 1;", ";")
}

// expectChecks puts requests to a policy, both as it is and with enough other rules for an index.
func expectChecks(t *testing.T, file string, requests map[string]string) {
	t.Helper()
	var filler strings.Builder
	for i := range maxUnindexed {
		fmt.Fprintf(&filler, "      - {name: filler%d, limit: 1, window: 1s, when: {filler: x}}\n", i)
	}
	for _, file := range []string{file, strings.Replace(file, "    rules:\n", "    rules:\n"+filler.String(), 1)} {
		p := mustPolicy(t, file)
		for text, want := range requests {
			checks, err := p.AppendChecks(nil, request(text), 1)
			if got := strings.TrimSuffix(judged(checks, err), ";"); got != want {
				t.Errorf("%s\nwith %d rules, %s:\n got %s\nwant %s", file, len(p.Rules), text, got, want)
			}
			if err != nil && strings.Contains(err.Error(), "secret") {
				t.Errorf("%s: error %q shows the value", text, err)
			}
		}
	}
}

const pathField = "    fields: {path: path}\n"

func TestRoutePatterns(t *testing.T) {
	expectChecks(t, withRules(`{limit: 5, window: 1s, when: {path: ["/orders/{id}", "/Export/*", "/a/{x}/b/{y}/*", {is: "/odd/{id}"}]}}`)+pathField, map[string]string{
		"path=/orders/7": "all: all", "path=/ORDERS/Ab/?x": "all: all", "path=/orders": "none", "path=/orders/": "none", "path=/orders/7/items": "none",
		"path=/export": "all: all", "path=/export/": "all: all", "path=/export/a/b.csv": "all: all", "path=/exports": "none", "path=/": "none", "path=*": "none",
		"path=/a/1/b/2": "all: all", "path=/a/1/b/2/3": "all: all", "path=/a/1/b": "none", "path=/a/1/c/2": "none",
		"path=/odd/{id}": "all: all", "path=/odd/%7Bid%7D": "all: all", "path=/odd/7": "none", "path=secret": "invalid", "": "none",
		// Some router takes each of these for an order or an export.
		"path=/orders/a%2Fb": "all: all", "path=//orders/a%2Fb": "all: all", `path=/orders/a\b`: "all: all", "path=/orders/;x": "all: all",
		"path=/orders/..": "all: all", "path=/export/../x": "all: all", "path=/x/../orders/7": "all: all", "path=/x//../orders/7": "all: all",
		"path=/orders/7%00/x": "all: all", "path=/orders;v/a%2Fb": "all: all", "path=http://site.test/orders/7": "all: all",
		"path=/orders/a%2Fb/items": "none", "path=/other//7": "none",
	})
}

func TestUnlessNeedsEveryReadingOfAPath(t *testing.T) {
	requests := map[string]string{}
	for _, exempt := range []string{"/health", "/health?x", "/Health/", "/%68ealth", "/static/a.png", "/static/a%2Fb", "/static/a//b;c", "/static/a/../b", "/static/.well"} {
		requests["path="+exempt] = "none"
	}
	for _, limited := range []string{
		"/admin", "/admin/../health", "/static/../admin", "/static/%2e%2e/admin", "/static/..;/admin", "/static/..%2fadmin", `/static/..\admin`,
		"/health;x", "//health", "/health%00", "/health%0A/x", "/he%09alth", "/static%2Fa", "/static;/a", "/./health", "/static/" + strings.Repeat("a;b//", 9000),
	} {
		requests["path="+limited] = "all: all"
	}
	expectChecks(t, withRules(`{limit: 5, window: 1s, unless: {path: [/health, "/static/*"]}}`)+pathField, requests)
}

func TestADisputedPathGetsItsLowestTier(t *testing.T) {
	expectChecks(t, ruleWith("ip", "tiers:", `  - {when: {path: "/static/*"}, limit: unlimited}`, "  - {when: {path: /login}, limit: 2}")+pathField, map[string]string{
		"ip=10.0.0.1 path=/static/a": "ip: skip", "ip=10.0.0.1 path=/static/../a": "ip: 10.0.0.1",
		"ip=10.0.0.1 path=/static/../login": "ip: 10.0.0.1 of 2", "ip=10.0.0.1 path=/login%00": "ip: 10.0.0.1 of 2",
	})
}

func TestALimitComesFromItsFirstSource(t *testing.T) {
	file := ruleWith("user", "limit_from: quota", "overrides: {vip: 77}", "tiers:",
		"  - {when: {plan: pro, region: eu}, limit: 2_000}", "  - {when: {plan: [pro, team]}, limit: 1000}", "  - {when: {plan: partner}, limit: unlimited}",
		"  - {when: {plan: frozen}, limit: blocked}", "  - {when: {plan: null}, limit: 1}", "  - {when: {ip: 10.0.0.0/8}, limit: 9}")
	expectChecks(t, file, map[string]string{
		"user=a plan=pro": "user: a of 1000", "user=a plan=pro region=eu": "user: a of 2000", "user=a plan=partner": "user: skip",
		"user=a plan=frozen": "user: a of 0", "user=a": "user: a of 1", "user=a plan=": "user: a of 1",
		"user=a plan=por": "user: a", "user=a plan=x ip=10.1.1.1": "user: a of 9", "user=a plan=x ip=secret": "invalid",
		"user=a plan=partner quota=30": "user: a of 30", "user=a quota=30.0": "user: a of 30", "user=a quota=0": "user: a of 0",
		"user=a plan=pro quota=": "user: a of 1000", "user=a quota=Unlimited": "user: skip", "user=vip plan=pro quota=30": "user: vip of 77",
		"user=a quota=-1": "invalid", "user=a quota=1.5": "invalid", "user=a quota=1,000": "invalid", "user=a quota=secret": "invalid", "user=a quota=1000000001": "invalid",
	})
	for text, want := range map[string]LimitSource{"user=a plan=x": FromRule, "user=a": FromTier, "user=a quota=1": FromField, "user=vip": FromOverride} {
		claim, err := mustPolicy(t, file).Claim(0, request(text), 1)
		if claim.Source != want || err != nil {
			t.Errorf("%s: source %d, %v; want %d", text, claim.Source, err, want)
		}
	}
}

// admissions returns how many of some requests a policy's limiter admits.
func admissions(t *testing.T, p *Policy, requests ...string) (admitted int) {
	t.Helper()
	limiter, err := p.Open(t.Context(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	for _, text := range requests {
		var result rollcap.Result
		checks, err := p.AppendChecks(nil, request(text), 1)
		if err := errors.Join(err, limiter.Do(t.Context(), rollcap.Request{Checks: checks}, &result)); err != nil {
			t.Fatal(err)
		}
		if result.Allowed {
			admitted++
		}
	}
	return admitted
}

func TestAChangeOfPlanKeepsTheCount(t *testing.T) {
	p := mustPolicy(t, withRules("{key: user, limit: 1, window: 1h, tiers: [{when: {plan: pro}, limit: 3}]}"))
	if got := admissions(t, p, "user=a plan=por", "user=a plan=por", "user=a plan=pro", "user=a plan=pro", "user=a plan=pro"); got != 3 {
		t.Errorf("%d were admitted, want 3", got)
	}
}

func TestTheExampleLoginFoldsItsAccount(t *testing.T) {
	file, err := Load("../../examples/policies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	login, _ := file.Select("login")
	var guesses []string
	for _, account := range []string{"Admin", "ADMIN", "admin", "ａｄｍｉｎ", "ad\u200bmin", "admİn", "aDmIn"} {
		guesses = append(guesses, "ip=192.0.2.1 account="+account)
	}
	if got := admissions(t, login, guesses...); got != 5 {
		t.Errorf("%d guesses were admitted, want 5", got)
	}
}

func TestExemptRangesAndCallersWithoutAKey(t *testing.T) {
	expectChecks(t, withRules(
		"{name: anon, key: ip, limit: 5, window: 1s, when: {account: null}, unless: {ip: [10.0.0.0/8, 192.0.2.7, '2001:db8:0:1aa::/64']}}",
		"{name: free, limit: 5, window: 1s, when: {account: [~, trial]}, unless: {method: OPTIONS, origin: null}}"), map[string]string{
		"ip=192.0.2.8": "anon: 192.0.2.8; free: all", "ip=192.0.2.8 account=": "anon: 192.0.2.8; free: all", "account=a": "none", "account=trial": "free: all",
		"ip=10.9.8.7:80": "free: all", "ip=::ffff:10.0.0.1": "free: all", "ip=64:ff9b::10.0.0.1": "free: all", "ip=192.0.2.7": "free: all",
		"ip=2001:db8:0:1aa::7": "free: all", "ip=2001:db8:0:1ab::7": "anon: 2001:db8:0:100::/56; free: all",
		"ip=10.0.0.1 method=OPTIONS": "none", "ip=10.0.0.1 method=OPTIONS origin=x": "free: all", "ip=secret": "invalid", "": "missing",
	})
}

func TestTheNarrowestOverrideWins(t *testing.T) {
	file := ruleWith("ip", "overrides:", "  10.1.0.0/16: 16", "  10.0.0.0/8: 8", "  10.1.2.3: blocked", "  2001:db8::/32: 32", "  2001:db8::1: 56", "  2001:db8:0:1::/64: 64")
	expectChecks(t, file, map[string]string{
		"ip=10.2.0.1": "ip: 10.2.0.1 of 8", "ip=10.1.0.1": "ip: 10.1.0.1 of 16", "ip=10.1.2.3:80": "ip: 10.1.2.3 of 0", "ip=11.0.0.1": "ip: 11.0.0.1",
		"ip=2001:db8:1::1": "ip: 2001:db8:1::/56 of 32", "ip=2001:db8:0:2::1": "ip: 2001:db8::/56 of 56", "ip=2001:db8:0:1::9": "ip: 2001:db8::/56 of 64",
	})
	if limit := mustPolicy(t, file).Rules[0].OverrideOf("2001:db8::/56"); limit == nil || *limit != 56 {
		t.Errorf("the key alone has the limit %v, want 56", limit)
	}
	expectChecks(t, ruleWith("[ip, user, to]", "name: r", "overrides:", "  [10.0.0.0/8, Kai, 0.0.0.0/0]: 1", "  10.1.0.0/16 + kai + 192.0.2.0/24: 2")+
		"    fields: {user: username, to: ip}", map[string]string{
		"ip=10.1.0.1 user=KAI to=192.0.2.1": "r: 8:10.1.0.13:kai9:192.0.2.1 of 2", "ip=10.1.0.1 user=kai to=192.0.3.1": "r: 8:10.1.0.13:kai9:192.0.3.1 of 1",
		"ip=10.1.0.1 user=mia to=192.0.2.1": "r: 8:10.1.0.13:mia9:192.0.2.1", "ip=11.1.0.1 user=kai to=192.0.2.1": "r: 8:11.1.0.13:kai9:192.0.2.1",
	})
}

func TestDerivedFields(t *testing.T) {
	file := withRules("{key: network, limit: 5, window: 1s, limit_from: quota, overrides: {192.0.2.7/32: 9, 198.51.100.1: 8}}", "{key: peer, limit: 5, window: 1s}") +
		"    fields: {network: {from: client, kind: ip/24/48}, client: ip/64, peer: {from: Client}, quota: {from: q}}\n"
	expectChecks(t, file, map[string]string{
		"client=192.0.2.1 network=10.0.0.1 quota=1": "network: 192.0.2.0/24; peer: 192.0.2.1",
		"client=192.0.2.7":                          "network: 192.0.2.0/24 of 9; peer: 192.0.2.7",
		"client=198.51.100.200":                     "network: 198.51.100.0/24 of 8; peer: 198.51.100.200",
		"client=2001:db8:1:2::1 q=3":                "network: 2001:db8:1::/48 of 3; peer: 2001:db8:1:2::/64",
		"network=10.0.0.1":                          "missing",
	})
	p := mustPolicy(t, file)
	if got := fieldNames(p.Inputs()); !slices.Equal(got, []string{"client", "q"}) {
		t.Errorf("the inputs are %q", got)
	}
	for _, text := range []string{"network=192.0.2.0/24", "network=192.0.2.9", "client=192.0.2.9"} {
		key, err := p.Rules[0].KeyOf(request(text))
		if key != "192.0.2.0/24" || err != nil {
			t.Errorf("%s names the key %q, %v", text, key, err)
		}
	}
	if rules := p.RulesKeyedOn(request("client=192.0.2.9")); rules != nil {
		t.Errorf("one client stands for the whole key of rules %v", rules)
	}
}

func TestPhoneFields(t *testing.T) {
	expectChecks(t, ruleWith("tel", "overrides: {+44 20 7946 0123: 9}")+"    fields: {tel: phone/gb}", map[string]string{
		"tel=020-7946-0123": "tel: +442079460123 of 9", "tel=+1(202)5550123": "tel: +12025550123", "tel=secret": "invalid",
	})
}

func TestAnEditOfAFieldsReadingIsALoss(t *testing.T) {
	policyOf := func(field string) *Policy { return mustPolicy(t, ruleWith("net")+"    fields: {net: "+field+"}") }
	for edit, lost := range map[[2]string]bool{
		{"ip", "ip/24/56"}: true, {"ip/24/48", "ip/16/48"}: true, {"text", "username"}: true, {"phone/GB", "phone/US"}: true,
		{"ip", "{from: ip}"}: true, {"{from: a}", "{from: b}"}: true, {"ip", "ip/32/56"}: false, {"{from: a}", "{from: A, kind: text}"}: false,
	} {
		losses, err := policyOf(edit[1]).Losses(policyOf(edit[0]).Identities())
		if err != nil || len(losses) > 0 != lost {
			t.Errorf("%s to %s: losses %v, %v", edit[0], edit[1], losses, err)
		}
	}
	// This is how a store has noted what was once written ip/24.
	losses, err := policyOf("ip/32/24").Losses([]Identity{{Rule: "net", Fields: []string{"net"}, Kinds: []string{"ip/24"}}})
	if err != nil || len(losses) > 0 {
		t.Errorf("losses %v, %v", losses, err)
	}
}

func TestDetails(t *testing.T) {
	p := mustPolicy(t, ruleWith("net", "when: {path: ['/a/{id}', /B], user: null}", "unless: {n: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}", "limit_from: header.quota",
		"tiers: [{when: {ip: 10.0.0.0/8}, limit: unlimited}]", "cost: tokens", "charge: after", "ban: [15m, 24h]", "remember: 1w", "public: true")+
		"    fields: {path: path, net: {from: ip, kind: ip/24/48}}\n    on_store_failure: local\n    repeat_window: 1h\n    domains: a/b\n    proxy_sets: header.quota")
	got := strings.Join(append(p.Details(), p.Rules[0].Details()...), "\n")
	const want = `field net is ip read as ip/24/48
field path is read as path
judges in each instance's memory while the store is unreachable
remembers ids and settles for 1h
answers Envoy for a/b
trusts the proxy to overwrite header.quota
only when path is /a/{id} or /b, and user is absent
not when n is 1 or 2 or 3 or 4 or 5 or 6 or 7 or 8 or 2 more
limit from header.quota, if the request has it
unlimited when ip is 10.0.0.0/8
cost from tokens
charged afterwards
bans for 15m, then 1d, remembered for 7d
public in RateLimit headers`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestDetailsOfATrustedHost(t *testing.T) {
	p := mustPolicy(t, ruleWith("user", "unless: {host: a.test}", "limit_from: header.quota")+"    proxy_sets: [Host, header.quota]")
	want := []string{"trusts the proxy to overwrite header.quota", "trusts the proxy to choose the site by its host"}
	if got := p.Details(); !slices.Equal(got[max(len(got)-len(want), 0):], want) {
		t.Errorf("got %q, want it to end with %q", got, want)
	}
}
