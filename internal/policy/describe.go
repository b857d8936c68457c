package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap"
)

// maxDescribed is the most values of a condition that its description lists.
const maxDescribed = 8

// String puts the conditions into words, as in "method is POST or PUT, and account is absent".
// Like every description it has the file's own text, which the caller must escape.
func (cs Conditions) String() string {
	words := make([]string, len(cs))
	for i, c := range cs {
		values := slices.Clone(c.Values[:min(len(c.Values), maxDescribed)])
		if len(c.Values) > maxDescribed {
			values = append(values, fmt.Sprintf("%d more", len(c.Values)-maxDescribed))
		}
		if c.Null {
			values = append(values, "absent")
		}
		words[i] = c.Field.Name + " is " + strings.Join(values, " or ")
	}
	return strings.Join(words, ", and ")
}

// phrases collects a description.
type phrases []string

func (p *phrases) addIf(is bool, format string, args ...any) {
	if is {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

// Details puts into words each of the rule's settings beyond its name, key, limit and window.
// The sources of its limit come in the order in which they count.
func (r *Rule) Details() []string {
	var details phrases
	details.addIf(len(r.When) > 0, "only when %v", r.When)
	details.addIf(len(r.Unless) > 0, "not when %v", r.Unless)
	details.addIf(r.Optional, "optional")
	details.addIf(r.Overrides() == 1, "1 override")
	details.addIf(r.Overrides() > 1, "%d overrides", r.Overrides())
	details.addIf(r.LimitFrom != "", "limit from %s, if the request has it", r.LimitFrom)
	for _, tier := range r.Tiers {
		limit := "limit " + strconv.Itoa(tier.Limit)
		if tier.Limit == rollcap.Unlimited {
			limit = "unlimited"
		}
		details = append(details, fmt.Sprintf("%s when %v", limit, tier.When))
	}
	details.addIf(r.CostField != "", "cost from %s", r.CostField)
	details.addIf(r.ChargeAfter, "charged afterwards")
	if r.Ban != nil {
		details = append(details, describeBan(r.Ban))
	}
	details.addIf(r.Shadow, "shadow, so it refuses nothing")
	details.addIf(r.Public, "public in RateLimit headers")
	return details
}

func describeBan(ban *rollcap.Ban) string {
	lengths := make([]string, len(ban.Lengths))
	for i, length := range ban.Lengths {
		lengths[i] = FormatWindow(length)
	}
	text := "bans for " + strings.Join(lengths, ", then ")
	if ban.Remember != 0 {
		text += ", remembered for " + FormatWindow(ban.Remember)
	}
	return text
}

// Details puts into words each of the policy's own settings that is not the default.
func (p *Policy) Details() []string {
	var details phrases
	seen := map[string]bool{}
	for i := range p.Rules {
		for field := range p.Rules[i].foldedFields() {
			implied, _ := newField(field.Name)
			isNew := *field != implied && !seen[foldName(field.Name)]
			seen[foldName(field.Name)] = true
			details.addIf(isNew && field.From == "", "field %s is read as %s", field.Name, field.KindText())
			details.addIf(isNew && field.From != "", "field %s is %s read as %s", field.Name, field.From, field.KindText())
		}
	}
	details.addIf(p.FailOpen, "admits unjudged while the store is unreachable")
	details.addIf(p.JudgesLocally, "judges in each instance's memory while the store is unreachable")
	details.addIf(p.RepeatWindow != 0, "remembers ids and settles for %s", FormatWindow(p.RepeatWindow))
	details.addIf(len(p.Domains) > 0, "answers Envoy for %s", strings.Join(p.Domains, ", "))
	headers := slices.DeleteFunc(slices.Clone(p.ProxySets), Field{Name: hostField}.Named)
	details.addIf(len(headers) > 0, "trusts the proxy to overwrite %s", strings.Join(headers, ", "))
	details.addIf(p.isSetByProxy(hostField), "trusts the proxy to choose the site by its host")
	return details
}
