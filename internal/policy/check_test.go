package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

func mustPolicy(tb testing.TB, text string) *Policy {
	tb.Helper()
	file, err := Parse("p.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return file.Policies[0]
}

// request reads "name=text name=text".
func request(text string) (values Values) {
	for pair := range strings.FieldsSeq(text) {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, Value{name, text})
	}
	return values
}

// checkOf returns a rule's check for a request.
func checkOf(rule *Rule, values Values, cost int) (rollcap.Check, error) {
	claim, err := rule.Claim(values, cost)
	return rule.Check(claim), err
}

func describe(check rollcap.Check, err error) string {
	switch {
	case errors.Is(err, ErrMissingField) && errors.Is(err, rollcap.ErrInvalid):
		return "missing"
	case errors.Is(err, rollcap.ErrInvalid):
		return "invalid"
	case err != nil:
		return err.Error()
	case check.Skip:
		return "skip"
	case check.Limit != nil:
		return fmt.Sprintf("%s costs %d of %d", check.Key, check.Cost, *check.Limit)
	}
	return fmt.Sprintf("%s costs %d", check.Key, check.Cost)
}

func TestCheck(t *testing.T) {
	for file, requests := range map[string]map[string]string{
		ruleWith("user"): {
			"USER=Kai": "Kai costs 2", "user=": "missing", "game=secret": "missing", "user=" + strings.Repeat("secret", 700): "invalid",
		},
		ruleWith("[user, ip]", "optional: true"): {"user=a ip=10.0.0.1:80": "1:a8:10.0.0.1 costs 2", "ip=secret": "skip", "user=a ip=secret": "invalid"},
		ruleWith("email", "overrides: {Kai+x@Mail.test: 1_000, ops@mail.test: Unlimited, spam@mail.test: blocked}"): {
			"email=KAI@mail.test": "kai@mail.test costs 2 of 1000", "email=ops+1@mail.test": "skip",
			"email=spam@mail.test": "spam@mail.test costs 2 of 0", "email=mira@mail.test": "mira@mail.test costs 2",
		},
		ruleWith("[user, client]", "overrides:", "  [007, 2001:db8::1]: 8", "  true + 10.0.0.1: 9") + "    fields: {client: ip/32/32}": {
			"user=007 client=2001:db8:5::": "3:00713:2001:db8::/32 costs 2 of 8", "user=7 client=2001:db8::1": "1:713:2001:db8::/32 costs 2",
			"user=true client=10.0.0.1": "4:true8:10.0.0.1 costs 2 of 9",
		},
		ruleWith("email", "overrides: {Kai: 8, kai: 9}") + "    fields: {email: text}": {"email=Kai": "Kai costs 2 of 8"},
		ruleWith("user", "overrides:"): {"user=a": "a costs 2"},
		ruleWith("user", "when: {code: [404, 007, 1.50, true, no, 2024-01-01, 'null', 'a,b']}"): {
			"user=a code=404": "a costs 2", "user=a code=007": "a costs 2", "user=a code=1.50": "a costs 2", "user=a code=true": "a costs 2",
			"user=a code=TRUE": "a costs 2", "user=a code=False": "skip",
			"user=a code=no": "a costs 2", "user=a code=2024-01-01": "a costs 2", "user=a code=null": "a costs 2", "user=a code=a,b": "a costs 2",
			"user=a code=7": "skip", "user=a code=1.5": "skip", "user=a code=NO": "skip", "user=a": "skip", "code=200": "skip", "code=404": "missing",
		},
		ruleWith("user", "when: {to: Kai@mail.test, method: POST}") + "    fields: {to: email}": {
			"user=a to=kai+1@mail.test method=POST": "a costs 2", "user=a to=kai@mail.test method=GET": "skip",
			"user=a to=secret method=POST": "invalid", "user=a to=secret method=GET": "skip",
		},
		ruleWith("user", "cost: tokens", "overrides: {bad: blocked}"): {
			"user=a tokens=40": "a costs 40", "user=a tokens=40.0": "a costs 40", "user=a tokens=99999999999999999999": "a costs 1000000001",
			"user=a tokens=0": "skip", "user=bad tokens=0": "bad costs 1 of 0", "user=a": "missing",
			"user=a tokens=-1": "invalid", "user=a tokens=1.5": "invalid", "user=a tokens=1.000": "invalid", "user=a tokens=secret": "invalid",
		},
		ruleWith("user", "cost: tokens", "optional: true", "overrides: {bad: blocked}"): {
			"user=a": "skip", "user=bad": "bad costs 1 of 0", "tokens=secret": "skip", "user=a tokens=secret": "invalid",
		},
		ruleWith("email", "shadow: true", "cost: n", "when: {ip: 10.0.0.1}"): {
			"email=a@b.test n=3 ip=10.0.0.1": "a@b.test costs 3", "email=a@b.test n=3 ip=x": "skip", "email=x n=3 ip=10.0.0.1": "skip",
			"n=3 ip=10.0.0.1": "skip", "email=a@b.test ip=10.0.0.1": "skip", "email=a@b.test n=x ip=10.0.0.1": "skip",
		},
	} {
		rule := &mustPolicy(t, file).Rules[0]
		for text, want := range requests {
			check, err := checkOf(rule, request(text), 2)
			got := describe(check, err)
			if got != want || check.Rule != rule.Name || check.Shadow != strings.Contains(file, "shadow") {
				t.Errorf("%s\n%.80s: got %.80s (rule %q, shadow %v), want %s", file, text, got, check.Rule, check.Shadow, want)
			}
			if err != nil && strings.Contains(err.Error(), "secret") {
				t.Errorf("%.80s: error %q shows the value", text, err)
			}
		}
	}
}

func TestAppendChecks(t *testing.T) {
	p := mustPolicy(t, withRules("{key: team, limit: 1, window: 1s, optional: true}", "{key: user, limit: 1, window: 1s}"))
	kept := []rollcap.Check{{Rule: "kept"}}
	got, err := p.AppendChecks(kept, request("user=a"), 3)
	if err != nil || len(got) != 2 || got[1] != (rollcap.Check{Rule: "user", Key: "a", Cost: 3}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, cost := range map[string]int{"team=a": 1, "user=a": 0} {
		got, err := p.AppendChecks(kept, request(text), cost)
		if !slices.Equal(got, kept) || !errors.Is(err, rollcap.ErrInvalid) {
			t.Errorf("%s at cost %d: got %+v, %v; want an error and no checks", text, cost, got, err)
		}
	}
}

func TestChecksDoNotAllocate(t *testing.T) {
	p := mustPolicy(t, withRules(
		"{key: user, limit: 1, window: 1s, cost: n, when: {method: [GET, POST]}}",
		"{key: email, limit: 1, window: 1s, overrides: {kai@mail.test: 5}}",
		"{key: ip, limit: 1, window: 1s}", "{limit: 1, window: 1s}",
		"{key: absent, limit: 1, window: 1s, shadow: true}",
		"{key: method, limit: 1, window: 1s, shadow: true, cost: absent}"))
	values := request("n=12 method=POST email=kai@mail.test ip=10.0.0.1:80 User=" + strings.Repeat("u", rollcap.MaxKeyBytes))
	checks := make([]rollcap.Check, 0, len(p.Rules))
	var err error
	n := testing.AllocsPerRun(10, func() { _, err = p.AppendChecks(checks, values, 1) })
	if n != 0 || err != nil {
		t.Errorf("%v allocations, error %v", n, err)
	}
}

var foldedKeys = []struct{ key, fields, want string }{
	{"ip", "ip=198.51.100.23", "198.51.100.23"},
	{"ip", "ip=2001:db8:0:1aa::7", "2001:db8:0:100::/56"},
	{"email", "email=Kai.Lee@Mail.test", "kai.lee@mail.test"},
	{"account+ip", "account=alice ip=198.51.100.23", "5:alice13:198.51.100.23"},
}

func TestFoldedKeysLastAndAllocateAtMostOnce(t *testing.T) {
	var first []string
	for _, c := range foldedKeys {
		rule, values := mustRule(t, c.key+"=1/1s"), request(c.fields)
		check, _ := checkOf(rule, values, 1)
		first = append(first, check.Key)
		n := testing.AllocsPerRun(10, func() { _, _ = checkOf(rule, values, 1) })
		if n > 1 {
			t.Errorf("%s: %v allocations", c.fields, n)
		}
	}
	for i, c := range foldedKeys {
		if first[i] != c.want {
			t.Errorf("%s: the first key is now %q, want %q", c.fields, first[i], c.want)
		}
	}
}

func TestKeyClaimIgnoresConditions(t *testing.T) {
	p := mustPolicy(t, ruleWith("email", "optional: true", "shadow: true", "when: {a: b}", "overrides: {kai@mail.test: unlimited}"))
	claim, err := p.KeyClaim(0, request("email=Kai@mail.test"))
	if claim.Key != "kai@mail.test" || err != nil || p.Rules[0].LimitOf(claim) != rollcap.Unlimited || claim.Source != FromOverride {
		t.Errorf("got %+v, %v", claim, err)
	}
	if _, err := p.KeyClaim(0, nil); !errors.Is(err, ErrMissingField) {
		t.Errorf("without the field: got %v", err)
	}
}

func TestARequestToWhichNoRuleApplies(t *testing.T) {
	p := mustPolicy(t, ruleWith("user", "when: {a: b}", "overrides: {kai: unlimited}"))
	for text, none := range map[string]bool{"user=kai": true, "user=kai a=b": false} {
		checks, err := p.AppendChecks(nil, request(text), 1)
		if err != nil || len(checks) != 1 || !checks[0].Skip || NoRuleApplies(checks) != none {
			t.Errorf("%s: got %+v, %v", text, checks, err)
		}
	}
}

func TestAmendOutranksTheFile(t *testing.T) {
	p := mustPolicy(t, ruleWith("user", "optional: true", "overrides: {kai: unlimited}"))
	p.Amend = func(int, Values, string) (*int, *time.Time) { return new(0), nil }
	for text, want := range map[string]string{"user=kai": "kai costs 1 of 0", "": "skip"} {
		checks, err := p.AppendChecks(nil, request(text), 1)
		if got := describe(checks[0], err); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestRefusalsAreByRule(t *testing.T) {
	p := mustPolicy(t, withRules("{key: a, limit: 1, window: 1s, optional: true}", "{key: b, limit: 1, window: 1s, shadow: true}", "{key: c, limit: 1, window: 1s}"))
	checks, _ := p.AppendChecks(nil, request("b=1 c=1"), 1)
	refusedBy, wouldRefuse := p.Refusals(checks, []rollcap.Status{{Refused: true}, {Refused: true}})
	if refusedBy[0] != 0b100 || wouldRefuse[0] != 0b010 {
		t.Errorf("refused by %b, would refuse %b", refusedBy, wouldRefuse)
	}
}

func TestRulesKeyedOn(t *testing.T) {
	p, err := ParseRules([]string{"user=1/1s", "game=1/1s", "user+game=1/1s", "1/1s", "daily:user=1/1d"})
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][]int{
		"User=a": {0, 4}, "user=a game=": {0, 4}, "game=g user=a": {2}, "": {3}, "user=": nil, "user=a team=t": nil,
	} {
		got := p.RulesKeyedOn(request(text))
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestInputs(t *testing.T) {
	p := mustPolicy(t, withRules("{key: account, limit: 1, window: 1s, cost: n, when: {ip: 10.0.0.1}}", "{key: [IP, email], limit: 1, window: 1s}"))
	got, want := p.Inputs(), []Field{accountField, ipField, {Name: "n"}, emailField}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSetKindFoldsAnew(t *testing.T) {
	p := mustPolicy(t, ruleWith("email", "when: {email: Kai@mail.test}", "overrides: {Kai@mail.test: 9}"))
	if err := p.SetKind(Field{Name: "email", Kind: Text}); err != nil {
		t.Fatal(err)
	}
	got := describe(checkOf(&p.Rules[0], request("email=Kai@mail.test"), 1))
	if got != "Kai@mail.test costs 1 of 9" {
		t.Errorf("got %s", got)
	}
	wantError(t, "ip", p.SetKind(Field{Name: "email", Kind: IP}), "in the policy file, line 7: ")
}

func TestOnStoreFailure(t *testing.T) {
	for setting, want := range map[string]bool{"": false, "on_store_failure: refuse": false, "on_store_failure: allow": true} {
		got := mustPolicy(t, ruleWith("ip")+"    "+setting).FailOpen
		if got != want {
			t.Errorf("%q: FailOpen is %v", setting, got)
		}
	}
}

func TestExampleLoadsWithItsSuggestions(t *testing.T) {
	data, err := Read("../../examples/policies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	uncomment := strings.NewReplacer("# on_", "on_", "# overrides", "overrides", "#   ", "  ", "# - ", "- ")
	for text, suggested := range map[string]bool{string(data): false, uncomment.Replace(string(data)): true} {
		file, err := Parse("policies.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		game, err := file.Select("game")
		if err != nil || game.FailOpen != suggested || (game.Rules[0].Overrides() > 0) != suggested || (len(game.Rules) == 3) != suggested {
			t.Errorf("with suggestions %v: got %+v, %v", suggested, game, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, bench := range foldedKeys {
		b.Run(bench.fields, func(b *testing.B) {
			b.ReportAllocs()
			rule, values := mustRule(b, bench.key+"=1/1s"), request(bench.fields)
			for b.Loop() {
				_, _ = checkOf(rule, values, 1)
			}
		})
	}
}
