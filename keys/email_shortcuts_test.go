package keys

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"unicode"
)

// checkUnicodePath reports whether the path took the address.
func checkUnicodePath(t *testing.T, address string) bool {
	t.Helper()
	const before = "k.ept"
	got, ok := appendUnicodeEmail([]byte(before), address)
	if !ok {
		return false
	}
	want, err := foldEmail(address)
	if string(got) != before+want || err != nil {
		t.Fatalf("%+q gives %+q, but %+q and %v by the general path", address, got, want, err)
	}
	return true
}

func TestUnicodePathAgreesOnEveryCharacter(t *testing.T) {
	// Each neighbour ends or starts in a way that some other character could act on.
	neighbours := []string{"a", "I", "İ", "ı", "ß", "Σ", "ΐ", "ǰ", "ŉ", "Й", "\u0307", "\u0345", "ᄀ", "가", "각", "か", "="}
	for r := range rune(1<<16 + 16) {
		if unicode.In(r, unicode.Han, unicode.Hangul) && r > 0x3400 && r < 0xd700 && r%64 != 0 || emailRunes.key(r) == "" {
			continue // of the great uniform blocks, a sample will do
		}
		text := string(r)
		checkUnicodePath(t, strings.Repeat(text, 32)+"@a.test") // as many marks would be broken up
		checkUnicodePath(t, text+strings.Join(neighbours[:10], text)+text+"@a.test")
		for _, neighbour := range neighbours[10:] {
			checkUnicodePath(t, text+neighbour+text+"@a.test")
		}
	}
}

func TestUnicodePathAgreesOnWholeAddresses(t *testing.T) {
	names := []string{"Jü", "用", "ß", ".", ".", "+", "K", "ΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐΐ", "u\u0308", `"`, " ", "@", "\u200b", "\xff", ""}
	domains := []string{
		"Bücher.test", "bu\u0308cher.test", "例子。test.", "GoogleMail.com", "ｇmail.com", "α\u0345\u0301.test", "a..test", "a\xff.test", "",
		strings.Repeat("㌖.", 20) + "test",
	}
	random, taken := rand.New(rand.NewPCG(1, 0)), 0
	for range 10_000 {
		var name string
		for range random.IntN(4) {
			name += names[random.IntN(len(names))]
		}
		if checkUnicodePath(t, name+"@"+domains[random.IntN(len(domains))]) {
			taken++
		}
	}
	if taken < 1000 {
		t.Errorf("the path took only %d addresses", taken)
	}
}

func TestTheCacheOfDomainsChangesNoKey(t *testing.T) {
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 4 * len(recentDomains) { // enough to share places
				for _, format := range []string{"Bücher%d.test", "Bücher%d.test", "bücher%d..test"} {
					domain := fmt.Sprintf(format, i)
					got, gotErr := cachedFoldDomain(domain)
					want, err := foldDomain(domain)
					if got != want || !errors.Is(gotErr, err) {
						t.Errorf("cachedFoldDomain(%q) = %q, %v, want %q, %v", domain, got, gotErr, want, err)
					}
				}
			}
		})
	}
	group.Wait()
}

func TestNoLatin1CharacterIsIgnorable(t *testing.T) {
	for r := range unicode.MaxLatin1 + 1 {
		if unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			t.Errorf("isInvisible passes over %U", r)
		}
	}
}
