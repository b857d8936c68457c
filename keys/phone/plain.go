package phone

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/nyaruka/phonenumbers"
)

// plainKey is a short way to the answer of parsedKey, for a possible number that is a plus and
// digits, perhaps in groups, and has no national prefix to drop. Such a key is its own key.
func plainKey(text string) (string, bool) {
	if !strings.HasPrefix(text, "+") || strings.Trim(text[1:], "0123456789 -") != "" {
		return "", false
	}
	key := strings.ReplaceAll(strings.ReplaceAll(text, " ", ""), "-", "")
	for end := len("+1"); end <= len("+999") && end < len(key); end++ {
		c, known := countries()[key[1:end]]
		if known {
			return key, c.isPlain(key[end:])
		}
	}
	return "", false
}

type country struct {
	code int32
	// prefix matches what a parse may drop from the start of a national number, or is nil.
	prefix func() *regexp.Regexp
}

// countries has each country code by its digits.
var countries = sync.OnceValue(func() map[string]country {
	all := map[string]country{}
	tables, _ := phonenumbers.MetadataCollection() // They loaded when the program started.
	for _, region := range tables.GetMetadata() {
		c := country{code: region.GetCountryCode()}
		if region.GetId() != phonenumbers.GetRegionCodeForCountryCode(int(c.code)) {
			continue // A parse goes by the main region of a shared code.
		}
		if prefix := region.GetNationalPrefixForParsing(); prefix != "" {
			c.prefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + prefix + ")") })
		}
		all[strconv.Itoa(int(c.code))] = c
	}
	return all
})

func (c country) isPlain(national string) bool {
	number, err := strconv.ParseUint(national, 10, 64)
	if err != nil || national[0] == '0' || len(national) > phonenumbers.MAX_LENGTH_FOR_NSN || c.prefix != nil && c.prefix().MatchString(national) {
		return false
	}
	return isPossible(&phonenumbers.PhoneNumber{CountryCode: &c.code, NationalNumber: &number})
}
