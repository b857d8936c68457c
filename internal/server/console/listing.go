package console

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/policy/operator"
)

// maxListed bounds a list, which the page asks for again and again.
const maxListed = 100

// A listing is the start of a list.
type listing[Item any] struct {
	NowMS    int64  `json:"now_ms"`
	Items    []Item `json:"items"`
	Unlisted int    `json:"unlisted"`
}

func listingOf[Item any](all []Item) listing[Item] {
	listed := min(len(all), maxListed)
	return listing[Item]{time.Now().UnixMilli(), all[:listed], len(all) - listed}
}

// A search narrows a list to the items that mention its text, in any case.
type search struct {
	Text string `json:"text"`
}

func (s search) finds(key operator.Key, texts ...string) bool {
	wanted := strings.ToLower(unspell(s.Text))
	mentions := func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) }
	return slices.ContainsFunc(texts, mentions) || slices.ContainsFunc(key, func(p operator.Part) bool { return mentions(p.Value) })
}
