package keys

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/rollcap/rollcap"
)

var (
	errUsernameEmpty   = fmt.Errorf("%w: it has nothing visible", ErrUsername)
	errUsernameControl = fmt.Errorf("%w: it has a control character or is not UTF-8", ErrUsername)
	errUsernameLong    = fmt.Errorf("%w: it has over %d bytes", ErrUsername, rollcap.MaxKeyBytes)
)

// Username returns the key of a user name. It folds case, width and Unicode form, and
// drops surrounding space and invisible characters, so "Admin", " ADMIN" and "ａｄｍｉｎ"
// are all "admin". Accents still count. A key is its own key. A name with nothing
// visible, with a control character, or of over [rollcap.MaxKeyBytes] is an [ErrUsername].
//
// Lower-case ASCII costs no allocation.
func Username(text string) (string, error) {
	text = strings.TrimSpace(text)
	plain, capitals := scanASCII(text)
	switch {
	case !plain:
		return foldUsername(text)
	case !capitals:
		return text, nil
	}
	var buf [64]byte
	return string(appendLowered(buf[:0], text)), nil
}

// AppendUsername appends the key that [Username] returns.
func AppendUsername(dst []byte, text string) ([]byte, error) {
	text = strings.TrimSpace(text)
	plain, _ := scanASCII(text)
	if plain {
		return appendLowered(dst, text), nil
	}
	key, err := foldUsername(text)
	return append(dst, key...), err
}

// scanASCII reports whether a name is valid and all ASCII, and whether it has capitals.
func scanASCII(name string) (plain, capitals bool) {
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' {
			return false, false
		}
		capitals = capitals || c-'A' < 26
	}
	return name != "" && len(name) <= rollcap.MaxKeyBytes, capitals
}

func appendLowered(dst []byte, ascii string) []byte {
	for _, c := range []byte(ascii) {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

func foldUsername(name string) (string, error) {
	if len(name) > rollcap.MaxKeyBytes {
		return "", errUsernameLong
	}
	key, ok := foldEachRune(name)
	if !ok {
		if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return "", errUsernameControl
		}
		key = foldName(name)
	}
	name = strings.TrimSpace(key)
	switch {
	case name == "":
		return "", errUsernameEmpty
	case len(name) > rollcap.MaxKeyBytes:
		return "", errUsernameLong
	}
	return name, nil
}

func foldName(name string) string {
	// Normalizing a long run of marks puts an invisible joiner into it, so they go last too.
	return dropIgnorable(foldCase(norm.NFKD.String(dropIgnorable(name))))
}

var usernameRunes = runeCache{fold: func(r rune) string {
	if r == utf8.RuneError || unicode.IsControl(r) || !standsAlone(r) {
		return ""
	}
	return foldName(string(r))
}}

// foldEachRune is a short way to the answer of foldName, which takes 20 times as long. It
// reports false for a name that cannot be folded a character at a time.
func foldEachRune(name string) (string, bool) {
	folded := make([]byte, 0, 64)
	for _, r := range name {
		key := usernameRunes.key(r)
		if key == "" {
			return "", false
		}
		folded = append(folded, key...)
	}
	return string(folded), true
}

// dropIgnorable removes the characters that show nothing, which databases commonly ignore
// when they compare names.
func dropIgnorable(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, name)
}
