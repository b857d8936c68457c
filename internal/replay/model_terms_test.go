package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// modelPolicies has the rules of each policy that the model judges. The model takes their
// plain settings from the policy, and the rest of this file restates the others by rule name.
var modelPolicies = [][]string{
	{"key: user, limit: 3, window: 20s"},
	{"limit: 9, window: 1s"},
	{"key: team, limit: 6, window: 2s, optional: true"},
	{"name: burst, key: user, limit: 4, window: 2s", "key: user, limit: 9, window: 1m"},
	{"key: user, limit: 5, window: 10s", "key: game, limit: 20, window: 3s", "key: team, limit: 9, window: 1s, optional: true"},
	{"key: [user, game], limit: 4, window: 30s", "limit: 30, window: 2s"},
	{"name: vips, key: user, limit: 5, window: 9s, overrides: {u0: unlimited, u1: blocked, u2: 40, u3: 2}", "key: user, limit: 30, window: 20s"},
	{"name: pairs, key: [user, game], limit: 0, window: 9s, when: {team: red}, overrides: {[u0, g1]: 0, u1 + g2: unlimited, [u0, g0]: 25}"},
	{"key: user, limit: 4, window: 10s, shadow: true", "key: game, limit: 20, window: 3s", "key: team, limit: 9, window: 2s, shadow: true"},
	{"name: tokens, key: game, limit: 60, window: 4s, cost: tokens, optional: true, overrides: {g0: blocked, g1: 90}", "key: user, limit: 9, window: 5s"},
	{"key: user, limit: 20, window: 30s, cost: tokens, shadow: true"},
	{"key: game, limit: 9, window: 2s, when: {team: [red, blue], game: [g0, g1]}", "limit: 70, window: 1s, cost: tokens, optional: true", "key: team, limit: 5, window: 1s, cost: n, when: {team: blue}"},

	{"key: game, limit: 3, window: 1s, ban: 2s", "name: slow, key: game, limit: 20, window: 9s"},
	{"key: user, limit: 3, window: 2s, ban: [1s, 3s, 5s], remember: 8s", "key: game, limit: 6, window: 1s, ban: [500ms, 2s], when: {team: red}"},
	{"name: vips, key: user, limit: 2, window: 9s, ban: [1s, 20s], overrides: {u0: unlimited, u1: blocked, u2: 40, u3: 2}", "limit: 40, window: 1s, cost: tokens, optional: true"},
	{"key: game, limit: 40, window: 3s, cost: tokens, charge: after", "key: user, limit: 9, window: 5s"},
	{"limit: 9, window: 1s, charge: after, ban: 1500ms, when: {team: blue}", "key: game, limit: 30, window: 2s, cost: tokens, charge: after, shadow: true"},

	{"name: plans, key: game, limit: 4, window: 2s, limit_from: quota, overrides: {g2: 6}, tiers: [{when: {team: red}, limit: 12}, {when: {ip: 10.0.1.0/24}, limit: unlimited}]"},
	{"name: ranges, key: ip, limit: 3, window: 3s, ban: 4s, overrides: {10.0.0.0/8: 8, 10.0.1.0/24: 1, 10.0.1.2: unlimited, '2001:db8::1/128': 12}"},
	{
		"fields: {net: {from: ip, kind: ip/24/48}, account: username, path: path}",
		"name: outside, key: net, limit: 5, window: 2s, unless: {ip: [10.0.0.0/24, '2001:db8::2/128']}",
		"name: anonymous, key: ip, limit: 2, window: 2s, when: {team: null}",
		"name: orders, key: account, limit: 4, window: 2s, when: {path: ['/orders/{id}', '/export/*']}",
		"key: [net, account], limit: 9, window: 9s",
	},
	ruleForEachUser(),
}

// ruleForEachUser returns as many rules as a policy can have, of which few apply to a request.
func ruleForEachUser() []string {
	rules := []string{"key: game, limit: 9, window: 1s"}
	for i := range rollcap.MaxRules - 1 {
		rules = append(rules, fmt.Sprintf("name: r%d, key: game, limit: %d, window: %ds, when: {user: u%d}", i, 2+i%7, 1+i%11, i%64))
	}
	return rules
}

var modelOverrides = map[string]map[string]int{
	"vips":   {"u0": rollcap.Unlimited, "u1": 0, "u2": 40, "u3": 2},
	"pairs":  {"u0 + g1": 0, "u1 + g2": rollcap.Unlimited, "u0 + g0": 25},
	"tokens": {"g0": 0, "g1": 90},
	"plans":  {"g2": 6},
}

// modelClients has the addresses in the random logs. The last two share a key, but not a limit.
var modelClients = []struct {
	address, key, network string
	// rangeLimit is the override in the rule "ranges", or 0.
	rangeLimit int
}{
	{"10.0.0.1", "10.0.0.1", "10.0.0.0/24", 8},
	{"10.0.1.1", "10.0.1.1", "10.0.1.0/24", 1},
	{"::ffff:10.0.1.2", "10.0.1.2", "10.0.1.0/24", rollcap.Unlimited},
	{"192.0.2.1", "192.0.2.1", "192.0.2.0/24", 0},
	{"2001:db8::1", "2001:db8::/56", "2001:db8::/48", 12},
	{"2001:db8::2", "2001:db8::/56", "2001:db8::/48", 0},
}

func (r modelRequest) key(rule *policy.Rule) (string, bool) {
	parts := []string{}
	for _, field := range rule.Key {
		value := r.fields[field.Name]
		switch field.Name {
		case "ip":
			value = modelClients[r.client].key
		case "net":
			value = modelClients[r.client].network
		case "account":
			value = strings.ToLower(value)
		}
		parts = append(parts, value)
	}
	return cmp.Or(strings.Join(parts, " + "), "all"), !slices.Contains(parts, "")
}

func (r modelRequest) meetsConditions(rule *policy.Rule) bool {
	switch rule.Name {
	case "outside":
		return r.fields["ip"] != "10.0.0.1" && r.fields["ip"] != "2001:db8::2"
	case "anonymous":
		return r.fields["team"] == ""
	case "orders":
		return r.fields["path"] == "/orders/7" || r.fields["path"] == "/export/a/b"
	}
	return !slices.ContainsFunc(rule.When, func(c policy.Condition) bool { return !slices.Contains(c.Values, r.fields[c.Field.Name]) })
}

// otherLimit returns the limit that the request has in place of the rule's.
func (r modelRequest) otherLimit(rule *policy.Rule, key string) (limit int, ok bool) {
	limit, ok = modelOverrides[rule.Name][key]
	client := modelClients[r.client]
	switch {
	case rule.Name == "ranges":
		return client.rangeLimit, client.rangeLimit != 0
	case ok || rule.Name != "plans":
		return limit, ok
	case r.fields["quota"] != "":
		limit, _ = strconv.Atoi(r.fields["quota"])
		return limit, true
	case r.fields["team"] == "red":
		return 12, true
	}
	return rollcap.Unlimited, client.network == "10.0.1.0/24"
}
