package jsonapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode"

	"github.com/rollcap/rollcap"
)

// FuzzBatch compares what the decoder accepts with encoding/json's reading of it.
func FuzzBatch(f *testing.F) {
	f.Add(`{"requests": [{"fields": {"email": "k\u0061i@mail.test", "n": 7, "x": null}, "cost": 2, "peek": true}, {}]}`)
	f.Add(`{"requests": [{"fields": {"a": "", "a": "b"}, "cost": 1e3}], "requests": []}`)
	f.Add(`{"requests": [{"fields": {"a": true}}]} x`)
	f.Fuzz(func(t *testing.T, body string) {
		var d decoder
		d.start(bytes.NewBufferString(body))
		calls := d.batch(nil)
		if err := d.end(); err != nil {
			if !errors.Is(err, rollcap.ErrInvalid) {
				t.Fatalf("error %v, want ErrInvalid", err)
			}
			return
		}
		var want struct {
			Requests []struct {
				Fields map[string]json.RawMessage
				Peek   bool
			}
		}
		if err := json.Unmarshal([]byte(strings.TrimPrefix(body, "\ufeff")), &want); err != nil || len(want.Requests) != len(calls) {
			t.Fatalf("%d calls, but encoding/json has %d and error %v", len(calls), len(want.Requests), err)
		}
		for i, c := range calls {
			if c.Cost < 1 || c.Peek != want.Requests[i].Peek {
				t.Errorf("call %d has cost %d and peek %t", i, c.Cost, c.Peek)
			}
			for _, value := range c.Values {
				raw := want.Requests[i].Fields[value.Name]
				text := string(raw)
				_ = json.Unmarshal(raw, &text) // a value that is no string stays as it is
				if text != value.Text {
					t.Errorf("field %q is %q, want %q", value.Name, value.Text, text)
				}
			}
		}
	})
}

func TestNamesThatDifferOnlyInCaseHaveOneHash(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		if other := unicode.SimpleFold(r); other != r && foldedHash("a"+string(r)) != foldedHash("A"+string(other)) {
			t.Errorf("%q and %q have different hashes", r, other)
		}
	}
}
