package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// logins has a good login that must not count, and another that the failures lock out.
const logins = "time,user,result\n1,kai,ok\n2,kai,failed\n3,kai,failed\n4,kai,ok\n5,kai,failed\n6,mira,ok\n"

func TestCountShowsTheGuessesStoppedAndTheLoginsLockedOut(t *testing.T) {
	const args = "--rule user=2/1m --count result=failed --compare 3"
	const want = `6 requests, 1970-01-01 00:00:01 to 00:00:06 UTC
  allowed  4   66.7%
  refused  2   33.3%

Counted    refused 1 of 3 requests (33.3%) with result=failed
Uncounted  refused 1 of 3 requests (33.3%)

Rule user, 2 per 1m: refused 2 requests from 1 of 2 keys
  of which        1 counted, 1 uncounted
  busiest window  4 requests, 1970-01-01 00:00:02 to 00:00:06 UTC
  busiest key     3 requests from kai, 1970-01-01 00:00:02 to 00:00:04 UTC

  refused  uncounted  requests  most refused keys
        2          1         5  kai

  refused  uncounted  requests  keys with uncounted refusals
        2          1         5  kai

  limit  refused  share  counted  uncounted  keys refused
   2/1m        2  33.3%        1          1             1  (current)
   3/1m        0   0.0%        0          0             0
`
	got := mustReplay(t, logins, args)
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	var summary struct {
		Refused, Uncounted int
		RefusedUncounted   int `json:"refused_uncounted"`
	}
	testkit.Must(t, json.Unmarshal([]byte(mustReplay(t, logins, args+" --json")), &summary))
	if summary.Refused != 2 || summary.Uncounted != 3 || summary.RefusedUncounted != 1 {
		t.Errorf("the JSON has %+v", summary)
	}
}

func TestEveryCountMustMatch(t *testing.T) {
	got := mustReplay(t, logins, "--rule 1/1m --count result=ok --count user=mira,noor")
	if !strings.Contains(got, "refused 0 of 1 request (0.0%) with result=ok and user=mira,noor\nUncounted  refused 0 of 5") {
		t.Errorf("got\n%s", got)
	}
}

func TestCountNamesAFieldOnce(t *testing.T) {
	status, _, stderr := call(logins, "replay", "--rule=user=2/1m", "--count=result=ok", "--count=result=failed")
	if status != exitUsage || !strings.Contains(stderr, `--count names "result" twice`) {
		t.Errorf("status %d, stderr %q", status, stderr)
	}
}

func TestMistakesInCount(t *testing.T) {
	for _, c := range []struct {
		count, want string
		status      int
	}{
		{"failed", "FIELD=VALUE", exitUsage},
		{"outcome=failed", `no field is named "outcome"`, exitFailure},
		{"result=fail", `--count matches no request, so nothing would be recorded: the first of 6 has "result" "ok"`, exitFailure},
	} {
		status, stdout, stderr := call(logins, "replay", "--rule=user=2/1m", "--count", c.count)
		if status != c.status || stdout != "" || !strings.Contains(stderr, c.want) {
			t.Errorf("%s: status %d, stdout %q, stderr %q; want %d and %q", c.count, status, stdout, stderr, c.status, c.want)
		}
	}
}
