package envoy

import (
	"encoding/json"
	"os"
	"testing"

	bootstrap "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	filter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	manager "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func shipped(t *testing.T, name string) []byte {
	text, err := os.ReadFile("../../../deploy/" + name)
	testkit.Must(t, err)
	return text
}

// describe gives the descriptors that Envoy's reference promises for these actions, before
// a request or else after a reply that used so many tokens.
func describe(limits []*route.RateLimit, used uint64) (descriptors []*common.RateLimitDescriptor) {
	for _, limit := range limits {
		if limit.ApplyOnStreamDone != (used > 0) {
			continue
		}
		var text string
		for _, action := range limit.Actions {
			switch {
			case action.GetRemoteAddress() != nil:
				text += " remote_address=192.0.2.1"
			case action.GetRequestHeaders() != nil:
				text += " " + action.GetRequestHeaders().DescriptorKey + "=value"
			default:
				text += " " + action.GetGenericKey().DescriptorKey + "=" + action.GetGenericKey().DescriptorValue
			}
		}
		d := entries(text)
		d.HitsAddend = limit.HitsAddend.GetNumber()
		if limit.HitsAddend.GetFormat() != "" {
			d.HitsAddend = wrapperspb.UInt64(used)
		}
		descriptors = append(descriptors, d)
	}
	return descriptors
}

// shippedHost validates a configuration against Envoy's types, and returns its domain and
// its virtual host.
func shippedHost(t *testing.T, name string) (string, *route.VirtualHost) {
	var tree any
	testkit.Must(t, yaml.Unmarshal(shipped(t, name), &tree))
	text, err := json.Marshal(tree)
	testkit.Must(t, err)
	var (
		config bootstrap.Bootstrap
		http   manager.HttpConnectionManager
		limit  filter.RateLimit
	)
	testkit.Must(t, protojson.Unmarshal(text, &config))
	testkit.Must(t, config.ValidateAll())
	testkit.Must(t, config.StaticResources.Listeners[0].FilterChains[0].Filters[0].GetTypedConfig().UnmarshalTo(&http))
	testkit.Must(t, http.ValidateAll())
	testkit.Must(t, http.HttpFilters[0].GetTypedConfig().UnmarshalTo(&limit))
	testkit.Must(t, limit.ValidateAll())
	equal(t, limit.FailureModeDeny && http.UseRemoteAddress.GetValue(), true)
	return limit.Domain, http.GetRouteConfig().VirtualHosts[0]
}

func startShipped(t *testing.T, domain string) *site {
	s := newSite(t, memory(t), string(shipped(t, "proxy-policies.yaml")), Config{}).serve()
	s.domain = domain
	return s
}

func TestTheShippedConfigurationFitsEnvoysTypesAndThePolicy(t *testing.T) {
	domain, host := shippedHost(t, "envoy.yaml")
	s := startShipped(t, domain)
	login := describe(host.Routes[0].GetRoute().RateLimits, 0)
	for range 5 {
		s.ask(ok, login...)
	}
	s.ask(over, login...)
	equal(t, s.ask(ok, describe(host.RateLimits, 0)...).Statuses[1].CurrentLimit.GetName(), "api-key")
}

func TestTheShippedTokenGatewayChecksAndThenCharges(t *testing.T) {
	domain, host := shippedHost(t, "envoy-tokens.yaml")
	var limits filter.RateLimitPerRoute
	testkit.Must(t, host.TypedPerFilterConfig["envoy.filters.http.ratelimit"].UnmarshalTo(&limits))
	testkit.Must(t, limits.ValidateAll())
	s := startShipped(t, domain)
	before, after := describe(limits.RateLimits, 0), describe(limits.RateLimits, 6000)
	left(t, s.ask(ok, before...), 299, 10_000)
	s.ask(ok, after...)
	left(t, s.ask(ok, before...), 298, 4000)
	s.ask(ok, after...)
	left(t, s.ask(over, before...), 298, 0)
	contains(t, string(s.ask(over, before[0]).RawBody), "api_key") // a client cannot leave its key out
}

// The descriptors are those that Envoy Gateway's translator makes of envoy-gateway.yaml.
func TestThePolicyAnswersForEnvoyGatewaysDomains(t *testing.T) {
	const ofRoute = "httproute/default/site/rule/0/match/0/site_test=httproute/default/site/rule/0/match/0/site_test "
	address, key := entries(ofRoute+"masked_remote_address=0.0.0.0/0 remote_address=192.0.2.1"), entries(ofRoute+"rule-2-match-0=key")
	s := startShipped(t, "default/eg/http")
	left(t, s.ask(ok, address, key), 299, 999)
	s.domain = "default/eg/https"
	left(t, s.ask(ok, address), 298)
	s.domain = "default/other/http"
	contains(t, string(s.ask(over, address).RawBody), "no policy")
}
