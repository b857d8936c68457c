package keys

import (
	"errors"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/rollcap/rollcap"
)

func TestUsername(t *testing.T) {
	for want, spellings := range map[string][]string{
		"admin":   {"admin", "Admin", " ADMIN\t\n", "ａｄｍｉｎ", "\u00a0admin\u3000", "ad\u200bmin", "\ufeff admin", "admİn", "admın", "𝐀dmin", "ad\u00admin"},
		"josé":    {"José", "JOSE\u0301"},
		"strasse": {"Straße", "STRASSE"},
		"kai lee": {"Kai Lee", "kai\u00a0lee"},
		"ガ":       {"ｶﾞ"},
		"":        {"", " ", "\u200b", "a\x00", "a\nb", "caf\xe9", strings.Repeat("a", rollcap.MaxKeyBytes+1), strings.Repeat("ﷺ", 1000)},
	} {
		for _, text := range spellings {
			got, err := Username(text)
			if got != want || errors.Is(err, ErrUsername) != (want == "") {
				t.Errorf("Username(%.20q) = %.20q, %v; want %q", text, got, err, want)
			}
			if appended, _ := AppendUsername([]byte("kept"), text); string(appended) != "kept"+want {
				t.Errorf("AppendUsername(%.20q) = %.20q", text, appended)
			}
		}
	}
}

// checkUsername checks that a key is its own key, and that of its text in another Unicode form.
func checkUsername(t *testing.T, text string) {
	checkEachRune(t, text)
	key, err := Username(text)
	if err != nil || len(text) > 25 { // Normalizing splits a longer run of marks.
		return
	}
	for _, spelling := range []string{key, norm.NFKC.String(text), norm.NFD.String(text)} {
		if again, err := Username(spelling); again != key {
			t.Errorf("%+q is %+q, but %+q is %+q, %v", text, key, spelling, again, err)
		}
	}
}

func TestEveryCharacterOfAUsernameFoldsOnce(t *testing.T) {
	for r := range rune(0x20000) {
		if unicode.IsGraphic(r) {
			checkUsername(t, "a"+string(r))
		}
	}
}

func TestFoldingEachCharacterGivesTheSameUsername(t *testing.T) {
	for r := range rune(0x10000) {
		if unicode.Is(unicode.Han, r) && r%64 != 0 {
			continue
		}
		// These take a dot, an accent, a vowel or a voicing mark from what follows.
		for _, before := range []string{"I", "ᾼ", "ᄀ", "가", "ｶ", string(r)} {
			checkEachRune(t, before+string(r)+"Σ")
		}
	}
}

func checkEachRune(t *testing.T, text string) {
	if key, ok := foldEachRune(text); ok && key != foldName(text) {
		t.Errorf("%+q is %+q, but the long way %+q", text, key, foldName(text))
	}
}

func FuzzUsername(f *testing.F) {
	for _, seed := range []string{"Admin", "İ\u0307", "ᾼ\u0301", "¨a"} {
		f.Add(seed)
	}
	f.Fuzz(checkUsername)
}
