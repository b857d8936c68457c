// Package wire writes what the commands send out: decisions as JSON, and text
// that is safe to show on a terminal.
package wire

import (
	"encoding/json"
	"math/bits"
	"strconv"
	"time"

	"github.com/rollcap/rollcap"
)

// A RuleSet has bit i set for a policy's rule i.
type RuleSet uint16

const _ RuleSet = 1 << (rollcap.MaxRules - 1) // every rule has a bit

// A DecisionEncoder writes the decisions of one policy. It is safe for
// concurrent use.
type DecisionEncoder struct{ quotedNames []string }

// NewDecisionEncoder returns an encoder for a policy with these rules.
func NewDecisionEncoder(rules []rollcap.Rule) *DecisionEncoder {
	e := &DecisionEncoder{}
	for _, rule := range rules {
		e.quotedNames = append(e.quotedNames, Quote(rule.Name))
	}
	return e
}

// AppendMembers appends a decision's members without the braces, so that the
// caller can add its own. A wait is rounded up to milliseconds. A wait of never
// and the room of a request that no rule limits are null.
func (e *DecisionEncoder) AppendMembers(dst []byte, d rollcap.Decision, refusedBy RuleSet) []byte {
	dst = strconv.AppendBool(append(dst, `"allowed":`...), d.Allowed)
	dst = appendOrNull(append(dst, `,"remaining":`...), int64(d.Remaining), d.Remaining == rollcap.Unlimited)
	waitMillis := (d.RetryAfter + time.Millisecond - 1).Milliseconds()
	dst = appendOrNull(append(dst, `,"retry_after_ms":`...), waitMillis, d.RetryAfter == rollcap.Never)
	dst = append(dst, `,"refused_by":[`...)
	for refusedBy != 0 {
		dst = append(dst, e.quotedNames[bits.TrailingZeros16(uint16(refusedBy))]...)
		if refusedBy &= refusedBy - 1; refusedBy != 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

func appendOrNull(dst []byte, n int64, null bool) []byte {
	if null {
		return append(dst, "null"...)
	}
	return strconv.AppendInt(dst, n, 10)
}

// Quote returns text as a JSON string that is safe to show on a terminal.
func Quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(EscapeJSON(quoted))
}
