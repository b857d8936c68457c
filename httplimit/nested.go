package httplimit

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/reply"
)

// Guards can be nested. The inner one knows of the outer only from the headers that
// the outer has set.

// keepOuterItems puts back the items that an outer guard had set in a header, in front
// of this guard's own if it has overwritten them. It drops those that share a name with
// one in ownPolicy, this guard's RateLimit-Policy, since a list may not have a name twice.
func keepOuterItems(h http.Header, header string, outer, ownPolicy []string, overwritten bool) {
	own := splitItems(ownPolicy)
	items := slices.DeleteFunc(splitItems(outer), func(item string) bool {
		return slices.ContainsFunc(own, func(other string) bool { return strings.EqualFold(itemName(item), itemName(other)) })
	})
	if overwritten {
		items = append(items, h[header]...)
	}
	if len(items) == 0 {
		h.Del(header)
	} else {
		h.Set(header, strings.Join(items, ", "))
	}
}

func splitItems(lines []string) (items []string) {
	for _, line := range lines {
		for item := range strings.SplitSeq(line, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

func itemName(item string) string {
	name, _, _ := strings.Cut(item, ";")
	return strings.Trim(name, `"`)
}

// spentItem matches a RateLimit item that has no room left, and captures its seconds.
var spentItem = regexp.MustCompile(`;a=0;w=([0-9]{1,9})`)

// outerWait is how long outer guards will refuse, now that this request has used
// the last of their room.
func outerWait(h http.Header) (wait time.Duration) {
	for _, line := range h[reply.RateLimitHeader] {
		for _, match := range spentItem.FindAllStringSubmatch(line, -1) {
			seconds, _ := strconv.Atoi(match[1])
			wait = max(wait, time.Duration(seconds)*time.Second)
		}
	}
	return wait
}

// outerRemaining is the room that an outer guard has reported, or math.MaxInt64.
func outerRemaining(h http.Header) int64 {
	values := h["X-Ratelimit-Remaining"]
	if len(values) == 0 {
		return math.MaxInt64
	}
	remaining, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil {
		return math.MaxInt64
	}
	return remaining
}
