package console

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rollcap/rollcap/internal/policy/operator"
)

// emoji matches one picture, with the invisible runes that belong inside it: a keycap, a
// region's flag, or pictographs that have a skin tone, a variation selector or joiners.
var emoji = regexp.MustCompile(strings.ReplaceAll(
	`[0-9#*]\x{FE0F}\x{20E3}|\x{1F3F4}[\x{E0061}-\x{E007A}]{5}\x{E007F}|PICTOGRAPH(\x{200D}PICTOGRAPH)*`,
	"PICTOGRAPH", `[©®‼⁉™ℹ〰〽㊗㊙\x{2194}-\x{21AA}\x{231A}-\x{23FA}Ⓜ\x{25AA}-\x{27BF}⤴⤵\x{2B05}-\x{2B55}\x{1F000}-\x{1FAFF}][\x{FE0F}\x{1F3FB}-\x{1F3FF}]?`))

// spell writes any bytes as visible text that unspell turns back into them. A value
// that would mislead, or not survive JSON and a text box, becomes a quoted Go string.
func spell(value string) string {
	if utf8.ValidString(value) && unspell(value) == value && !hides(value) {
		return value
	}
	text, from := `"`, 0
	for _, picture := range emoji.FindAllStringIndex(value, -1) {
		text += escape(value[from:picture[0]]) + value[picture[0]:picture[1]]
		from = picture[1]
	}
	return text + escape(value[from:]) + `"`
}

// hides reports whether text has an invisible rune outside its emoji.
func hides(text string) bool {
	invisible := func(r rune) bool { return !strconv.IsPrint(r) || blank(r) }
	return strings.ContainsFunc(text, invisible) && strings.ContainsFunc(emoji.ReplaceAllString(text, ""), invisible)
}

// escape returns the inside of a Go string.
func escape(text string) string {
	quote := strconv.Quote
	if strings.ContainsFunc(text, blank) {
		quote = strconv.QuoteToASCII
	}
	quoted := quote(text)
	return quoted[1 : len(quoted)-1]
}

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

// A part is a field of a key, with its value spelt. The text is "" if the key is hidden.
type part struct {
	Field string `json:"field"`
	Text  string `json:"text"`
}

func partsOf(key operator.Key) []part {
	return each(key, func(p operator.Part) part { return part{p.Field, spell(p.Value)} })
}
