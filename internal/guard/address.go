package guard

import (
	"strings"

	"github.com/rollcap/rollcap/keys"
)

// A policy file compares its ranges with a client's whole address, and takes the prefix
// afterwards. So the functions here do not cut an IPv6 address, as those of package keys do.

// AllBits is the prefix that keeps a whole address.
const AllBits keys.IPv6Prefix = 128

// ErrOwnPrefix is for a field whose source has an IPv6 prefix, which would have no effect.
var ErrOwnPrefix = invalidf("the policy file chooses the IPv6 prefix, by a kind such as ip/64: leave IPv6Prefix unset")

// WholeAddress is [keys.Address] without the prefix.
func WholeAddress(text string) (string, error) { return WithoutLength(AllBits.Address(text)) }

// WithoutLength turns the key of an address with [AllBits] into the address.
func WithoutLength(key string, err error) (string, error) {
	return strings.TrimSuffix(key, "/128"), err
}
