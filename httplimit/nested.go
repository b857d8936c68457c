package httplimit

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A guard inside another learns of it only from the headers that it has set.

// keepOuterItems puts back what an outer guard had set, but for rules of the same
// name as ours: a list may not have a name twice.
func (f *fields) keepOuterItems(h http.Header, field string, outer []string, overwritten bool) {
	var items []string
	for _, line := range outer {
		for item := range strings.SplitSeq(line, ",") {
			item = strings.TrimSpace(item)
			name, _, _ := strings.Cut(item, ";")
			if !slices.ContainsFunc(f.rules, func(r ruleField) bool { return strings.EqualFold(r.name, strings.Trim(name, `"`)) }) {
				items = append(items, item)
			}
		}
	}
	if overwritten {
		items = append(items, h[field]...)
	}
	if h.Del(field); len(items) > 0 {
		h.Set(field, strings.Join(items, ", "))
	}
}

var spentItem = regexp.MustCompile(`;a=0;w=([0-9]{1,9})`)

// outerWait is how long outer guards will refuse, now that this request has used
// the last of their room.
func outerWait(h http.Header) (wait time.Duration) {
	for _, line := range h[rateLimitField] {
		for _, match := range spentItem.FindAllStringSubmatch(line, -1) {
			seconds, _ := strconv.Atoi(match[1])
			wait = max(wait, time.Duration(seconds)*time.Second)
		}
	}
	return wait
}

func outerRemaining(h http.Header) int64 {
	if values := h["X-Ratelimit-Remaining"]; len(values) > 0 {
		if remaining, err := strconv.ParseInt(values[0], 10, 64); err == nil {
			return remaining
		}
	}
	return math.MaxInt64
}
