//go:build unix

package integration_test

import (
	"fmt"
	"slices"
)

const costPolicies = `
policies:
  api:
    rules:
      - {key: user, limit: 2000, window: 1d, overrides: {staff: unlimited, cheat: blocked, guest: 2}}
      - {name: tokens, key: user, limit: 1000, window: 1h, cost: tokens, optional: true}
      - {name: trial, key: user, limit: 3, window: 10m, shadow: true}
      - {name: exports, key: user, limit: 1, window: 366d, when: {action: export}}
  model:
    rules:
      - {name: output, key: user, limit: 1000, window: 1h, cost: tokens, charge: after}
      - {name: pace, key: user, limit: 2, window: 1m, ban: [15m, 1h]}
`

func consoleExplainsCosts(s *consoleServer, b browser) {
	s.expectAllow("api", fieldValues{"user": "busy"}, slices.Repeat([]int{200}, 1200)...)
	s.expectAllow("api", fieldValues{"user": "wordy", "tokens": "600"}, 200, 429)
	s.expectAllow("api", fieldValues{"user": "guest"}, 200, 200, 429)
	s.expectAllow("api", fieldValues{"user": "cheat"}, 429)
	s.expectAllow("api", fieldValues{"user": "staff", "action": "export"}, 200, 429)
	s.expectAllow("api", fieldValues{}, 400)
	b.awaitText(".refusal", "cheat", "Never")

	b.lookUp(fieldValues{"user": "busy"}, "Not blocked", "room for 800 more")
	b.awaitText(".finding", "1,200 of 2,000 used", "oldest 1,000 entries")
	b.awaitText(".finding", "shadow", "Would refuse for")
	b.checkAppearance("console-long")

	b.lookUp(fieldValues{"user": "wordy"}, "Partly blocked for", "A request for 600 tokens", "smaller ones fit")
	b.checkAppearance("console-cost")
	b.unblock("“tokens”")
	s.expectAllow("api", fieldValues{"user": "wordy", "tokens": "600"}, 200)

	b.lookUp(fieldValues{"user": "cheat"}, "Blocked indefinitely", "The policy file sets a limit of 0")
	b.check(countIs("#unblock", 0))
	b.lookUp(fieldValues{"user": "staff"}, "Partly blocked for 366 d", "only when action is export")
	b.lookUp(fieldValues{"user": "staff", "action": "export"}, "Blocked for 366 d")
	b.lookUp(fieldValues{"user": "staff", "action": "read"}, "Not blocked")
	b.awaitText(".finding", "no limit by an override in the policy file")
	b.lookUp(fieldValues{"user": "guest"}, "Blocked")
	b.awaitText(".finding", "2 per 1d", "2 of 2 used")

	b.chooseView("traffic")
	b.awaitText(".totals", "Allowed1,205", "Refused4", "Would be refused1,197")
	b.awaitText("#chart .note", "1 request with bad input")
	b.choosePolicy("model")
	b.awaitText("#rules", "charged afterwards", "Bans for 15m, then 1h")

	b.chooseView("lookup")
	s.post("model", "charge", fieldValues{"user": "debtor", "tokens": "1300"})
	b.lookUp(fieldValues{"user": "debtor"}, "Blocked for", "rule “output”")
	b.awaitText(".finding", "1,300 of 1,000 used, 300 tokens over")
	b.checkAppearance("console-debt")
	s.expectAllow("model", fieldValues{"user": "hasty"}, 200, 200, 429)
	b.lookUp(fieldValues{"user": "hasty"}, "Banned for 1", "a ban by rule “pace”")
	b.checkAppearance("console-ban")
	b.unblock("any bans")
	s.expectAllow("model", fieldValues{"user": "hasty"}, 200)
}

func planPolicies() string {
	policies := `
policies:
  api:
    fields: {account: username, path: path, network: {from: ip, kind: ip/24/48}}
    rules:
      - {key: account, limit: 1, window: 1h, optional: true, limit_from: quota, tiers: [{when: {plan: pro}, limit: 3}]}
      - {name: anonymous, key: ip, limit: 1, window: 1h, when: {account: null}}
      - {key: network, limit: 4, window: 1h, unless: {ip: 10.0.0.128/25}}
      - {name: orders, key: ip, limit: 1, window: 1h, when: {path: "/orders/{id}"}}
  wide:
    rules:
`
	for i := range 256 {
		policies += fmt.Sprintf("      - {name: route%d, key: user, limit: 1, window: 1h, when: {route: r%[1]d}}\n", i)
	}
	return policies
}

func consoleExplainsPlans(s *consoleServer, b browser) {
	pro := fieldValues{"account": "kai", "ip": "192.0.2.7", "plan": "pro"}
	s.expectAllow("api", pro, 200, 200)
	// The rule's own limit is used up, but that may not be this customer's.
	b.lookUp(fieldValues{"account": "kai", "ip": "192.0.2.7"}, "Cannot tell without plan and quota")
	b.awaitText("#unblock", "Unblock anyway")
	b.check(countIs(`#lookup [data-field="plan"]`, 1))
	b.checkAppearance("console-tier")
	b.lookUp(fieldValues{"account": "kai", "ip": "192.0.2.7", "quota": "3"}, "Not blocked", "room for 1 more")
	s.expectAllow("api", pro, 200, 429)
	b.lookUp(fieldValues{"account": "kai"}, "Blocked for", "rule “account”")
	b.lookUp(pro, "Blocked for")
	b.awaitText(".finding", "3 per 1h in this tier", "may differ with quota", "3 used")

	s.expectAllow("api", fieldValues{"ip": "10.0.0.1", "path": "/orders/7"}, 200)
	withAccount := func(ip, path string) fieldValues {
		return fieldValues{"ip": ip, "path": path, "account": "kim", "quota": "9"}
	}
	b.lookUp(fieldValues{"ip": "10.0.0.1"}, "Partly blocked", "only when", "1 more block")
	b.lookUp(withAccount("10.0.0.1", "/orders/8"), "Blocked for", "rule “orders”")
	b.lookUp(withAccount("10.0.0.1", "/about"), "Not blocked")
	b.showOtherRules()
	b.awaitText(".finding", "“anonymous”", "when account is absent", "does not apply")

	s.expectAllow("api", withAccount("10.0.0.2", "/"), 200, 200, 200, 429)
	b.lookUp(withAccount("10.0.0.200", "/"), "Not blocked")
	b.lookUp(withAccount("10.0.0.3", "/"), "Blocked for", "network 10.0.0.0/24")
	b.checkAppearance("console-network")
	b.lookUp(fieldValues{"network": "10.0.0.0/24"}, "Partly blocked", "unless ip is 10.0.0.128/25")
	b.unblock("network 10.0.0.0/24 in rule “network”")
	s.expectAllow("api", withAccount("10.0.0.2", "/"), 200)

	b.chooseView("overrides")
	b.click("#new-override")
	b.fill("#override-fields", fieldValues{"ip": "198.51.100.0/24"})
	b.confirm("a botnet", "anonymous", "orders")
	b.awaitText(".override", "Block on ip 198.51.100.0/24", "rules “anonymous” and “orders”")
	s.expectAllow("api", fieldValues{"ip": "198.51.100.9"}, 429)
	b.chooseView("lookup")
	b.lookUp(fieldValues{"ip": "198.51.100.9"}, "Partly blocked", "ip 198.51.100.0/24", "a botnet")

	b.choosePolicy("wide")
	s.expectAllow("wide", fieldValues{"user": "kai", "route": "r255"}, 200)
	b.lookUp(fieldValues{"user": "kai"}, "Partly blocked", "only when route is r255")
	b.awaitText("#other-findings-title", "255 other rules")
	b.unblock("251 more")
	s.expectAllow("wide", fieldValues{"user": "kai", "route": "r255"}, 200)
	b.chooseView("traffic")
	b.awaitText("#other-rules-title", "248 more rules")
}
