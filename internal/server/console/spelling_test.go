package console

import (
	"testing"
	"unicode/utf8"
)

func TestSpellingShowsWhatIsHidden(t *testing.T) {
	for value, want := range map[string]string{
		`CORP\kai`: `CORP\kai`, "zoë": "zoë", `"kai"@mail.test`: `"kai"@mail.test`, "`kai`": "`kai`",
		"kai\u3164": `"kai\u3164"`, "kai\ufe0f": `"kai\ufe0f"`, "k\u200bai": `"k\u200bai"`, "  kai  ": `"  kai  "`, "zoë\xff": `"zoë\xff"`,
	} {
		if got := spell(value); got != want {
			t.Errorf("%q is spelt %s, want %s", value, got, want)
		}
	}
}

func TestSpellingKeepsEmoji(t *testing.T) {
	for _, picture := range []string{
		"🙂", "❤\ufe0f", "👍🏽", "👩🏽\u200d💻", "🏳\ufe0f\u200d🌈", "🙂\u200d↔\ufe0f", "1\ufe0f\u20e3", "🇳🇿",
		"🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
	} {
		for value, want := range map[string]string{
			"kai" + picture:    "kai" + picture,
			picture + "\u200d": `"` + picture + `\u200d"`,
		} {
			if got := spell(value); got != want {
				t.Errorf("%+q is spelt %s, want %s", value, got, want)
			}
		}
	}
}

func FuzzSpellingIsVisibleAndExact(f *testing.F) {
	for _, value := range []string{"", "kai", `"`, `""`, `"\xff"`, "\xff", "\ufffd", "\u00a0a", "a\nb", "\u202e", "❤\ufe0f\u200d", "'a'"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		text := spell(value)
		if unspell(text) != value || !utf8.ValidString(text) || hides(text) {
			t.Errorf("%q is spelt %q", value, text)
		}
	})
}
