package guard

import (
	"strings"

	"github.com/rollcap/rollcap/keys"
)

// A policy file compares its ranges with a client's whole address, and takes the prefix
// afterwards. So the functions here do not cut an IPv6 address, as those of package keys do.

const allBits keys.IPv6Prefix = 128

// ErrOwnPrefix is for a field whose source has an IPv6 prefix, which would have no effect.
var ErrOwnPrefix = invalidf("the policy file chooses the IPv6 prefix, by a kind such as ip/64: leave IPv6Prefix unset")

// WholeAddress is [keys.Address] without the prefix.
func WholeAddress(text string) (string, error) { return withoutLength(allBits.Address(text)) }

// A ClientFinder is [keys.Client.Key].
type ClientFinder func(remoteAddr string, forwardedFor []string) (string, error)

// WholeClient returns the client's Key method, without the prefix.
func WholeClient(client keys.Client) ClientFinder {
	client.IPv6Prefix = allBits
	return func(remoteAddr string, forwardedFor []string) (string, error) {
		return withoutLength(client.Key(remoteAddr, forwardedFor))
	}
}

func withoutLength(key string, err error) (string, error) {
	return strings.TrimSuffix(key, "/128"), err
}
