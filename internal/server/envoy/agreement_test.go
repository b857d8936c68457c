package envoy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	_ "github.com/rollcap/rollcap/keys/phone"
)

func plansPolicy(rules int) string {
	text := `policies:
  edge:
    fields:
      account: username
      path: path
      tel: phone/GB
      network: {from: ip, kind: ip/24/48}
    rules:
      - key: account
        limit: 20
        window: 1h
        limit_from: quota
        tiers: [{when: {plan: pro}, limit: 60}, {when: {plan: partner}, limit: unlimited}, {when: {plan: null, ip: 10.0.0.0/8}, limit: 40}]
        optional: true
      - {name: anonymous, key: ip, limit: 15, window: 1h, when: {account: null}, overrides: {192.0.2.0/25: 30}}
      - {key: network, limit: 90, window: 1h, unless: {ip: 10.0.0.0/8}}
      - {key: tel, limit: 25, window: 1h, optional: true, unless: {plan: partner}}
`
	for i := range rules - 4 {
		text += fmt.Sprintf("      - {name: r%d, key: ip, limit: 9, window: 1h, when: {path: \"/r%[1]d/{id}\"}}\n", i)
	}
	return text
}

// However Envoy spreads a request's fields over descriptors, it must get the answer that
// the JSON API gives for them all together.
func TestEnvoyAgreesWithTheJSONAPI(t *testing.T) {
	for _, rules := range []int{4, rollcap.MaxRules} {
		random := rand.New(rand.NewPCG(1, uint64(rules)))
		pick := func(values ...string) string { return values[random.IntN(len(values))] }
		file := plansPolicy(rules)
		if rules == 4 {
			file = strings.Replace(file, "      path: path\n", "", 1)
		}
		s, reference := newSite(t, memory(t), file, Config{}).serve(), newSite(t, memory(t), file, Config{}).service.Policies()[0]
		for step := range 600 {
			address := "ip=" + pick("192.0.2.1", "192.0.2.200", "10.0.0.1", "2001:db8::1", "2001:db8:0:100::1") + " path=" + pick("/", "/r0/a", "/R251/b/", "/r7/a/b")
			others := []string{
				"account=" + pick("", "", "kai", "KAI", "bo", "cy"), "plan=" + pick("", "pro", "partner", "mistyped"),
				"quota=" + pick("", "", "", "35"), "tel=" + pick("", "", "", "02079460000", "+442079460000"),
			}
			groups := []string{address, "", "", ""}
			for _, entry := range others {
				for range 1 + random.IntN(2) {
					groups[random.IntN(len(groups))] += " " + entry
				}
			}
			var descriptors []*common.RateLimitDescriptor
			for _, group := range groups {
				descriptors = append(descriptors, entries(group))
			}
			whole := service.Call{Cost: 1}
			for _, entry := range entries(address + " " + strings.Join(others, " ")).Entries {
				whole.Values = append(whole.Values, policy.Value{Name: entry.Key, Text: entry.Value})
			}
			testkit.Must(t, reference.Decide(t.Context(), &whole))

			want, room := over, rollcap.Unlimited
			if whole.Result.Allowed {
				want = ok
			}
			for _, status := range s.ask(want, descriptors...).Statuses {
				if status.CurrentLimit != nil {
					room = min(room, int(status.LimitRemaining))
				}
			}
			if room != whole.Result.Remaining {
				t.Fatalf("%d rules, step %d, %q: the room is %d, want %d", rules, step, groups, room, whole.Result.Remaining)
			}
		}
		equal(t, min(s.counts().Allowed.Load(), s.counts().Refused.Load()) > 100, true)
	}
}

func TestARequestThatNoRuleAppliesToIsCounted(t *testing.T) {
	s := start(t, "{key: user, limit: 9, window: 1h, optional: true, overrides: {staff: unlimited}}", "{key: account, limit: 9, window: 1h, optional: true, charge: after}")
	s.ask(ok, entries("user=kai"), entries("other=1"))
	s.ask(ok, entries("user=staff"))
	s.ask(ok, hits(2, "account=a"))
	equal(t, s.counts().Unmatched.Load(), 0)
	s.ask(ok, entries("mistyped=kai"))
	equal(t, s.counts().Unmatched.Load(), 1)
}
