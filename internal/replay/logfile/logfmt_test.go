package logfile

import (
	"strings"
	"testing"
)

func TestLogfmt(t *testing.T) {
	user := fields("user")
	runLogCases(t, []logCase{
		{"two times", "time=1 user=a\nuser=b  slow ts=9\ttime=2 ", user, lines(`failed: line 1: *--time: "time", "ts"`)},
		{"any order", "time=1 user=a\nuser=b  slow\ttime=2 ", user, lines(`1 1000000 ["a"] 1`, `2 2000000 ["b"] 1`)},
		{"quotes", `time="1970-01-01 00:00:01" msg="user=x \" user=y" User="a \"b\"\u00e9"`, user, lines(`1 1000000 ["a \"b\"é"] 1`)},
		{"unknown escape", `time=1 user="HQ\kai"`, user, lines(`1 1000000 ["HQ\\kai"] 1`)},
		{"equals in a value", `time=1 url=/?user=x user=a=b`, user, lines(`1 1000000 ["a=b"] 1`)},
		{"missing", "time=1 user=\ntime=1 user=-\ntime=1 x=y", user, lines(`1 1000000 [""] 1`, `2 1000000 [""] 1`, `3 1000000 [""] 1`)},
		{"a level called at", `at=info time=1`, fields(), lines("1 1000000 [] 1")},
		{"twice", "time=1 user=a user=a\ntime=1 user=a user=b", user, lines("1 *", `2: field "user" is given twice*`)},
		{"other lines", "time=1 user=a\npanic: oops\ntime=1 user=\"a", user, lines("1 *", "2: not a line of name=value*", "3: *not closed")},
	})
}

// FuzzLogfmt checks that cutting pairs always moves on. FuzzWrittenValues checks the values.
func FuzzLogfmt(f *testing.F) {
	f.Add(`a=b c="d \" e"f g = ="`)
	f.Fuzz(func(t *testing.T, text string) {
		readAll(strings.NewReader("time=1 a=b\n"+text), fields("a"))
		if _, _, rest, _ := cutPair(text); text != "" && len(rest) >= len(text) {
			t.Errorf("%q: nothing was cut", text)
		}
	})
}
