package policy

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

func TestTheShortWayForPlainRulesGivesTheSameChecks(t *testing.T) {
	amend := func(rule int, _ Values, _ string) (*int, *time.Time) {
		return []*int{new(rollcap.Unlimited), new(7)}[rule], new(time.Unix(1, 0))
	}
	for _, setting := range []string{
		"public: true", "ban: 1m", "optional: true", "shadow: true", "cost: n", "charge: after", "limit_from: n",
		"when: {n: 1}", "unless: {n: 2}", "tiers: [{when: {n: 2}, limit: 9}]", "overrides: {kai: 9}",
	} {
		p := mustPolicy(t, withRules("{key: ip, limit: 1, window: 1s}", "{key: user, limit: 1, window: 1s, "+setting+"}"))
		for _, p.Amend = range []func(int, Values, string) (*int, *time.Time){nil, amend} {
			for _, user := range []string{"kai", "", strings.Repeat("a", rollcap.MaxKeyBytes+1)} {
				for cost, ip := range []string{"192.0.2.1", "192.0.2.1:80", "2001:db8::1", "bad", ""} {
					values, dst := Values{{"IP", ip}, {"user", user}, {"n", "2"}}, []rollcap.Check{{Rule: "earlier"}}
					got, err := p.AppendChecks(dst, values, cost)
					want, wantErr := p.appendChecks(dst, values, &asking{cost: cost})
					if !reflect.DeepEqual(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
						t.Errorf("%s, %.40v: got %v, %v; want %v, %v", setting, values, got, err, want, wantErr)
					}
				}
			}
		}
	}
}
