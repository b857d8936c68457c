package replay

import (
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// optionsInFile takes the members of each rule, as between { and }. The policy's "fields:"
// may come first.
func optionsInFile(t *testing.T, rules ...string) Options {
	t.Helper()
	fields := ""
	if strings.HasPrefix(rules[0], "fields:") {
		fields, rules = rules[0]+", ", rules[1:]
	}
	file, err := policy.Parse("p.yaml", []byte("policies: {p: {"+fields+"rules: [{"+strings.Join(rules, "}, {")+"}]}}"))
	if err != nil {
		t.Fatal(err)
	}
	return Options{Policy: file.Policies[0]}
}

func TestShadowsNeverMakeALineBad(t *testing.T) {
	const access = `192.0.2.1 - - [01/Jan/1970:00:00:05 +0000] "GET / HTTP/1.1" 200 1 `
	options := optionsInFile(t, "key: ip, limit: 9, window: 1m", "key: referer, limit: 0, window: 1m, shadow: true")
	for text, seen := range map[string]int{
		"time,ip\n1,192.0.2.1\n": 0,
		"time,ip,referer\n1,192.0.2.1,a\n2,192.0.2.1,1.7E+12\n3,192.0.2.1,\n": 1,
		access + `"a" "b"` + "\n" + access + `"cut` + "\n":                    1,
		`{"t":1,"ip":"192.0.2.1","referer":"a"}
{"t":2,"ip":"192.0.2.1","referer":["a"]}
{"t":3,"ip":"192.0.2.1","referer":"a","referer":"b"}
`: 1,
	} {
		got := decisionsOf(t, writeLogs(t, text), options)
		if strings.Contains(got, `"allowed":false`) || strings.Count(got, `"would_refuse":["referer"]`) != seen {
			t.Errorf("%sgives\n%s", text, got)
		}
	}
}

func TestBadInputForARule(t *testing.T) {
	options := optionsInFile(t, "key: user, limit: 9, window: 1m, cost: n", "key: team, limit: 9, window: 1m, when: {ip: 192.0.2.1}")
	for text, want := range map[string]string{
		"time,user\n1,a\n":                  `line 1: no field is named "n"`,
		"time,user,n\n1,a,\n":               `line 2: field "n": missing or empty, and rule "user" needs it`,
		"time,user,n\n1,a,many\n":           `line 2: field "n": the cost for rule "user" is not a whole number of 0 or more (found "many")`,
		"time,user,n,ip\n1,a,1,here\n":      `(found "here")`,
		"time,user,n,ip\n1,a,1,192.0.2.1\n": `line 2: field "team": missing`,
	} {
		if _, err := Summarize(t.Context(), writeLogs(t, text), options, 0, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestALaterChargeNeedsACostInSomeRequest(t *testing.T) {
	options := optionsInFile(t, "limit: 9, window: 1m, cost: tokens, charge: after")
	for text, want := range map[string]string{
		"time,tokens\n1,\n2,\n":     `no request has the field "tokens", so rule "all" would charge nothing`,
		"time,tokens\n1,\n2,many\n": `line 3: field "tokens": the cost for rule "all" is not a whole number of 0 or more (found "many")`,
	} {
		if _, err := Summarize(t.Context(), writeLogs(t, text), options, 0, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestASkippedLineLeavesNothingInAnyRule(t *testing.T) {
	options := optionsInFile(t, "key: user, limit: 1, window: 1m, when: {game: chess}", "key: game, limit: 9, window: 1m", "key: ip, limit: 9, window: 1m, ban: 1h")
	options.SkipBad = true
	got := decisionsOf(t, writeLogs(t, "time,user,game,ip\n1,a,chess,nowhere\n2,b,chess,192.0.2.1\n3,a,chess,192.0.2.1\n4,b,chess,192.0.2.1\n"), options)
	const want = `{"line":3,"allowed":true,"remaining":0,"retry_after_ms":0,"refused_by":[]}
{"line":4,"allowed":true,"remaining":0,"retry_after_ms":0,"refused_by":[]}
{"line":5,"allowed":false,"remaining":0,"retry_after_ms":58000,"refused_by":["user"]}
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestSummaryOfLimitsThatDependOnTheRequest(t *testing.T) {
	options := optionsInFile(t, "fields: {net: {from: ip, kind: ip/24/48}}",
		"key: net, limit: 1, window: 1m, limit_from: quota, unless: {ip: 10.0.0.0/8}, "+
			"tiers: [{when: {plan: pro}, limit: 2}, {when: {plan: [partner, null]}, limit: unlimited}]")
	const log = "time,ip,plan\n1,192.0.2.1,pro\n2,192.0.2.2,pro\n3,192.0.2.3,pro\n4,198.51.100.1,free\n5,198.51.100.1,free\n6,198.51.100.1,\n7,10.0.0.1,free\n"
	alternatives, err := ParseAlternatives(options.Policy, []string{"9"})
	testkit.Must(t, err)
	s, err := Summarize(t.Context(), writeLogs(t, log), options, 0, alternatives)
	testkit.Must(t, err)
	var got strings.Builder
	testkit.Must(t, s.WriteText(&got))
	const want = `7 requests, 1970-01-01 00:00:01 to 00:00:07 UTC
  allowed  5   71.4%
  refused  2   28.6%

Rule net, 1 per 1m: refused 2 requests from 2 of 2 keys
  derived field   net is ip read as ip/24/48
  not when        ip is 10.0.0.0/8
  limit from      quota, if the request has it
  tier            2 when plan is pro
  tier            unlimited when plan is partner or absent
  other limits    applied to 4 requests, and refused 1
  no request has the field quota: if the log calls it something else, pass --field
  busiest window  6 requests, 1970-01-01 00:00:01 to 00:00:06 UTC
  busiest key     2 requests from 198.51.100.0/24 (among those limited to 1), 1970-01-01 00:00:04 to 00:00:05 UTC

  limit  refused  share  keys refused
   1/1m        2  28.6%             2  (current)
   9/1m        1  14.3%             1
  Each takes the place of 1 only. Other limits stay, with the row's window.
`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
	const wantSettings = `{"key":["net"],"derived":[{"field":"net","from":"ip","kind":"ip/24/48"}],"unless":[{"field":"ip","values":["10.0.0.0/8"]}],` +
		`"limit_from":"quota","tiers":[{"when":[{"field":"plan","values":["pro"]}],"limit":2},` +
		`{"when":[{"field":"plan","values":["partner"],"absent":true}],"limit":null}]}`
	wantEqual(t, "the settings", asJSON(t, s.Rules[0].Settings), wantSettings)
}

func TestSummaryTextNamesARulesTerms(t *testing.T) {
	options := optionsInFile(t,
		"key: user, limit: 5, window: 1m, cost: n, shadow: true, overrides: {vip: 99}",
		"limit: 9, window: 1m, when: {metod: [GET, PUT], user: a}")
	s, err := Summarize(t.Context(), writeLogs(t, "time,user,n,method\n1,a,4,GET\n2,a,4,GET\n3,vip,50,GET\n"), options, 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := s.WriteText(&got); err != nil {
		t.Fatal(err)
	}
	const want = `3 requests, 1970-01-01 00:00:01 to 00:00:03 UTC
  allowed  3  100.0%
  refused  0    0.0%
  shadow rules would refuse 1 of those allowed

Shadow rule user, 5 per 1m: would refuse 1 request from 1 of 2 keys
  cost refused    4 of 58 n (6.9%)
  cost from       n
  overrides       1
  other limits    applied to 1 request, and would refuse 0
  busiest window  58 n, 1970-01-01 00:00:01 to 00:00:03 UTC
  busiest key     8 n from a (among those limited to 5), 1970-01-01 00:00:01 to 00:00:02 UTC

  would refuse  requests  most refused keys
             1         2  a

Rule all, 9 per 1m for all requests together: refused 0 requests
  only when       metod is GET or PUT, and user is a
  applied to nothing, and no request has the field metod: if the log calls it something else, pass --field
`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}
