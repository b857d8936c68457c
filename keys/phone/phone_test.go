package phone_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/keys"
	"github.com/rollcap/rollcap/keys/phone"
)

func TestNumber(t *testing.T) {
	for _, c := range []struct {
		region, want string
		spellings    []string
	}{
		{"", "+442079460123", []string{"+442079460123", " +44 (0)20 7946 0123", "+44 020-7946-0123", "＋４４２０７９４６０１２３", "tel:+44-20-7946-0123", "+44 20 7946 0123 ext. 5", "\u202a+44\u00a020 7946 0123\u202c"}},
		{"gb", "+442079460123", []string{"020 7946 0123", "(020) 7946.0123", "0044 20 7946 0123", "442079460123"}},
		{"DE", "+493023125000", []string{"030 23125000", "+49 0030 23125000"}},
		{"US", "+12025550123", []string{"(202) 555-0123", "1-202-555-0123", "+1 202 555 0123"}},
		{"", "", []string{"", "020 7946 0123", "+44 20", "+999 123456", "4.42079E+11", strings.Repeat("1", 1<<20)}},
		{"US", "", []string{"555-0123", "secret", "202 555 0123 4"}},
	} {
		for _, text := range c.spellings {
			got, err := phone.Number(text, c.region)
			if got != c.want || errors.Is(err, keys.ErrPhone) != (c.want == "") {
				t.Errorf("Number(%.30q, %q) = %q, %v; want %q", text, c.region, got, err, c.want)
			}
		}
	}
	if _, err := phone.Number("+442079460123", "UK"); !errors.Is(err, rollcap.ErrInvalid) {
		t.Errorf("with an unknown region: got %v", err)
	}
}

func FuzzAKeyIsItsOwnKey(f *testing.F) {
	f.Add("020 7946 0123")
	f.Add("+39 06 6988 0000")
	f.Fuzz(func(t *testing.T, text string) {
		key, err := phone.Number(text, "GB")
		if err != nil {
			return
		}
		if again, err := phone.Number(key, "GB"); again != key {
			t.Errorf("%q is %q, and that is %q, %v", text, key, again, err)
		}
	})
}

func TestOnlyThisPackageLinksTheTables(t *testing.T) {
	for path, want := range map[string]bool{"keys/phone": true, "keys": false, "httplimit": false, "grpclimit": false, "policy": false} {
		imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "github.com/rollcap/rollcap/"+path).Output()
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Contains(string(imports), "phonenumbers"); got != want {
			t.Errorf("%s links the tables: %t", path, got)
		}
	}
}
