package reply

import (
	"strconv"
	"time"

	"github.com/rollcap/rollcap"
)

// The IETF draft's two headers, in the canonical form of net/http. Each is a Structured
// Field list, with an item for each rule.
const (
	RateLimitHeader = "Ratelimit"
	PolicyHeader    = "Ratelimit-Policy"
)

// A Quota says that at most so many units can be spent in so many seconds.
type Quota struct{ Available, Seconds int64 }

// NewQuota returns the quota of a rule that has so much room for a period. A period of 0
// or rollcap.Never stands for the rule's window.
func NewQuota(available int, period, window time.Duration, decision *rollcap.Decision) Quota {
	if period == 0 || period == rollcap.Never {
		period = window
	}
	if !decision.Allowed {
		period = min(period, decision.RetryAfter) // Retry-After must not fall inside the period.
	}
	return Quota{int64(available), RoundUp(period, time.Second)}
}

// TighterThan reports whether q has less room, or the same room for longer.
func (q Quota) TighterThan(other Quota) bool {
	if q.Available != other.Available {
		return q.Available < other.Available
	}
	return q.Seconds > other.Seconds
}

// AppendItem appends a rule's item of the RateLimit header. The name must need no escape.
//
// It gives each figure twice: a and w are the names in draft 12, and r and t in drafts
// 10 and 11. Readers ignore what they do not know.
func (q Quota) AppendItem(dst []byte, rule string) []byte {
	dst = appendItemName(dst, rule)
	a := len(dst)
	dst = strconv.AppendInt(append(dst, ";a="...), q.Available, 10)
	w := len(dst)
	dst = strconv.AppendInt(append(dst, ";w="...), q.Seconds, 10)

	// Copying both parameters and renaming them is about 5% of an admission faster than
	// formatting them again.
	length := len(dst) - a
	dst = append(dst, dst[a:]...)
	dst[a+length+1], dst[w+length+1] = 'r', 't'
	return dst
}

// AppendPolicyItem appends a rule's item of the RateLimit-Policy header. The name must
// need no escape.
func AppendPolicyItem(dst []byte, rule string, limit int, window time.Duration) []byte {
	dst = appendItemName(dst, rule)
	dst = strconv.AppendInt(append(dst, ";q="...), int64(limit), 10)
	if window%time.Second == 0 { // The header can give only whole seconds.
		dst = strconv.AppendInt(append(dst, ";w="...), int64(window/time.Second), 10)
	}
	return dst
}

func appendItemName(dst []byte, rule string) []byte {
	dst = append(dst, '"')
	dst = append(dst, rule...)
	return append(dst, '"')
}
