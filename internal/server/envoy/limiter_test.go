package envoy

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
)

const (
	perUser = "{key: user, limit: 10, window: 1h}"
	perGame = "{key: game, limit: 3, window: 90m, optional: true}"
)

func TestARequestIsAllOrNothing(t *testing.T) {
	s := start(t, perUser, perGame)
	left(t, s.ask(ok, entries("user=kai"), hits(3, "game=go"), entries("other=1")), 9, 0, 0)
	r := s.ask(over, entries("user=kai"), entries("user=kai game=go"), entries("other=1"))
	left(t, r, 9, 0, 0)
	equal(t, fmt.Sprint(r.Statuses[0].Code, r.Statuses[1].Code, r.Statuses[2].Code), "OK OVER_LIMIT OK")
	user, game := r.Statuses[0].CurrentLimit, r.Statuses[1].CurrentLimit
	equal(t, fmt.Sprintln(user.Name, user.RequestsPerUnit, user.Unit, game.Name, game.RequestsPerUnit, game.Unit), "user 10 HOUR game 3 UNKNOWN\n")
	equal(t, r.Statuses[2].CurrentLimit, nil)
	wait := r.Statuses[1].DurationUntilReset
	if wait.Seconds <= 3600 || wait.Seconds > 5400 || wait.Nanos != 0 {
		t.Errorf("the wait is %v", wait)
	}
	equal(t, header(r, "retry-after"), strconv.FormatInt(wait.Seconds, 10))
	equal(t, header(r, "cache-control"), "no-store")
	contains(t, string(r.RawBody), `"violated-policies":["game"]`)
	left(t, s.ask(ok, entries("user=kai")), 8)
}

func TestAKeyIsJudgedOnceAtItsLargestCost(t *testing.T) {
	s := start(t, "{key: email, limit: 10, window: 1h}", "{limit: 20, window: 1h}")
	r := request(entries("email=kai@mail.test"), hits(3, "Email=KAI+1@mail.test"), hits(1, "email=kai@mail.test"), entries("email=bo@mail.test"), entries("a=b"))
	r.HitsAddend = 2
	left(t, s.send(ok, r), 7, 7, 7, 8, 17)
	equal(t, s.counts().Allowed.Load(), 1)
}

func TestCostFields(t *testing.T) {
	s := start(t, perUser, "{name: tokens, key: user, cost: tokens, limit: 9, window: 1h}")
	left(t, s.ask(ok, entries("user=kai"), entries("user=kai tokens=4")), 9, 5)
	s.ask(over, entries("user=kai tokens=6"), entries("user=kai tokens=1"))
	left(t, s.ask(ok, entries("user=kai tokens=0")), 8)
	contains(t, string(s.ask(over, entries("user=kai")).RawBody), "no descriptor has")
}

func TestOverridesShadowsAndConditions(t *testing.T) {
	s := start(t, "{key: user, limit: 2, window: 1d, when: {route: play}, overrides: {staff: unlimited, vip: 5, banned: blocked}}",
		"{name: trial, key: user, limit: 1, window: 1h, shadow: true}")
	left(t, s.ask(ok, entries("route=play user=kai")), 1)
	s.ask(ok, entries("route=play user=kai"))
	equal(t, s.counts().WouldRefuse.Load(), 1)
	raised := entries("route=play user=kai")
	raised.Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 100, Unit: 1}
	s.ask(over, raised)
	s.ask(ok, entries("route=chat"))
	s.ask(over, entries("route=play"), entries("user=bo"))
	s.ask(ok, entries("route=play user=bo generic_key=a generic_key=b user=bo"))
	equal(t, s.ask(ok, hits(99, "route=play user=staff")).Statuses[0].CurrentLimit, nil)
	equal(t, s.ask(ok, entries("route=play user=vip")).Statuses[0].CurrentLimit.RequestsPerUnit, 5)
	for _, never := range []*common.RateLimitDescriptor{entries("route=play user=banned"), hits(math.MaxUint64, "route=play user=vip")} {
		r := s.ask(over, never)
		equal(t, header(r, "retry-after"), "")
		equal(t, r.Statuses[0].DurationUntilReset, nil)
		contains(t, string(r.RawBody), "waiting will not help")
	}
}

func users(n int) (descriptors []*common.RateLimitDescriptor) {
	for i := range n {
		descriptors = append(descriptors, entries(fmt.Sprint("user=", i)))
	}
	return descriptors
}

func TestShadowsNeverCrowdOutARequest(t *testing.T) {
	rules := []string{"{name: first, key: user, limit: 1, window: 1h, shadow: true}"}
	for i := range 4 {
		rules = append(rules, fmt.Sprintf("{name: r%d, key: user, limit: 1, window: 1h}", i))
	}
	s := start(t, rules...)
	s.ask(ok, users(maxDescriptors)...)
	equal(t, s.ask(over, users(maxDescriptors)...).Statuses[maxDescriptors-1].Code, over)
	contains(t, string(start(t, append(rules, perUser)...).ask(over, users(maxDescriptors)...).RawBody), "over 256 keys")
}

// strayByte sends 0xFF for each "~", as Envoy passes on a header that is not UTF-8.
type strayByte struct{ codec }

func (c strayByte) Marshal(v any) (mem.BufferSlice, error) {
	data, err := c.codec.Marshal(v)
	return mem.BufferSlice{mem.SliceBuffer(bytes.ReplaceAll(data.Materialize(), []byte("~"), []byte{0xFF}))}, err
}

func TestWhatCannotBeJudgedIsOverLimit(t *testing.T) {
	kai, negative := entries("user=kai"), entries("user=secret")
	negative.IsNegativeHits = true
	for cause, r := range map[string]*rls.RateLimitRequest{
		"no descriptor has all":   request(entries("user="), entries("other=secret")),
		"want one such as":        request(kai, entries("ip=secret")),
		"too long":                request(kai, entries("user="+strings.Repeat("secret", 1000))),
		"several values":          request(kai, entries("user=secret USER=b")),
		"negative hits":           request(kai, negative),
		"charge: after":           request(kai, hits(0, "user=secret")),
		"want 1 to 64":            request(),
		"64 descriptors":          request(slices.Repeat(users(1), maxDescriptors+1)...),
		"up to 64 entries":        request(kai, entries(strings.Repeat("a=secret ", maxEntries+1))),
		"over 256 KiB":            request(kai, entries("a="+strings.Repeat("secret", 500_000))),
		"not UTF-8":               request(kai, entries("user=secret~")),
		"no policy has that name": {Domain: "other", Descriptors: users(1)},
	} {
		t.Run(cause, func(t *testing.T) {
			s := start(t, perUser, "{key: ip, limit: 1, window: 1h, optional: true}")
			var options []grpc.CallOption
			if cause == "not UTF-8" {
				options = append(options, grpc.ForceCodecV2(strayByte{newCodec()}))
			}
			response := s.send(over, r, options...)
			contains(t, string(response.RawBody), cause)
			contains(t, response.DynamicMetadata.Fields["error"].GetStringValue(), cause)
			contains(t, s.logged(), cause)
			equal(t, strings.Contains(s.logged()+response.String(), "secret"), false)
			equal(t, s.counts().Invalid.Load()+s.service.UnknownPolicyRequests(), 1)
			left(t, s.ask(ok, kai), 9)
		})
	}
}

func TestConcurrentCallsShareOneExactLimit(t *testing.T) {
	s := start(t, "{key: user, limit: 1000, window: 1h}", "{key: game, limit: 100, window: 1h}")
	var group sync.WaitGroup
	for caller := range 16 {
		group.Go(func() {
			var admitted uint32
			for range 20 {
				r, err := rls.NewRateLimitServiceClient(s.conn).ShouldRateLimit(t.Context(), request(users(16)[caller], entries("game=go")))
				if r.GetOverallCode() == ok {
					admitted++
				}
				if err != nil || r.Statuses[0].LimitRemaining != 1000-admitted {
					t.Errorf("after %d admissions: %v, %v", admitted, r, err)
				}
			}
		})
	}
	group.Wait()
	equal(t, s.counts().Allowed.Load(), 100)
}
