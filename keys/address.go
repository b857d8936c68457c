package keys

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap"
)

// An IPv6Prefix is the number of leading bits, 1 to 128, that identify one
// IPv6 client. Zero stands for [DefaultIPv6Prefix].
type IPv6Prefix int

// DefaultIPv6Prefix is the network that a home is commonly given, inside which
// it can change address at will.
const DefaultIPv6Prefix IPv6Prefix = 56

// NAT64 translators give IPv4 clients addresses in these networks. If those were cut to
// an IPv6 prefix, unrelated clients would share a key.
var (
	// nat64 (RFC 6052) has the IPv4 address in its last 32 bits.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// localNAT64 (RFC 8215) has it in one of four places, and an address does not say
	// which. The whole address is one client wherever it is.
	localNAT64 = netip.MustParsePrefix("64:ff9b:1::/48")
	// localNAT64Start can only have it in the last 32 bits. In the other places it
	// would be in 0.0.0.0/8, where no client is.
	localNAT64Start = netip.MustParsePrefix("64:ff9b:1::/96")
)

var errAddressSyntax = fmt.Errorf("%w: want one such as 192.0.2.1 or 2001:db8::1, with or without a port", ErrAddress)

// maxAddressKey is the length of the longest address key.
const maxAddressKey = len("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff/128")

// Address returns the key of a client address: an IPv4 address itself
// ("192.0.2.1"), or an IPv6 address's /56 network ("2001:db8:0:100::/56").
// IPv4-mapped and NAT64 (64:ff9b::/96, 64:ff9b:1::/96) addresses count as IPv4. In the
// rest of NAT64's 64:ff9b:1::/48, each address is a client. Surrounding space,
// brackets, a port and a zone are dropped, so an [net/http.Request.RemoteAddr]
// can be passed as it is. A key is its own key. Anything else is an
// [ErrAddress].
//
// IPv4 text costs no allocation.
func Address(text string) (string, error) { return DefaultIPv6Prefix.Address(text) }

// Address is the function [Address] with p in place of /56.
func (p IPv6Prefix) Address(text string) (string, error) {
	bits, err := p.bits()
	if err != nil {
		return "", err
	}
	ipv4 := canonicalIPv4(text)
	if ipv4 != "" {
		return ipv4, nil
	}
	var buf [maxAddressKey]byte
	key, err := appendAnyAddress(buf[:0], text, bits)
	return keyString(key, text), err
}

// AppendAddress appends the key that [IPv6Prefix.Address] returns.
func (p IPv6Prefix) AppendAddress(dst []byte, text string) ([]byte, error) {
	bits, err := p.bits()
	if err != nil {
		return dst, err
	}
	ipv4 := canonicalIPv4(text)
	if ipv4 != "" {
		return append(dst, ipv4...), nil
	}
	return appendAnyAddress(dst, text, bits)
}

// ParseAddress returns a client's whole address, from text as [Address] takes it. Use it to
// compare a client with a range. An IPv4-mapped or NAT64 address comes back as IPv4, and
// no address has a zone.
func ParseAddress(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(hostOf(strings.TrimSpace(text)))
	if err != nil || strings.ContainsAny(addr.Zone(), ",;") { // netip takes the rest of a list for a zone.
		return netip.Addr{}, errAddressSyntax
	}
	return clientOf(addr), nil
}

func appendAnyAddress(dst []byte, text string, bits int) ([]byte, error) {
	addr, err := ParseAddress(text)
	if err != nil {
		return appendNetwork(dst, strings.TrimSpace(text), bits)
	}
	return appendClient(dst, addr, bits), nil
}

func (p IPv6Prefix) bits() (int, error) {
	switch {
	case p == 0:
		return int(DefaultIPv6Prefix), nil
	case p < 0 || p > 128:
		return 0, fmt.Errorf("%w: IPv6 prefix of %d bits, want 1 to 128", rollcap.ErrInvalid, p)
	}
	return int(p), nil
}

// clientOf drops an address's zone, and returns the IPv4 address in it if there is one.
func clientOf(addr netip.Addr) netip.Addr {
	if addr.Is4() {
		return addr
	}
	addr = addr.WithZone("")
	if addr.Is4In6() || nat64.Contains(addr) || localNAT64Start.Contains(addr) {
		octets := addr.As16()
		return netip.AddrFrom4([4]byte(octets[12:]))
	}
	return addr
}

// appendClient appends the key of an address from clientOf.
func appendClient(dst []byte, addr netip.Addr, bits int) []byte {
	if addr.Is4() {
		return addr.AppendTo(dst)
	}
	return netip.PrefixFrom(addr, clientBits(addr, bits)).Masked().AppendTo(dst)
}

// clientBits returns how many leading bits of an IPv6 address identify its client.
func clientBits(addr netip.Addr, usual int) int {
	if localNAT64.Contains(addr) {
		return addr.BitLen()
	}
	return usual
}

// appendNetwork accepts an IPv6 key, so that one from a report can be looked up.
func appendNetwork(dst []byte, text string, bits int) ([]byte, error) {
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Bits() != clientBits(network.Addr(), bits) || network.Addr().Unmap().Is4() {
		return dst, errAddressSyntax // netip's error would quote the text.
	}
	if network.IsSingleIP() {
		return appendClient(dst, clientOf(network.Addr()), bits), nil
	}
	return network.Masked().AppendTo(dst), nil
}

// hostOf drops the port and the brackets from text. It works by shape, as each
// failed attempt to parse would allocate an error.
func hostOf(text string) string {
	colon := strings.IndexByte(text, ':')
	if colon >= 0 {
		last := strings.LastIndexByte(text, ':')
		if (last == colon || text[last-1] == ']') && isPort(text[last+1:]) {
			text = text[:last]
		}
	}
	if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' {
		return text[1 : len(text)-1]
	}
	return text
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}
