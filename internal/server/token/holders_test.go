package token_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/server/token"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// long makes $A and $B long enough to be tokens.
var long = strings.NewReplacer("$A", "aaaaaaaaaaaaaaaa", "$B", "bbbbbbbbbbbbbbbb")

func readHolders(t *testing.T, text string) ([]token.Holder, error) {
	path := filepath.Join(t.TempDir(), "tokens")
	testkit.Must(t, os.WriteFile(path, []byte(long.Replace(text)), 0o600))
	return token.ReadHolders(path)
}

func TestFilesOfTokens(t *testing.T) {
	for text, want := range map[string]string{
		"$A\n":                             "[{admin $A false}]",
		"#$A":                              "[{admin #$A false}]",
		"$A # until May\n$B":               "[{admin $A false} {admin $B false}]",
		"\ufeffana\t$A\r\n\r\nana #$B\r\n": "[{ana $A false} {ana #$B false}]",
		"# desk\nzoë: $A Read-Only # new\n#ben $B": "[{zoë $A true}]",
	} {
		holders, err := readHolders(t, text)
		if got := fmt.Sprint(holders); err != nil || got != long.Replace(want) {
			t.Errorf("%q gave %s and error %v, want %s", text, got, err, want)
		}
	}
}

func TestMistakesInFilesOfTokens(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                              "the file is empty",
		"# nobody yet":                     "only comments",
		"ana $A\nbenjamin.okoro@desk.test": "line 2: some lines have a name",
		"$A\nben $B":                       "line 2: some lines have a name",
		"$A read-only":                     "line 1: want NAME TOKEN",
		"ana $A readonly":                  "line 1: want NAME TOKEN",
		"Ana Lima $A":                      "line 1: want NAME TOKEN",
		"\n\n$A ana":                       "line 3: the token has 3 characters",
		"ana $A\nben $A":                   "line 2: an earlier line has the same token",
		"zo\xeb $A":                        "printable UTF-8",
	} {
		_, err := readHolders(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "aaaa") {
			t.Errorf("%q gave the error %v, want %q and no token", text, err, want)
		}
	}
}

func TestOwnNeverPicksAmongPeople(t *testing.T) {
	for text, want := range map[string]string{"$A\n$B": "$B", "ana $A\nana $B": "$B", "admin $A\nben $B": "$A", "ana $A\nben $B": ""} {
		holders, err := readHolders(t, text)
		testkit.Must(t, err)
		got, err := token.Own(holders)
		if string(got) != long.Replace(want) || (err != nil) != (want == "") {
			t.Errorf("%q gave %q and error %v, want %q", text, got, err, want)
		}
	}
}
