package policy

import (
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"regexp"
	"strings"

	"github.com/rollcap/rollcap/keys"
)

const ipv4Bits = 32

// Client returns the whole address in an ip field's value, as a range of one. The value may
// also be one of the field's keys, and then the result is that network.
func (f Field) Client(text string) (netip.Prefix, error) {
	addr, err := keys.ParseAddress(text)
	if err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	network, networkErr := netip.ParsePrefix(strings.TrimSpace(text))
	if networkErr == nil && network.Addr().Is4() && f.IPv4Prefix != 0 && network.Bits() == f.IPv4Prefix {
		return network.Masked(), nil
	}
	key, err := f.IPv6Prefix.Address(text)
	if err != nil {
		return netip.Prefix{}, err
	}
	return networkOf(key), nil
}

// networkOf returns the addresses that share an ip field's key.
func networkOf(key string) netip.Prefix {
	if !strings.Contains(key, "/") {
		key += "/32"
	}
	return netip.MustParsePrefix(key)
}

// appendNetwork appends the key of a field that has an IPv4 prefix.
func (f *Field) appendNetwork(dst []byte, text string) ([]byte, error) {
	client, err := f.Client(text)
	switch {
	case err != nil:
		return dst, err
	case client.Addr().Is4():
		return netip.PrefixFrom(client.Addr(), f.IPv4Prefix).Masked().AppendTo(dst), nil
	}
	return f.IPv6Prefix.AppendAddress(dst, text)
}

// network returns the clients for whom a value in a policy file stands: a range, or all who
// share an address's key.
func (f *Field) network(value fileValue) (netip.Prefix, error) {
	if value.isRange() {
		return ParseRange(value.text)
	}
	key, err := f.fold(value.text)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%w, or a range such as 10.0.0.0/8: %s", err, wrongKindHint)
	}
	return networkOf(key), nil
}

// narrowedToClient has an IPv4 address in a condition mean one client, on a field whose keys are
// networks. Otherwise exempting an address would exempt its neighbours.
func narrowedToClient(t term, value fileValue) (term, error) {
	addr, err := keys.ParseAddress(value.text)
	isIPv4 := err == nil && addr.Is4()
	if !isIPv4 {
		return t, nil
	}
	if addr == t.network.Addr() {
		return t, fmt.Errorf("it is the first address of a network: write %v for the network, or %v/32 for one client", t.network, addr)
	}
	return term{text: addr.String(), network: netip.PrefixFrom(addr, ipv4Bits)}, nil
}

// isRange reports whether a value of an ip field is meant as several addresses.
func (v fileValue) isRange() bool {
	address, _, _ := strings.Cut(v.text, "%") // A zone's name may have a hyphen.
	return !v.literal && strings.ContainsAny(address, "/*-–")
}

// ParseRange parses a range of addresses in CIDR form, such as 10.0.0.0/8. Its errors show
// the right spelling where there is one, so they may quote the addresses.
func ParseRange(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	network, err := netip.ParsePrefix(text)
	if err != nil {
		meant, ok := guessRange(text)
		if ok {
			return netip.Prefix{}, fmt.Errorf("a range is an address and the length of its prefix: write %v", meant)
		}
		return netip.Prefix{}, errors.New("want an address, or a range such as 10.0.0.0/8 or 2001:db8::/32")
	}
	if network != network.Masked() {
		return netip.Prefix{}, fmt.Errorf("the address has bits beyond its prefix: write %v for the range, or %v for one client", network.Masked(), network.Addr())
	}
	const beforeIPv4 = 128 - ipv4Bits
	client, _ := keys.ParseAddress(network.Addr().String()) // It is an address.
	if client.Is4() && network.Bits() >= beforeIPv4 {
		return netip.Prefix{}, fmt.Errorf("these clients count as IPv4: write %v", netip.PrefixFrom(client, network.Bits()-beforeIPv4))
	}
	return network, nil
}

var (
	starredRange = regexp.MustCompile(`^((?:\d+\.){1,3})\*(?:\.\*)*$`)
	// twoAddresses matches a first and a last address, or an address and a netmask.
	twoAddresses = regexp.MustCompile(`^([\d.]+) *([-–/]) *([\d.]+)$`)
)

// guessRange reads the other ways in which people write a range of IPv4 addresses.
func guessRange(text string) (meant netip.Prefix, ok bool) {
	if match := starredRange.FindStringSubmatch(text); match != nil {
		octets := strings.Count(match[1], ".")
		meant, err := netip.ParsePrefix(fmt.Sprintf("%s%s0/%d", match[1], strings.Repeat("0.", 3-octets), 8*octets))
		return meant, err == nil
	}
	match := twoAddresses.FindStringSubmatch(text)
	if match == nil {
		return meant, false
	}
	first, firstErr := netip.ParseAddr(match[1])
	second, secondErr := netip.ParseAddr(match[3])
	if firstErr != nil || secondErr != nil {
		return meant, false
	}
	var hostBits uint32
	for i, octet := range second.As4() {
		if match[2] == "/" {
			hostBits = hostBits<<8 | uint32(^octet)
		} else {
			hostBits = hostBits<<8 | uint32(octet^first.As4()[i])
		}
	}
	meant = netip.PrefixFrom(first, bits.LeadingZeros32(hostBits))
	return meant, hostBits&(hostBits+1) == 0 && meant == meant.Masked()
}
