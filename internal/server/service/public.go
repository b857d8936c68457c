package service

import (
	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// PublicHeaders returns the values of RateLimit and RateLimit-Policy for a proxy's client.
// They describe the public rules that judged its request, and are "" if none did.
func (p *Policy) PublicHeaders(checks []rollcap.Check, result *rollcap.Result) (rateLimit, policies string) {
	shown := reply.PublicRules(nil, checks, result, p.publicRule)
	return string(reply.AppendRateLimit(nil, shown)), string(reply.AppendRateLimitPolicy(nil, shown))
}

func (p *Policy) publicRule(name string) *rollcap.Rule {
	rule := &p.Rules[p.RuleIndex(name)]
	if !rule.Public {
		return nil
	}
	return &rule.Rule
}
