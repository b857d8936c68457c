package forwardauth

import (
	"net/http"
	"strings"
	"testing"
)

// FuzzSources checks that what a client sends cannot displace the proxy's own hop,
// or give a header's field one value while a CGI application reads another.
func FuzzSources(f *testing.F) {
	f.Add("198.51.100.1, ", "X_API_KEY", "other")
	f.Add(",", "x.api.key", "mine")
	f.Add("", "X-Api-Keys", "other")
	ip := sourceOf("ip", false)
	apiKey := sourceOf("header.x-api-key", false)
	asVariable := func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", r) {
			return r
		}
		return '_'
	}
	f.Fuzz(func(t *testing.T, forged, name, value string) {
		for _, lines := range [][]string{{forged + ", 192.0.2.1"}, {forged, "192.0.2.1"}} {
			if got, err := ip(&http.Request{Header: http.Header{"X-Forwarded-For": lines}}); err != nil || got != "192.0.2.1" {
				t.Errorf("%q gave %q, error %v", lines, got, err)
			}
		}
		h := http.Header{"X-Api-Key": {"mine"}}
		h[name] = append(h[name], value)
		rival := len(name) == len("X_API_KEY") && strings.EqualFold(strings.Map(asVariable, name), "X_API_KEY") && value != "mine"
		if got, err := apiKey(&http.Request{Header: h}); rival != (err != nil) || !rival && got != "mine" {
			t.Errorf("%q gave %q, error %v", h, got, err)
		}
	})
}
