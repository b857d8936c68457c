package keys

import (
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// appendWideEmail is the second fast path of foldEmail, for an unquoted address whose
// name can be folded a character at a time. For any other text, valid or not, it
// reports false, and may have written to dst's spare capacity.
func appendWideEmail(dst []byte, address string) ([]byte, bool) {
	at := strings.LastIndexByte(address, '@')
	if at < 0 || len(address) > maxEmailChars/2 { // which no normalization makes too long
		return nil, false
	}
	start, untagged := len(dst), len(withoutTag(address[:at]))
	for i, r := range address[:at] {
		key := runeKey(r)
		switch {
		case key == "":
			return nil, false
		case i >= untagged:
		case len(key) == 1: // spares a call
			dst = append(dst, key[0])
		default:
			dst = append(dst, key...)
		}
	}
	domain, err := foldDomain(address[at+1:])
	if isGmail(domain) {
		dst, domain = dst[:start+len(deleteDots(dst[start:]))], gmail
	}
	named := len(dst) > start
	dst = append(append(dst, '@'), domain...)
	return dst, err == nil && named && len(dst)-start <= maxEmailChars
}

const pageRunes = 256

// runePages has loneKey of each character in the Basic Multilingual Plane. A page is
// filled when it is first needed.
var runePages [1 << 16 / pageRunes]atomic.Pointer[[pageRunes]string]

// runeKey returns what loneKey does, or "" beyond runePages.
func runeKey(r rune) string {
	index := uint(r) / pageRunes
	if index >= uint(len(runePages)) {
		return ""
	}
	page := runePages[index].Load()
	if page == nil {
		page = new([pageRunes]string)
		for i := range page {
			page[i] = loneKey(rune(index*pageRunes) + rune(i))
		}
		runePages[index].Store(page)
	}
	return page[uint(r)%pageRunes]
}

// loneKey returns the caseKey of a character that may stand in an unquoted name and
// never combines with the one before it, and otherwise "".
func loneKey(r rune) string {
	text := string(r)
	if isInvisible(r) || needsQuotes(r) || unicode.IsMark(r) || !norm.NFC.IsNormalString(text) ||
		!norm.NFKC.PropertiesString(norm.NFKD.String(text)).BoundaryBefore() {
		return ""
	}
	return caseKey(text)
}
