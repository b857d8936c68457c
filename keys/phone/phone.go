// Package phone folds the spellings of a phone number into one key, as package keys does
// for other values. It is a package of its own, because its tables are linked into every
// program that imports it and are loaded when that program starts.
//
// A program whose policy files use the kind phone imports it for that effect:
//
//	import _ "github.com/rollcap/rollcap/keys/phone"
package phone

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/nyaruka/phonenumbers"
	"golang.org/x/text/unicode/norm"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/phonekind"
	"github.com/rollcap/rollcap/keys"
)

const (
	// maxBytes leaves room for a number in full-width digits, with an extension.
	maxBytes  = 128
	maxParses = 4
)

var (
	errInternational = fmt.Errorf("%w: want a whole one with + and its country code, such as +1 202 555 0123", keys.ErrPhone)
	errNational      = fmt.Errorf("%w: want a whole one, with its area code or with + and its country code", keys.ErrPhone)
)

func init() { phonekind.Fold, phonekind.IsRegion = Number, isRegion }

// Number returns a phone number in E.164, such as "+442079460123". A number without a
// country code is read as dialled in the region, which is two letters such as "GB". If
// region is "", every number needs its + and country code. An extension is dropped, and
// a key is its own key.
//
// Text that cannot be a whole number in its country is a [keys.ErrPhone], which does not
// quote it. The number need not be in use.
func Number(text, region string) (string, error) {
	region = strings.ToUpper(region)
	bad := errInternational
	if region != "" {
		bad = errNational
		if !isRegion(region) {
			return "", fmt.Errorf("%w: unknown region %q, want a country's two letters, such as GB", rollcap.ErrInvalid, region)
		}
	}
	if len(text) > maxBytes {
		return "", bad
	}
	// A parse drops only one national prefix, so a number with several takes more.
	key := strings.Map(dropFormatting, norm.NFKC.String(text))
	for range maxParses {
		if plain, ok := plainKey(key); ok {
			return plain, nil
		}
		next := parsedKey(key, region)
		if next == "" {
			break
		}
		if next == key {
			return key, nil
		}
		key = next
	}
	return "", bad
}

// parsedKey returns "" for text that is no possible number.
func parsedKey(text, region string) string {
	number, err := phonenumbers.Parse(text, region)
	if err != nil || !isPossible(number) {
		return ""
	}
	return phonenumbers.Format(number, phonenumbers.E164)
}

func isPossible(number *phonenumbers.PhoneNumber) bool {
	return phonenumbers.IsPossibleNumberWithReason(number) == phonenumbers.IS_POSSIBLE
}

func isRegion(region string) bool { return phonenumbers.GetCountryCodeForRegion(region) != 0 }

// dropFormatting removes the invisible marks that come with a number copied from a list of contacts.
func dropFormatting(r rune) rune {
	if unicode.Is(unicode.Cf, r) {
		return -1
	}
	return r
}
