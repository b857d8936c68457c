package httplimit

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// Fixed values are shared among replies. They have no spare capacity, so adding to
// one copies it.
var (
	noStore     = []string{"no-store"}
	problemType = []string{reply.ProblemType}
	pageType    = []string{"text/html; charset=utf-8"}
)

// A headerWriter writes a decision as headers. RateLimit and RateLimit-Policy are the
// Structured Field lists of the IETF draft, with an item for each rule.
type headerWriter struct {
	// rules and policy, the value of RateLimit-Policy, are nil for a policy from a file.
	// There they depend on the request.
	rules      []headerRule
	policy     []string
	xRateLimit bool
}

// A headerRule is a rule as the headers show it.
type headerRule struct {
	name      string // printable ASCII that needs no escape in a header, JSON or HTML
	limit     int
	window    time.Duration
	disclosed bool
}

func (hw *headerWriter) setRules(rules []rollcap.Rule, keys []Key) error {
	var all []reply.ShownRule
	for i, r := range rules {
		name := percentEncode(cmp.Or(r.Name, "default"))
		if slices.ContainsFunc(hw.rules, func(r headerRule) bool { return strings.EqualFold(r.name, name) }) {
			return fmt.Errorf("%w: rule %q differs from another only in case, which headers ignore", rollcap.ErrInvalid, r.Name)
		}
		hw.rules = append(hw.rules, headerRule{name, r.Limit, r.Window, keys[i].disclosed})
		all = append(all, reply.ShownRule{Name: name, Limit: r.Limit, Window: r.Window})
	}
	hw.policy = []string{string(reply.AppendRateLimitPolicy(nil, all))}
	return nil
}

func percentEncode(name string) string {
	var encoded []byte
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || strings.IndexByte(`"\%,;<>&'`, b) >= 0 {
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		} else {
			encoded = append(encoded, b)
		}
	}
	return string(encoded)
}

// set adds the headers of the result in a workspace.
func (hw *headerWriter) set(h http.Header, b *binding, work *workspace) {
	result := &work.result
	var batch headerBatch
	batch.text = work.buf[:0]
	policy := hw.policy
	if b.FromFile() {
		work.shown = reply.PublicRules(work.shown, work.checks, result, b.PublicRule)
		policy = work.lastPolicy.of(work.shown)
		batch.text = reply.AppendRateLimit(batch.text, work.shown)
	} else {
		batch.text = hw.appendRateLimit(batch.text, work)
	}
	showsQuota := len(batch.text) > 0
	batch.end(reply.RateLimitHeader)
	if hw.xRateLimit && showsQuota {
		addXRateLimit(&batch, work.shown, result.Allowed, h)
	}
	if !result.Allowed {
		batch.text = reply.AppendRetryAfter(batch.text, result.RetryAfter)
		batch.end("Retry-After")
	}
	var outerLimits, outerPolicies []string
	if len(h) > 0 { // Skipping an empty map saves about 8% of an admission's time.
		outerLimits, outerPolicies = h[reply.RateLimitHeader], h[reply.PolicyHeader]
	}
	batch.apply(h)
	work.buf = batch.text
	if policy != nil {
		h[reply.PolicyHeader] = policy
	}
	if !result.Allowed {
		h["Cache-Control"] = noStore
	}
	if outerPolicies != nil && policy != nil {
		keepOuterItems(h, reply.RateLimitHeader, outerLimits, policy, showsQuota)
		keepOuterItems(h, reply.PolicyHeader, outerPolicies, policy, true)
	}
}

// A policyValue is a value of RateLimit-Policy, and the rules that it describes.
type policyValue struct {
	rules []reply.ShownRule
	value []string
}

// of returns the value for some rules, or nil for none. Most requests have the rules of the
// one before, and reusing its value saves about a tenth of their time.
func (p *policyValue) of(rules []reply.ShownRule) []string {
	if len(rules) == 0 {
		return nil
	}
	same := len(rules) == len(p.rules)
	for i := 0; same && i < len(rules); i++ {
		a, b := &rules[i], &p.rules[i]
		same = a.Name == b.Name && a.Limit == b.Limit && a.Window == b.Window
	}
	if !same {
		var buf [128]byte
		p.rules, p.value = append(p.rules[:0], rules...), []string{string(reply.AppendRateLimitPolicy(buf[:0], rules))}
	}
	return p.value
}

// hidePrivateRefusals leaves private rules unnamed if a disclosed one refuses too.
// Otherwise a caller who is refused anyway could learn, at no cost, whether other
// people's keys are at their limits.
func (hw *headerWriter) hidePrivateRefusals(result *rollcap.Result) {
	disclosedRefuses := false
	for i := range hw.rules {
		if hw.rules[i].disclosed && result.Checks[i].Refused {
			disclosedRefuses = true
		}
	}
	if !disclosedRefuses {
		return
	}
	for i := range hw.rules {
		if !hw.rules[i].disclosed {
			result.Checks[i].Refused = false
		}
	}
}

// appendRateLimit appends the value of the RateLimit header to an empty buffer. It lists the
// rules in work.shown only if the X-RateLimit headers need them, which saves about 5%.
func (hw *headerWriter) appendRateLimit(dst []byte, work *workspace) []byte {
	result := &work.result
	work.shown = work.shown[:0]
	for i := range hw.rules {
		r, status := &hw.rules[i], &result.Checks[i]
		available, period := status.Remaining, status.NextFree
		judged := available != rollcap.Unlimited
		if !judged || !r.disclosed && !status.Refused {
			continue
		}
		if !r.disclosed {
			available, period = 0, status.RetryAfter // This tells no more than the refusal itself.
		}
		quota := reply.NewQuota(available, period, r.window, &result.Decision)
		if len(dst) > 0 {
			dst = append(dst, ", "...)
		}
		dst = quota.AppendItem(dst, r.name)
		if hw.xRateLimit {
			work.shown = append(work.shown, reply.ShownRule{Name: r.name, Limit: r.limit, Window: r.window, Quota: quota})
		}
	}
	return dst
}

// addXRateLimit describes the rule with the tightest quota. On an admission it leaves
// the headers of an outer guard that has less room.
func addXRateLimit(batch *headerBatch, shown []reply.ShownRule, admitted bool, outer http.Header) {
	tightest := &shown[0]
	for i := range shown {
		if shown[i].Quota.TighterThan(tightest.Quota) {
			tightest = &shown[i]
		}
	}
	if admitted && outerRemaining(outer) < tightest.Quota.Available {
		return
	}
	nowRoundedUp := time.Now().Add(time.Second - 1).Unix()
	batch.addNumber("X-Ratelimit-Limit", int64(tightest.Limit))
	batch.addNumber("X-Ratelimit-Remaining", tightest.Quota.Available)
	batch.addNumber("X-Ratelimit-Reset", nowRoundedUp+tightest.Quota.Seconds)
}
