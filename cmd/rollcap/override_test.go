//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestOverridesAndResetsOutliveAKilledServer(t *testing.T) {
	data := t.TempDir()
	rules := []string{"--rule", "account+ip=1/1h", "--rule", "account=9/1h"}
	s := serve(t, data, rules...)
	command := func(status int, part string, args ...string) string {
		t.Helper()
		return expectCommand(t, status, part, append(args, "--server", s.url, "--data", data)...)
	}
	const kai, spammer = `{"fields": {"account": "kai", "ip": "192.0.2.1"}}`, `{"fields": {"account": "spam\u001b\t", "ip": "192.0.2.1"}}`
	command(0, "no overrides", "override", "list")
	s.expect(200, "default/allow", kai)
	command(0, "reset in account+ip, account", "reset", "account=kai", "--reason", "ticket 4411")
	command(0, "blocked in account until 20", "override", "set", "account=spam\x1b\t", "--limit", "0", "--for", "1d")
	command(0, "unlimited in account+ip until 20", "override", "set", "default", "account=kim", "ip=10.0.0.0/8", "--limit", "unlimited", "--for", "1h")

	command(0, "reset in account+ip, account, but an override still blocks the key in account", "reset", "account=spam\x1b\t")

	s.Kill()
	s = serve(t, data, rules...)
	s.expect(200, "default/allow", kai)
	s.expect(429, "default/allow", spammer)
	listed := command(0, "account=kim ip=10.0.0.0/8", "override", "list")
	if strings.ContainsAny(listed, "\x1b\t") || strings.Count(listed, "\n") != 3 {
		t.Errorf("the list is %q", listed)
	}
	command(0, "lifted in account+ip", "override", "lift", "--id", regexp.MustCompile(`[0-9a-f]{32}`).FindString(listed))
	command(0, "lifted in account", "override", "lift", "account=spam\x1b\t")
	s.expect(200, "default/allow", spammer)
	command(0, "blocked for 1d", "audit")
	command(0, `"reason":"ticket 4411"`, "audit", "default", "--json")

	command(1, "no override to lift", "override", "lift", "account=kai")
	command(1, "exactly those fields", "override", "set", "ip=192.0.2.1", "--limit", "0", "--for", "1h")
	command(1, "no policy has that name", "override", "list", "other")
	command(2, "both --limit and --for", "override", "set", "account=kai", "--limit", "0")
	command(2, "needs a unit", "override", "set", "account=kai", "--limit", "0", "--for", "24")
	command(2, "write only the limit", "override", "set", "account=kai", "--limit", "5/1h", "--for", "1h")
	expectCommand(t, 2, "set, list or lift", "override")
}

func TestACommandAsksForThePolicyThatWasLeftOut(t *testing.T) {
	data := t.TempDir()
	s := serve(t, data, "--config", "../../examples/policies.yaml")
	expectCommand(t, 1, "before the fields", "reset", "account=kai", "--server", s.url, "--data", data)
}
