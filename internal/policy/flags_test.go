package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

var (
	emailField   = Field{Name: "email", Kind: Email}
	ipField      = Field{Name: "ip", Kind: IP}
	accountField = Field{Name: "account"}
)

func ruleOf(name string, limit int, window time.Duration, key ...Field) Rule {
	return Rule{Rule: rollcap.Rule{Name: name, Limit: limit, Window: window}, Key: key}
}

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.200q: got error %v, want %q", input, err, want)
	}
}

func TestParseRules(t *testing.T) {
	for text, want := range map[string]Rule{
		"email=3/1h":               ruleOf("email", 3, time.Hour, emailField),
		"account+ip=5/15m":         ruleOf("account+ip", 5, 15*time.Minute, accountField, ipField),
		"500/1m":                   ruleOf("all", 500, time.Minute),
		"total:0/d":                ruleOf("total", 0, day),
		" r : account + ip = 5/ h": ruleOf("r", 5, time.Hour, accountField, ipField),
		"IP=1_000/1s":              ruleOf("IP", 1000, time.Second, Field{Name: "IP", Kind: IP}),
		"user.email=1/1s":          ruleOf("user.email", 1, time.Second, Field{Name: "user.email"}),
		"X-Api Key=1/1s":           ruleOf("X-Api Key", 1, time.Second, Field{Name: "X-Api Key"}),
		"r:cs:a=b/c=1/1s":          ruleOf("r", 1, time.Second, Field{Name: "cs:a=b/c"}),
	} {
		got, err := ParseRules([]string{text})
		if err != nil || got.Name != "default" || !reflect.DeepEqual(got.Rules, []Rule{want}) {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestParseRulesRefuses(t *testing.T) {
	var many []string
	for i := range rollcap.MaxRules + 1 {
		many = append(many, fmt.Sprintf("f%d", i))
	}
	for texts, want := range map[string]string{
		"":                       "no rules",
		"email":                  "is not LIMIT/WINDOW",
		"email=3":                "is not LIMIT/WINDOW",
		"email=3/60":             `rule "email=3/60": window "60" needs a unit`,
		"email=/1h":              "want a whole number",
		"email=-1/1h":            "want a whole number",
		"email=1,000/1h":         "want a whole number",
		"email=010/1h":           "remove the leading zero",
		"1000000001/1h":          "want 0 to 1000000000",
		"99999999999999999999/h": "want 0 to 1000000000",
		"=3/1h":                  "field name is empty",
		"a+=3/1h":                "field name is empty",
		"“email”=3/1h":           "starts with a quotation mark",
		":3/1h":                  "rule name is empty",
		"ip+IP=3/1h":             "in the key twice",
		"a\x1b=3/1h":             `"a\x1b" has an invisible`,
		"ip=5/10s ip=100/1h":     `two rules are named "ip": give one a name of its own, as in burst:ip=5/10s`,

		strings.Join(many, "=1/1s ") + "=1/1s": "at most 256 rules",
		strings.Join(many, "+") + "=1/1s":      "over 16 fields",
	} {
		_, err := ParseRules(strings.Fields(texts))
		wantError(t, texts, err, want)
	}
}

func TestParseField(t *testing.T) {
	for text, want := range map[string]Field{
		"client=ip":      {Name: "client", Kind: IP},
		"client = IP/64": {Name: "client", Kind: IP, IPv6Prefix: 64},
		"email=text":     {Name: "email", Kind: Text},
		"Sent To=email":  {Name: "Sent To", Kind: Email},
		"peer.v6=ip/128": {Name: "peer.v6", Kind: IP, IPv6Prefix: 128},
	} {
		got, err := ParseField(text)
		if got != want || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"client":          "is not FIELD=KIND",
		"=ip":             "field name is empty",
		"client=address":  "unknown kind",
		"client=email/64": "unknown kind",
		"client=ip/0":     "want ip/33 to ip/128",
		"client=ip/129":   "want ip/33 to ip/128",
		"client=ip/":      "want ip/33 to ip/128",
	} {
		_, err := ParseField(text)
		wantError(t, text, err, want)
	}
}

func TestPolicyFieldsAndKinds(t *testing.T) {
	policy, err := ParseRules([]string{"client+email=1/1s", "2/1m", "account+client=3/1h"})
	if err != nil {
		t.Fatal(err)
	}
	if err := policy.SetKind(Field{Name: "CLIENT", Kind: IP, IPv6Prefix: 48}); err != nil {
		t.Fatal(err)
	}
	wantFields := []Field{{Name: "client", Kind: IP, IPv6Prefix: 48}, emailField, accountField}
	got := policy.Inputs()
	if !slices.Equal(got, wantFields) {
		t.Errorf("Inputs() = %+v, want %+v", got, wantFields)
	}
	wantRules := []rollcap.Rule{
		{Name: "client+email", Limit: 1, Window: time.Second},
		{Name: "all", Limit: 2, Window: time.Minute},
		{Name: "account+client", Limit: 3, Window: time.Hour},
	}
	gotRules := policy.LimiterRules()
	if !slices.Equal(gotRules, wantRules) {
		t.Errorf("LimiterRules() = %+v, want %+v", gotRules, wantRules)
	}
	wantError(t, "peer", policy.SetKind(Field{Name: "peer"}), `one of "client", "email", "account"`)
}
