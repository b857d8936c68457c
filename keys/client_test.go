package keys

import (
	"errors"
	"net/netip"
	"testing"

	"github.com/rollcap/rollcap"
)

func TestClientKey(t *testing.T) {
	behind := Client{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("fe80::/64")}}
	for _, c := range []struct {
		name         string
		client       Client
		remote       string
		forwardedFor []string
		want         string // empty for an error
	}{
		{"no proxies", Client{}, "10.0.0.1:9", []string{"192.0.2.1"}, "10.0.0.1"},
		{"an untrusted peer", behind, "10.0.1.1:9", []string{"192.0.2.1"}, "10.0.1.1"},
		{"one proxy", behind, "10.0.0.1:9", []string{"192.0.2.1"}, "192.0.2.1"},
		{"forged on the left", behind, "10.0.0.1:9", []string{"junk, 10.0.0.7, 192.0.2.1"}, "192.0.2.1"},
		{"forged in an earlier line", behind, "10.0.0.1:9", []string{"203.0.113.9", "192.0.2.1"}, "192.0.2.1"},
		{"two proxies, two lines", behind, "10.0.0.1:9", []string{"203.0.113.9,192.0.2.1:77", "10.0.0.2"}, "192.0.2.1"},
		{"mapped and zoned proxies", behind, "[::ffff:10.0.0.1]:9", []string{"[2001:db8::1]:5, fe80::1%eth0"}, "2001:db8::/56"},
		{"the proxy itself", behind, "10.0.0.1:9", nil, "10.0.0.1"},
		{"only proxies", behind, "10.0.0.1:9", []string{"10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
		{"another prefix", Client{IPv6Prefix: 64}, "[2001:db8:0:1::1]:9", nil, "2001:db8:0:1::/64"},
		{"a hop that is no address", behind, "10.0.0.1:9", []string{"192.0.2.1, unknown"}, ""},
		{"an empty hop", behind, "10.0.0.1:9", []string{"192.0.2.1, "}, ""},
		{"a Unix socket", behind, "@", []string{"192.0.2.1"}, ""},
	} {
		got, err := c.client.Key(c.remote, c.forwardedFor)
		if got != c.want || errors.Is(err, ErrAddress) != (c.want == "") {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, err, c.want)
		}
	}
}

func TestClientValidate(t *testing.T) {
	trusting := func(p netip.Prefix) Client { return Client{TrustedProxies: []netip.Prefix{p}} }
	for _, c := range []Client{
		{IPv6Prefix: 129}, trusting(netip.Prefix{}), trusting(netip.MustParsePrefix("0.0.0.0/0")),
		trusting(netip.MustParsePrefix("::ffff:10.0.0.0/120")),
	} {
		if err := c.Validate(); !errors.Is(err, rollcap.ErrInvalid) {
			t.Errorf("%+v: got %v, want ErrInvalid", c, err)
		}
	}
}
