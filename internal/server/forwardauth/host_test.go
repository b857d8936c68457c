package forwardauth

import "testing"

func TestAHostExemptsOnlyIfTheProxyRoutesByIt(t *testing.T) {
	const body = "fields: {host: host}, rules: [{limit: 0, window: 1h, unless: {host: status.test}}]}}"
	b := startBackend(t, testToken, "policies: {site: {"+body)
	contains(t, b.ask(500, "X-Forwarded-Host: status.test").body, "proxy_sets: [host]")

	b.load("policies: {site: {proxy_sets: [host], " + body)
	b.ask(204, "X-Forwarded-Host: status.test")
	b.ask(429, "X-Forwarded-Host: shop.test")
}
