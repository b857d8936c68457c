package policy

import (
	"reflect"

	"github.com/rollcap/rollcap"
)

// isPlain reports whether every request asks the rule for its own cost, on a key of one field
// and under the rule's own limit. It names only the settings that make no difference, so that
// a rule with a new one is not plain.
func (r *Rule) isPlain() bool {
	rest := *r
	rest.Name, rest.Limit, rest.Window, rest.Ban, rest.Key, rest.Public = "", 0, 0, nil, nil, false
	return len(r.Key) == 1 && reflect.ValueOf(rest).IsZero()
}

// appendPlainChecks is a short way to the answer of appendChecks for a policy of plain rules,
// without which middleware from a file takes about 7% longer. It reports false if a value is
// missing or bad, and leaves the error to appendChecks.
func (p *Policy) appendPlainChecks(dst []rollcap.Check, values Values, cost int) ([]rollcap.Check, bool) {
	for i := range p.Rules {
		rule := &p.Rules[i]
		claim := Claim{Key: rule.Key[0].soleKey(rule.Key[0].text(values)), Units: cost}
		if claim.Key == "" {
			return nil, false
		}
		if p.Amend != nil {
			claim.amend(p.Amend(i, values, claim.Key))
		}
		dst = append(dst, rollcap.Check{})
		rule.fillCheck(&dst[len(dst)-1], &claim)
	}
	return dst, true
}
