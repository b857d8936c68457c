package forwardauth

import (
	"fmt"
	"strings"
	"testing"
)

// shows checks the beginning of a reply's one RateLimit header, and all of its
// RateLimit-Policy. For "", it must have neither.
func shows(t *testing.T, r httpReply, rateLimit, policy string) {
	t.Helper()
	limits, policies := r.header.Values("RateLimit"), r.header.Values("RateLimit-Policy")
	if rateLimit == "" && len(limits)+len(policies) == 0 {
		return
	}
	if rateLimit == "" || len(limits) != 1 || len(policies) != 1 || !strings.HasPrefix(limits[0], rateLimit) || policies[0] != policy {
		t.Errorf("got %q and %q, want %s... and %s", limits, policies, rateLimit, policy)
	}
}

func TestHeadersShowTheRequestsOwnLimit(t *testing.T) {
	b := startBackend(t, testToken, site("{name: own, key: header.x-key, limit: 5, window: 1500ms, public: true, optional: true, overrides: {vip: 50, staff: unlimited}}",
		"{name: hidden, limit: 9, window: 1h}"))
	shows(t, b.ask(204, "X-Key: vip"), `"own";a=49;w=2;r=49;t=2`, `"own";q=50`)
	shows(t, b.ask(204, "X-Key: staff"), "", "")
	shows(t, b.ask(204), "", "")
}

// manyPublicRules has the most rules that a policy may, with the longest names. The last
// have the least room.
func manyPublicRules() string {
	var rules []string
	for i := range 256 {
		rules = append(rules, fmt.Sprintf("{name: r%063d, limit: %d, window: 366d, public: true}", i, 1_000_000_000-i))
	}
	return site(rules...)
}

func TestHeadersShowTheTightestOfManyRules(t *testing.T) {
	r := startBackend(t, testToken, manyPublicRules()).ask(204)
	items := strings.Split(r.header.Get("RateLimit"), ", ")
	if len(items) != 8 {
		t.Fatalf("the items are %q", items)
	}
	contains(t, items[0], `248";a=999999751;`)
	contains(t, items[7], `255";a=999999744;`)
}
