package keys

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

// appendUnicodeEmail is a short way to the answer of foldEmail, for an unquoted address
// whose name can be folded a character at a time. Without it, such an address takes 10 to
// 20 times as long. For any other text, valid or not, it reports false, and may have
// written to dst's spare capacity.
func appendUnicodeEmail(dst []byte, address string) ([]byte, bool) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 || len(address) > maxEmailChars/2 { // Normalization cannot make a shorter one too long.
		return nil, false
	}
	start, tagStart := len(dst), len(withoutTag(address[:at]))
	for i, r := range address[:at] {
		key := emailRunes.key(r)
		if key == "" {
			return nil, false
		}
		if i >= tagStart {
			continue
		}
		if len(key) == 1 { // This saves about 10% on a mostly Latin name.
			dst = append(dst, key[0])
		} else {
			dst = append(dst, key...)
		}
	}
	domain, err := cachedFoldDomain(address[at+1:])
	if err != nil {
		return nil, false
	}
	if isGmail(domain) {
		name := deleteDots(dst[start:])
		dst = dst[:start+len(name)]
		domain = gmail
	}
	if len(dst) == start {
		return nil, false // There is no name.
	}
	dst = append(dst, '@')
	dst = append(dst, domain...)
	return dst, len(dst)-start <= maxEmailChars
}

var emailRunes = runeCache{fold: foldRune}

// foldRune returns what foldCase does for a character that may stand in an unquoted name and
// never combines with the one before it, and otherwise "".
func foldRune(r rune) string {
	text := string(r)
	if isInvisible(r) || needsQuotes(r) || !norm.NFC.IsNormalString(text) || !standsAlone(r) {
		return ""
	}
	return foldCase(text)
}
