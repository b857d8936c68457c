package reply

import (
	"iter"
	"time"

	"github.com/rollcap/rollcap"
)

// A Usage is one rule's view of a request.
type Usage struct {
	// Rule is the rule's index.
	Rule int
	// Limit is the request's own, and may be [rollcap.Unlimited].
	Limit  int
	Window time.Duration
	rollcap.Status
}

// AppendUsages appends the member "rules", which explains a decision.
func (e *DecisionEncoder) AppendUsages(dst []byte, usages iter.Seq[Usage]) []byte {
	dst = append(dst, `"rules":[`...)
	start := len(dst)
	for u := range usages {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, `{"name":`...)
		dst = append(dst, e.quotedNames[u.Rule]...)
		dst = append(dst, `,"limit":`...)
		dst = appendUnits(dst, u.Limit)
		dst = append(dst, `,"window_ms":`...)
		dst = appendMillis(dst, u.Window)
		dst = append(dst, `,"remaining":`...)
		dst = appendUnits(dst, u.Remaining)
		dst = append(dst, `,"retry_after_ms":`...)
		dst = appendMillis(dst, u.RetryAfter)
		if u.Banned {
			dst = append(dst, `,"banned":true`...)
		}
		dst = append(dst, '}')
	}
	return append(dst, ']')
}
