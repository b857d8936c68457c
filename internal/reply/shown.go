package reply

import (
	"slices"
	"time"

	"github.com/rollcap/rollcap"
)

// maxPublicRules keeps the headers within a proxy's buffer, which in nginx is 4 KiB.
const maxPublicRules = 8

// A ShownRule is a rule as one reply's headers show it.
type ShownRule struct {
	// Name needs no escape in a header.
	Name string
	// Limit is the one that judged the request.
	Limit  int
	Window time.Duration
	Quota  Quota
}

// PublicRules returns the tightest of the public rules that judged a request, in the order
// of their checks. It reuses the memory of buf. The function public returns the named
// rule, or nil if that is not public. A rule with several checks, which must be adjacent,
// is shown by its tightest.
func PublicRules(buf []ShownRule, checks []rollcap.Check, result *rollcap.Result, public func(name string) *rollcap.Rule) []ShownRule {
	shown := buf[:0]
	for i := range checks {
		check, status := &checks[i], &result.Checks[i]
		if status.Remaining == rollcap.Unlimited { // skipped or unjudged
			continue
		}
		rule := public(check.Rule)
		if rule == nil {
			continue
		}
		quota := NewQuota(status.Remaining, status.NextFree, rule.Window, &result.Decision)
		if len(shown) == 0 || shown[len(shown)-1].Name != rule.Name {
			shown = append(shown, ShownRule{})
		} else if !quota.TighterThan(shown[len(shown)-1].Quota) {
			continue
		}
		last := &shown[len(shown)-1]
		last.Name, last.Limit, last.Window, last.Quota = rule.Name, rule.Limit, rule.Window, quota
		if check.Limit != nil {
			last.Limit = *check.Limit
		}
	}
	for len(shown) > maxPublicRules {
		loosest := 0
		for i := range shown {
			if shown[i].Quota.Available >= shown[loosest].Quota.Available {
				loosest = i
			}
		}
		shown = slices.Delete(shown, loosest, loosest+1)
	}
	return shown
}

// AppendRateLimit appends the value of the RateLimit header.
func AppendRateLimit(dst []byte, rules []ShownRule) []byte {
	for i := range rules {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = rules[i].Quota.AppendItem(dst, rules[i].Name)
	}
	return dst
}

// AppendRateLimitPolicy appends the value of the RateLimit-Policy header.
func AppendRateLimitPolicy(dst []byte, rules []ShownRule) []byte {
	for i := range rules {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = AppendPolicyItem(dst, rules[i].Name, rules[i].Limit, rules[i].Window)
	}
	return dst
}
