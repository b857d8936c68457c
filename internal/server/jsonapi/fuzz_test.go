package jsonapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// accepted has read decode a body and, if that succeeds, encoding/json too.
func accepted[T any](t *testing.T, body string, read func(*decoder)) (want T, ok bool) {
	var d decoder
	d.start(bytes.NewBufferString(body))
	read(&d)
	if err := d.end(); err != nil {
		if !errors.Is(err, rollcap.ErrInvalid) || strings.Contains(err.Error(), "private") {
			t.Fatalf("error %q, want ErrInvalid that quotes nothing", err)
		}
		return want, false
	}
	if err := json.Unmarshal([]byte(strings.TrimPrefix(body, "\ufeff")), &want); err != nil {
		t.Fatalf("the body was accepted, but encoding/json has error %v", err)
	}
	return want, true
}

func FuzzRefundBody(f *testing.F) {
	for _, seed := range []string{`{"ticket": "priv\u0061te"}`, `{"ticket": null, "ticket": "private"}`, `{"private": 1}`, "\ufeff{\"ticket\":\"a\"}\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		var ticket string
		want, ok := accepted[struct{ Ticket string }](t, body, func(d *decoder) { ticket = d.ticket() })
		if ok && (ticket == "" || ticket != want.Ticket) {
			t.Errorf("the ticket is %q, want %q", ticket, want.Ticket)
		}
	})
}

func FuzzResetBody(f *testing.F) {
	for _, seed := range []string{
		`{"fields": {"user": "private", "n": 1e3, "x": null}, "rules": ["a", "\u0062"]}`, `{"rules": ["private", null]}`, `{"fields": {"private": []}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		var values policy.Values
		var rules []string
		want, ok := accepted[struct {
			Fields map[string]json.RawMessage
			Rules  []string
		}](t, body, func(d *decoder) {
			order := d.reset()
			values, rules = order.Values, order.Rules
		})
		if ok && !slices.Equal(rules, want.Rules) {
			t.Errorf("the rules are %q, want %q", rules, want.Rules)
		}
		for name, raw := range want.Fields {
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // a value that is no string stays as it is
			if string(raw) != "null" && text != "" && values.Get(name) != text {
				t.Errorf("field %q is %q, want %q", name, values.Get(name), text)
			}
		}
	})
}
