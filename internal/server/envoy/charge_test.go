package envoy

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/metadata"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const perToken = "{name: tokens, key: account, limit: 1000, window: 1h, charge: after}"

func TestTwelveThousandTokensDoNotPassALimitOfAThousand(t *testing.T) {
	s := start(t, perUser, perToken)
	left(t, s.ask(ok, entries("user=kai"), hits(0, "account=a")), 9, 1000)
	left(t, s.ask(ok, hits(1200, "account=a")), 0)
	for range 9 {
		r := s.ask(over, entries("user=kai"), hits(0, "account=a"))
		left(t, r, 9, 0)
		contains(t, string(r.RawBody), `"violated-policies":["tokens"]`)
	}
	counts := s.counts()
	equal(t, [...]int64{counts.Allowed.Load(), counts.Refused.Load(), counts.Invalid.Load()}, [...]int64{1, 9, 0})
}

func TestAChargeIsNeverDropped(t *testing.T) {
	s := start(t, perToken, "{key: user, limit: 1, window: 1h}", "{key: ip, limit: 9, window: 1h, optional: true}")
	charge, negative := hits(100, "account=a"), entries("user=bo")
	negative.IsNegativeHits = true
	left(t, s.ask(ok, charge), 900)
	left(t, s.ask(ok, entries("user=kai"), charge), 0, 800)
	left(t, s.ask(over, entries("user=kai"), charge), 0, 700)
	s.ask(over, entries("user=bo ip=bad"), charge)
	s.ask(over, hits(0, "user=bo"), charge)
	s.ask(over, negative, charge)
	s.ask(over, entries("other=1"), charge)
	s.ask(ok, entries("user=bo"), hits(0, "account=a"), charge, hits(60, "account=a model=m"))
	whole := request(entries("account=a"))
	whole.HitsAddend = 50
	left(t, s.send(ok, whole), 150)

	gone, cancel := context.WithCancel(t.Context())
	cancel()
	c := call{policy: s.service.Policies()[0]}
	c.read(request(charge))
	testkit.Must(t, c.decide(gone))
	left(t, s.ask(ok, entries("user=cy"), hits(0, "account=a")), 0, 50)
}

func TestACostFieldOutranksTheHitsOfACharge(t *testing.T) {
	s := start(t, perUser, "{key: account, cost: tokens, limit: 1000, window: 1h, charge: after}")
	left(t, s.ask(ok, entries("user=kai"), hits(0, "account=a tokens=5000")), 9, 1000)
	left(t, s.ask(ok, entries("account=a tokens=300")), 700)
	left(t, s.ask(ok, hits(200, "account=a tokens=")), 500)
	left(t, s.ask(ok, hits(9, "account=a tokens=600")), 0)
	s.ask(ok, entries("account=a tokens=1"))
	s.ask(over, entries("user=kai"), hits(0, "account=a"))
}

func TestADescriptorThatStatesNoHitsIsStillLimited(t *testing.T) {
	s := start(t, "{key: account, limit: 2, window: 1h, charge: after}")
	s.ask(ok, entries("account=a"))
	s.ask(ok, entries("account=a"))
	s.ask(over, entries("account=a"))
}

func TestZeroHitsOnAnotherRuleAreASetUpError(t *testing.T) {
	for _, rule := range []string{"{name: plain, key: account, limit: 9, window: 1h", "{name: plain, limit: 9, window: 1h"} {
		s := start(t, perToken, rule+"}")
		contains(t, s.ask(over, hits(0, "account=a")).DynamicMetadata.Fields["error"].GetStringValue(), `0 hits meets rule "plain"`)
		equal(t, s.counts().Invalid.Load(), 1)

		s = start(t, perToken, rule+", shadow: true}")
		s.ask(ok, hits(0, "account=a"))
		s.ask(ok, hits(5, "account=a"))
		equal(t, s.counts().Allowed.Load(), 1)

		for _, apart := range []string{"when: {kind: null}", "unless: {kind: tokens}"} {
			s = start(t, "{name: tokens, key: account, limit: 1000, window: 1h, charge: after, when: {kind: tokens}}", rule+", "+apart+"}")
			left(t, s.ask(ok, entries("account=a"), hits(0, "account=a kind=tokens")), 8, 1000)
			left(t, s.ask(ok, hits(400, "account=a kind=tokens")), 600)
			left(t, s.ask(ok, entries("account=a"), hits(0, "account=a kind=tokens")), 7, 600)
		}
	}
}

func TestACostThatNoRuleTakesIsNoMistake(t *testing.T) {
	rules := []string{perUser}
	for i := range 8 {
		rules = append(rules, fmt.Sprintf("{name: m%d, key: account, limit: 9, window: 1h, charge: after, when: {model: m%[1]d}}", i))
		s := start(t, rules...)
		s.ask(ok, hits(5, "account=a model=free"))
		equal(t, s.counts().Allowed.Load()+s.counts().Charged.Load(), 0)
	}
}

func TestAShadowChargeHidesNoField(t *testing.T) {
	s := start(t, "{key: ip, limit: 0, window: 1h, when: {account: null}}", "{key: account, limit: 9, window: 1h, charge: after, shadow: true}")
	s.ask(ok, entries("ip=192.0.2.1"), hits(2, "account=a"))
}

func TestARefusalStartsABan(t *testing.T) {
	s := start(t, "{key: user, limit: 1, window: 1h, ban: 1d, optional: true}",
		"{key: account, limit: 10, window: 1h, ban: 1d, charge: after, optional: true}")
	s.ask(ok, entries("user=kai"))
	s.ask(ok, hits(10, "account=a"))
	for range 2 {
		r := s.ask(over, entries("user=kai"), hits(0, "account=a"))
		contains(t, string(r.RawBody), `,"banned":true}`)
		wait, _ := strconv.Atoi(header(r, "retry-after"))
		equal(t, min(int64(wait), r.Statuses[0].DurationUntilReset.Seconds, r.Statuses[1].DurationUntilReset.Seconds) > 23*3600, true)
	}
}

func TestNothingInACallIsARequestID(t *testing.T) {
	s := start(t, "{key: user, limit: 1, window: 1h}")
	ctx := metadata.AppendToOutgoingContext(t.Context(), "x-request-id", "1", "idempotency-key", "1")
	for _, want := range []rls.RateLimitResponse_Code{ok, over} {
		r, err := rls.NewRateLimitServiceClient(s.conn).ShouldRateLimit(ctx, request(entries("user=kai id=1 request_id=1")))
		testkit.Must(t, err)
		equal(t, r.OverallCode, want)
	}
}
