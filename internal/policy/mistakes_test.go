package policy

import (
	"fmt"
	"strings"
	"testing"
)

// expectMistakes takes files and a part of the error that each must have.
func expectMistakes(t *testing.T, files map[string]string) {
	t.Helper()
	for file, want := range files {
		_, err := Parse("p.yaml", []byte(file))
		wantError(t, file, err, want)
	}
}

func TestLookalikesShowTheRightSpelling(t *testing.T) {
	for condition, want := range map[string]string{
		`text: "/orders/{id}"`: "only on a path field: add fields: {text: path}", `text: /orders/:id`: `{text: path} and write "/orders/{id}"`,
		`text: "/export/*"`: "add fields: {text: path}", `text: 10.0.0.0/8`: "add fields: {text: ip}", `text: "10.0.*"`: "add fields: {text: ip}",
		`status: 4xx`: `list each one, as in [400, 401, 403]; or write {is: "4xx"}`, `status: 5XX`: "list each one", `status: 40x`: "list each one",
		`status: 400-499`: "list each one", `status: 400..499`: "list each one", `status: ">=400"`: "list each one",
		`method: "!OPTIONS"`: `unless: {method: "OPTIONS"}`, `method: "!= GET"`: `unless: {method: "GET"}`, `method: !OPTIONS`: "write unless:",
		`method: [!OPTIONS, !HEAD]`: "write unless:", `ip: "!10.0.0.0/8"`: `unless: {ip: "10.0.0.0/8"}`, `method: {not: OPTIONS}`: `use the rule's "unless"`,
		`method: "GET|POST"`: "as a list", `method: "*"`: "leave the field out", `email: "*@corp.test"`: "no pattern here", `text: "^adm"`: "regular expressions",
		`path: /orders/:id`: `write "/orders/{id}"`, `path: "/a/<int:id>/b/:x"`: `write "/a/{id}/b/{x}"`, `path: "/a/[id]"`: `write "/a/{id}"`,
		`path: "/a/${id}"`: `write "/a/{id}"`, `path: "/a/{id:[0-9]+}"`: `write "/a/{id}"`, `path: "/a/{{id}}"`: `write "/a/{id}"`, `path: "/a/*/b"`: `write "/a/{name}/b"`,
		`path: "/a/**"`: `write "/a/*"`, `path: "/a/{rest...}"`: `write "/a/*"`, `path: "/a/*rest"`: `write "/a/*"`, `path: "/a/.*"`: `write "/a/*"`,
		`path: "/a*"`: "a final /*", `path: "/a/*.png"`: "one whole segment", `path: "/a/{id}.json"`: "one whole segment", `path: '/a/\d+'`: "one whole segment",
		`path: "*"`: `write "/*"`, `path: "^/a$"`: "regular expressions", `path: "/a?b=1"`: "without its query", `path: "a/{id}"`: "starts with /", `path: "/a/../{id}"`: "cannot have",
		`path: [/orders/{id}]`: "put a pattern in quotes",
		`ip: "10.0.*"`:         "write 10.0.0.0/16", `ip: "192.0.2.*"`: "write 192.0.2.0/24", `ip: 10.0.0.0/255.0.0.0`: "write 10.0.0.0/8",
		`ip: 10.0.0.0 - 10.0.3.255`: "write 10.0.0.0/22", `ip: 10.0.0.1-10.0.0.9`: "a range such as", `ip: 10.0.0.0/33`: "a range such as", `ip: 10/8`: "a range such as",
		`ip: 10.1.2.3/8`: "write 10.0.0.0/8 for the range, or 10.1.2.3 for one client", `ip: "::ffff:10.0.0.0/104"`: "write 10.0.0.0/8",
		`ip: {is: 10.0.0.0/8}`: "not an IP address", `ip: localhost`: "or a range such as", `user: ""`: "or null",
	} {
		kinds := "    fields: {path: path, method: method}\n"
		other := "{name: other, limit: 1, window: 1s, when: {path: /, method: GET}}"
		for _, lines := range [][]string{{"when:", "  " + condition}, {"", "unless: {" + condition + "}"}, {"tiers:", "  - {limit: 1, when: {" + condition + "}}"}} {
			file := ruleWith("k", lines...) + "      - " + other + "\n" + kinds
			_, err := Parse("p.yaml", []byte(file))
			wantError(t, file, err, "p.yaml:8: ")
			wantError(t, file, err, want)
		}
	}
}

func TestOrdinaryValuesAreNoLookalikes(t *testing.T) {
	for _, value := range []string{"2024-01-01", "v1.2", "a/b", "/v1/jobs:cancel", "/pkg.Service/Method", "xxx", "4x4", "hi!", "'<none>'", "{is: 4xx}", "{is: '*/*'}", "{is: '!a'}"} {
		mustPolicy(t, ruleWith("k", "when: {a: "+value+"}", "overrides: {"+value+": 1}"))
	}
	for _, value := range []string{"/v1/jobs:cancel", "/@kai", "/~kai", "/odata/$metadata", "/a(1)", "/café", "/.well-known/*", "'/{a}/{b-c}/'", "/*"} {
		mustPolicy(t, ruleWith("k", "when: {path: "+value+"}")+pathField)
	}
}

func TestMistakesInPlansAndFields(t *testing.T) {
	fields := func(text string) string { return ruleWith("a") + "    fields: {" + text + "}" }
	tiers := func(lines ...string) string { return ruleWith("a", append([]string{"tiers:"}, lines...)...) }
	expectMistakes(t, map[string]string{
		fields("a: ip/24"): "write ip/24/56 for IPv4 networks of that size, or ip/32/24 for IPv6 ones", fields("a: ip/48/24"): "such as ip/24/48",
		fields("a: ip/24/"): "such as ip/24/48", fields("a: phone/UK"): "write phone/GB", fields("a: phone/44"): "two letters", fields("a: user"): "username",
		fields("a: {from: a}"): "read from itself", fields("a: {from: b}, b: {from: c}"): "write from: c", fields("a: {form: b}"): `want one of "from", "kind"`,
		fields("a: {}"): "want a kind", fields("a: {from: [b, c]}"): "found a list", fields("b: {from: a}"): `has field "b"`,
		tiers(): "want a list of tiers", tiers("  pro: 1000"): "want a list of tiers", tiers("  []"): `"tiers" is empty`,
		tiers("  - {plan: pro, limit: 9}"): `want one of "when", "limit"`, tiers("  - {limit: 9}"): `no "when"`, tiers("  - {when: {plan: pro}}"): "no limit",
		tiers("  - {when: {plan: pro}, limit: 9, window: 1h}"): "keeps its rule's window", tiers("  - {when: {plan: pro}, limit: 9/h}"): "only the limit",
		tiers("  - {when: {plan: pro}, limit: 1,000}"): "without commas", tiers("  - {when: {plan: pro}, limit: -1}"): "unlimited or blocked",
		tiers("  - {when: {plan: [a, b]}, limit: 1}", "  - {when: {plan: b, x: y}, limit: 2}"):                    ":9: the tier on line 8 matches all",
		tiers("  - {when: {ip: 10.0.0.0/8}, limit: 1}", "  - {when: {ip: 10.1.0.0/16}, limit: 2}"):                "move this one before it",
		tiers("  - {when: {path: /a/*}, limit: 1}", "  - {when: {path: ['/a/{x}', /a/b]}, limit: 2}") + pathField: "move this one before it",
		ruleWith("a", "limit_from: 100"): "the field that holds the limit", ruleWith("a", "unless: {}"): `"unless" is empty`,
		ruleWith("a", "when: {a: null}"): "cannot be in the key", ruleWith("a", "when:", "  b:"): "or null",
		ruleWith("a", "when: {b: x, c: y}", "unless: {b: [x, z]}"): "would never apply",
		ruleWith("a", "overrides: {10.0.0.0/8: 1}"):                "add fields: {a: ip}", ruleWith("path", "overrides: {/a/*: 1}") + pathField: `under "tiers:"`,
		ruleWith("ip", "overrides: {2001:db8::/56: 1, 2001:db8::1: 2}"):                          "same key",
		ruleWith("a", "when: {path: '"+strings.Repeat("/a", maxFileSegments)+"/*'}") + pathField: "over 50000 segments",
	})
}

func TestMistakesInBansAndCharges(t *testing.T) {
	expectMistakes(t, map[string]string{
		ruleWith("a", "ban: 15"): `:7: ban "15" needs a unit: write 15s`, ruleWith("a", "ban: 15m, 1h"): "[15m, 1h, 24h]", ruleWith("a", "ban: true"): "a length of time",
		ruleWith("a", "ban: []"): "want 1 to", ruleWith("a", "ban: 500us"): "want 1ms to 365d", ruleWith("a", "ban: 366d"): "want 1ms to 365d",
		ruleWith("a", "ban: 1h", "shadow: true"): "cannot ban", withRules("{limit: 0, window: 1s, ban: 1h}"): "starts no ban",
		ruleWith("a", "remember: 1d"): `add a "ban"`, ruleWith("a", "ban: 1h", "remember: 1d"): ":8: remember does nothing",
		ruleWith("a", "ban: [1h, 2h]", "remember: 1m"): "make it longer", ruleWith("a", "charge: true"): `charge "true": want after`,
		ruleWith("a") + "    repeat_window: 0s": "repeat_window \"0s\" is out of range", ruleWith("a", "public: true", "shadow: true"): "never shown",
	})
}

func TestAClientsHeaderCannotChooseItsLimit(t *testing.T) {
	for _, setting := range []string{"limit_from: %s", "tiers: [{when: {%s: pro}, limit: 9}]", "unless: {%s: yes}", "cost: %s"} {
		direct := ruleWith("ip", fmt.Sprintf(setting, "Header.X-Plan"))
		derived := ruleWith("ip", fmt.Sprintf(setting, "plan")) + "    fields: {plan: {from: Header.X-Plan}}\n"
		for _, file := range []string{direct, derived} {
			expectMistakes(t, map[string]string{
				file:                                     "say so with proxy_sets: [Header.X-Plan]",
				file + "    proxy_sets: [X-Plan]":        `such as "header.x-plan"`,
				file + "    proxy_sets: [header.x-tier]": "no rule reads",
			})
			mustPolicy(t, file+"    proxy_sets: [header.x-plan]")
		}
	}
}

func TestACostThatAdmitsNobodyMayComeFromAHeader(t *testing.T) {
	mustPolicy(t, ruleWith("ip", "cost: header.x-used", "charge: after"))
	mustPolicy(t, ruleWith("ip", "cost: header.x-used", "shadow: true"))
}

func TestADomainHasOnePolicy(t *testing.T) {
	policyOf := func(name, domains string) string {
		return fmt.Sprintf("  %s: {domains: %s, rules: [{limit: 1, window: 1s}]}\n", name, domains)
	}
	first := "policies:\n" + policyOf("a", "[x/y, c]")
	expectMistakes(t, map[string]string{
		first + policyOf("b", "x/y"): `:3: policy "a" already answers for domain "x/y"`, first + policyOf("b", "a"): "already answers", first + policyOf("c", "z"): "already answers",
		first + policyOf("b", "b"): "anyway", first + policyOf("b", "x/*"): "compared exactly", first + policyOf("b", `"x\n"`): "visible text",
	})
	one, _ := Parse("one.yaml", []byte(first))
	two, _ := Parse("two.yaml", []byte("policies:\n"+policyOf("b", "x/y")))
	_, err := Merge(one, two)
	wantError(t, "two files", err, `two.yaml:2: policy "a" already answers`)
}
