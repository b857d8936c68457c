package console

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcap/rollcap/internal/server/operator"
)

// spell writes any bytes as visible text that unspell turns back into them. A value
// that would mislead, or not survive JSON and a text box, becomes a quoted Go string.
func spell(value string) string {
	switch {
	case strings.ContainsFunc(value, blank):
		return strconv.QuoteToASCII(value)
	case !utf8.ValidString(value) || unspell(value) != value || strings.ContainsFunc(value, unprintable):
		return strconv.Quote(value)
	}
	return value
}

func unprintable(r rune) bool { return !strconv.IsPrint(r) }

// blank reports whether a rune counts as printable, yet shows nothing.
func blank(r rune) bool {
	const emptyBraille = '\u2800'
	return r == emptyBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// unspell reads a value as it was typed. Space around it is taken for a slip in pasting.
func unspell(text string) string {
	text = strings.TrimSpace(text)
	value, err := strconv.Unquote(text)
	if err == nil && text[0] == '"' {
		return value
	}
	return text
}

// A part is a field of a key, with its value spelt.
type part struct {
	Field string `json:"field"`
	Text  string `json:"text"`
}

func partsOf(key operator.Key) []part {
	return each(key, func(p operator.Part) part { return part{p.Field, spell(p.Value)} })
}
