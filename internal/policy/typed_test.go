package policy

import "testing"

func TestListsAndPatternsInOneValueAreErrors(t *testing.T) {
	files := map[string]string{}
	for condition, want := range map[string]string{
		`key: not null`: "unless: {key: null}", `key: "!null"`: "unless: {key: null}", `key: "!= NULL"`: "unless: {key: null}", `key: "!"`: "unless: {key: null}",
		`verb: not OPTIONS`: `unless: {verb: "OPTIONS"}`, `method: not options`: `unless: {method: "options"}`,
		`verb: "GET|POST"`: "as a list", `verb: "GET, POST"`: "as a list", `verb: GET POST`: "as a list", `method: ANY`: "leave the field out",
		`status: "401,403"`: "list each one", `status: "401|403"`: "list each one", `status: 500+`: "list each one", `status: "4??"`: "list each one",
		`status: ≥400`: "list each one", `status: "4[0-9][0-9]"`: "regular expressions", `status: '4\d\d'`: "regular expressions", `plan: "(pro|team)"`: "regular expressions",
		`client: "10.0.0.0/8, 192.168.0.0/16"`: "add fields: {client: ip}", `ip: "10.0.0.0/8, 192.168.0.0/16"`: "as a list", `ip: 10.0.0.1 10.0.0.2`: "as a list",
		`route: "GET /orders/{id}"`: "only on a path field", `route: "GET /orders/:id"`: "only on a path field", `route: "orders/{id}"`: "only on a path field",
		`route: "/a, /b"`: "as a list", `path: "/a,/b"`: "as a list", `path: "/a /b"`: "as a list", `path: "/a/* "`: "remove the space", `path: "/a/{id} "`: "remove the space",
		`path: /a/:order-id`: `write "/a/{order-id}"`, `path: "/a/<order-id>"`: `write "/a/{order-id}"`, `path: /a/...`: `write "/a/*"`, `path: /a/.+`: `write "/a/*"`,
		`path: /a/:id.json`: "one whole segment", `path: /a(/:id)`: "one whole segment",
		`host: .site.test`: "list each host", `host: "{tenant}.site.test"`: "list each host", `host: "a.test,b.test"`: "list each host", `host: bücher.test`: "write xn--bcher-kva.test",
	} {
		files[withRules("{key: [path, method, host], limit: 1, window: 1s, when: {"+condition+"}}")+httpFields] = want
	}
	expectMistakes(t, files)

	for _, condition := range []string{
		"error: not found", "payment: credit card", `amount: "1,000"`, `agent: "Mozilla/5.0 (X11; Linux x86_64)"`, "url: https://site.test/a", `name: "Li, Kai"`,
		"path: /odata/$batch", "path: /v1/jobs:cancel", `path: "/at/1,2"`, "path: /my file", `host: "[::1]"`, `ip: " 10.0.0.1 "`,
	} {
		mustPolicy(t, withRules("{key: [path, method, host], limit: 1, window: 1s, when: {"+condition+"}}")+httpFields)
	}
}

const httpFields = "    fields: {path: path, method: method, host: host}\n"

func TestAnIPv4AddressInAConditionIsOneClient(t *testing.T) {
	const networks = "    fields: {ip: ip/24/48}\n"
	expectChecks(t, withRules("{key: ip, limit: 5, window: 1s, unless: {ip: 192.0.2.7}, tiers: [{when: {ip: 192.0.2.9}, limit: 50}]}")+networks, map[string]string{
		"ip=192.0.2.7": "none", "ip=192.0.2.8": "ip: 192.0.2.0/24", "ip=192.0.2.9": "ip: 192.0.2.0/24 of 50",
	})
	expectMistakes(t, map[string]string{
		withRules("{key: ip, limit: 5, window: 1s, when: {ip: 192.0.2.0}}") + networks: "write 192.0.2.0/24 for the network, or 192.0.2.0/32 for one client",
	})
}

func TestATierThatItsRuleNeverReachesIsAnError(t *testing.T) {
	rule := func(conditions, tier string) string {
		return withRules("{key: path, limit: 1, window: 1s, "+conditions+", tiers: [{when: {"+tier+"}, limit: 5}]}") + pathField
	}
	expectMistakes(t, map[string]string{
		rule("when: {plan: free}", "plan: pro"):             `"when" leaves out`,
		rule("when: {plan: null}", "Plan: pro, region: eu"): `"when" leaves out`,
		rule("when: {ip: 10.0.0.0/8}", "ip: 192.0.2.0/24"):  `"when" leaves out`,
		rule("when: {path: '/a/*'}", "path: /b"):            `"when" leaves out`,
		rule("unless: {plan: [pro, team]}", "plan: pro"):    `"unless" matches all`,
		rule("unless: {ip: 10.0.0.0/8}", "ip: 10.1.0.0/16"): `"unless" matches all`,
	})
	for conditions, tier := range map[string]string{
		"when: {plan: [free, pro]}": "plan: [pro, team]", "when: {plan: [null, free]}": "plan: null", "when: {ip: 10.1.0.0/16}": "ip: 10.0.0.0/8",
		"when: {path: '/a/{x}'}": "path: '/{y}/b'", "when: {path: /a/b}": "path: '/a/*'", "unless: {plan: pro, region: eu}": "plan: pro", "when: {region: eu}": "plan: pro",
	} {
		mustPolicy(t, rule(conditions, tier))
	}
}
