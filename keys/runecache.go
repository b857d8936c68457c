package keys

import (
	"sync/atomic"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const pageRunes = 256

// A runeCache has the key of each character in the Basic Multilingual Plane. A page is filled
// when it is first needed.
type runeCache struct {
	// fold returns "" for a character that cannot be folded by itself.
	fold  func(rune) string
	pages [1 << 16 / pageRunes]atomic.Pointer[[pageRunes]string]
}

// key returns what fold does, or "" beyond the pages.
func (c *runeCache) key(r rune) string {
	index := uint(r) / pageRunes
	if index >= uint(len(c.pages)) {
		return ""
	}
	page := c.pages[index].Load()
	if page == nil {
		page = new([pageRunes]string)
		for i := range page {
			page[i] = c.fold(rune(index*pageRunes) + rune(i))
		}
		c.pages[index].Store(page)
	}
	return page[uint(r)%pageRunes]
}

// standsAlone reports whether a character never combines with the one before it.
func standsAlone(r rune) bool {
	return !unicode.IsMark(r) && norm.NFKC.PropertiesString(norm.NFKD.String(string(r))).BoundaryBefore()
}
