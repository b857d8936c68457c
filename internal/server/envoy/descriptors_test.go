package envoy

import (
	"fmt"
	"strings"
	"testing"
)

func TestNullAndUnlessLookAtTheWholeRequest(t *testing.T) {
	s := start(t, "{name: anonymous, key: ip, limit: 1, window: 1h, when: {user: null}}",
		"{key: user, limit: 2, window: 1h, optional: true, unless: {ip: 10.0.0.0/8}}")
	home, office, kai := entries("ip=192.0.2.1"), entries("ip=10.1.2.3"), entries("user=kai")
	s.ask(ok, home, kai)
	s.ask(ok, entries("ip=192.0.2.1 user="), kai)
	s.ask(over, home, kai)
	s.ask(ok, office, kai)
	s.ask(ok, home)
	s.ask(over, home, entries("user="))
	contains(t, string(s.ask(over, home, office, entries("user=bo")).RawBody), "several values in the request")
}

func TestALimitComesFromAnyDescriptorOfTheSameKey(t *testing.T) {
	s := start(t, "{key: user, limit: 10, window: 1h, limit_from: quota, tiers: [{when: {plan: pro}, limit: 100}, {when: {plan: trial}, limit: 5}]}")
	left(t, s.ask(ok, entries("user=a"), entries("plan=pro")), 99, 0)
	left(t, s.ask(ok, entries("user=b"), entries("user=b plan=pro")), 99, 99)
	left(t, s.ask(ok, entries("user=c"), entries("user=d plan=pro")), 9, 99)
	left(t, s.ask(ok, entries("user=e plan=pro"), hits(2, "user=e plan=trial")), 3, 3)
	r := s.ask(ok, entries("user=a plan=pro"), entries("quota=50"))
	left(t, r, 48, 0)
	equal(t, r.Statuses[0].CurrentLimit.RequestsPerUnit, 50)
}

func TestOnlyPublicRulesAreInTheHeaders(t *testing.T) {
	s := start(t, "{key: user, limit: 10, window: 1h, public: true, optional: true}", perGame)
	r := s.ask(ok, entries("user=kai"), hits(4, "user=bo"), hits(3, "game=go"))
	contains(t, header(r, "ratelimit"), `"user";a=6;`)
	equal(t, header(r, "ratelimit-policy"), `"user";q=10;w=3600`)
	r = s.ask(over, entries("user=kai game=go"))
	contains(t, header(r, "ratelimit"), `"user";a=9;`)
	equal(t, strings.Contains(fmt.Sprint(r.ResponseHeadersToAdd), "game"), false)
	equal(t, len(s.ask(ok, entries("game=chess")).ResponseHeadersToAdd), 0)
}
