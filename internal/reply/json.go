package reply

import (
	"strconv"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply/escape"
)

// A DecisionEncoder writes the decisions of one policy. It is safe for
// concurrent use.
type DecisionEncoder struct{ quotedNames []string }

// NewDecisionEncoder returns an encoder for a policy with these rules.
func NewDecisionEncoder(rules []rollcap.Rule) *DecisionEncoder {
	e := &DecisionEncoder{}
	for _, rule := range rules {
		e.quotedNames = append(e.quotedNames, escape.Quote(rule.Name))
	}
	return e
}

// AppendMembers appends a decision's members without the braces, so that the
// caller can add its own. "remaining" is null if no rule limits the request.
// "would_refuse" appears only if it names a rule, and "banned", "repeated" and "degraded"
// only if true.
func (e *DecisionEncoder) AppendMembers(dst []byte, d rollcap.Decision, refusedBy, wouldRefuse RuleSet) []byte {
	dst = append(dst, `"allowed":`...)
	dst = strconv.AppendBool(dst, d.Allowed)
	dst = append(dst, `,"remaining":`...)
	dst = appendUnits(dst, d.Remaining)
	dst = append(dst, `,"retry_after_ms":`...)
	dst = appendMillis(dst, d.RetryAfter)
	dst = append(dst, `,"refused_by":`...)
	dst = e.appendNames(dst, refusedBy)
	if !wouldRefuse.Empty() {
		dst = append(dst, `,"would_refuse":`...)
		dst = e.appendNames(dst, wouldRefuse)
	}
	if d.Banned {
		dst = append(dst, `,"banned":true`...)
	}
	if d.Repeated {
		dst = append(dst, `,"repeated":true`...)
	}
	if d.Degraded {
		dst = append(dst, `,"degraded":true`...)
	}
	return dst
}

// appendNames appends the rules' names as an array.
func (e *DecisionEncoder) appendNames(dst []byte, rules RuleSet) []byte {
	dst = append(dst, '[')
	start := len(dst)
	for i := range rules.All() {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, e.quotedNames[i]...)
	}
	return append(dst, ']')
}

// appendUnits appends a number, or null for unlimited.
func appendUnits(dst []byte, units int) []byte {
	if units == rollcap.Unlimited {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, int64(units), 10)
}

// appendMillis appends a wait in milliseconds, rounded up, or null for never.
func appendMillis(dst []byte, wait time.Duration) []byte {
	if wait == rollcap.Never {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, RoundUp(wait, time.Millisecond), 10)
}
