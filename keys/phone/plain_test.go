package phone

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAPlainKeyIsTheOneThatAParseGives(t *testing.T) {
	random, plain := rand.New(rand.NewPCG(1, 1)), 0
	for code := range 1000 {
		for length := range 10 * 20 {
			text := "+" + strconv.Itoa(code)
			for range length % 20 {
				text += []string{"", "", "", "", " ", "-"}[random.IntN(6)] + strconv.Itoa(random.IntN(10))
			}
			key, ok := plainKey(text)
			if !ok {
				continue
			}
			plain++
			if parsedKey(text, "GB") != key || parsedKey(key, "") != key {
				t.Errorf("%q is %q, but a parse gives %q", text, key, parsedKey(text, "GB"))
			}
		}
	}
	if plain < 1000 {
		t.Errorf("only %d numbers were plain", plain)
	}
}
