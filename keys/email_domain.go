package keys

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// A foldedDomain is a spelling of a valid domain, and its key.
type foldedDomain struct{ spelling, key string }

// recentDomains spares IDNA's work, which is most of an address's, for a domain
// that comes again. A spelling has one place, and takes it from any other.
var (
	recentDomains [256]atomic.Pointer[foldedDomain]
	domainSeed    = maphash.MakeSeed()
)

// foldDomain returns what domainKey does.
func foldDomain(domain string) (string, error) {
	place := &recentDomains[maphash.String(domainSeed, domain)%uint64(len(recentDomains))]
	if known := place.Load(); known != nil && known.spelling == domain {
		return known.key, nil
	}
	domain = strings.Clone(domain) // or the whole request might be kept
	key, err := domainKey(domain)
	if err == nil {
		place.Store(&foldedDomain{domain, key})
	}
	return key, err
}

func domainKey(domain string) (string, error) {
	if !utf8.ValidString(domain) {
		return "", errDomain
	}
	domain, err := idna.Lookup.ToASCII(norm.NFC.String(domain))
	if err == nil {
		// One pass misses the bidi rule for symbols that map to Hebrew letters.
		_, err = idna.Lookup.ToASCII(domain)
	}
	if err != nil {
		return "", errDomain // idna's error quotes the text
	}
	// Only now, as IDNA maps ideographic full stops to dots.
	domain = strings.TrimSuffix(domain, ".")
	for label := range strings.SplitSeq(domain, ".") {
		if label == "" || len(label) > maxLabelBytes {
			return "", errDomain
		}
	}
	return domain, nil
}
