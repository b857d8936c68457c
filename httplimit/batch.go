package httplimit

import (
	"net/http"
	"slices"
	"strconv"
)

// A headerBatch sets several headers with two allocations in all: one string for
// their text, and one array for their slices.
type headerBatch struct {
	text  []byte
	n     int
	names [5]string
	ends  [5]int
}

// end makes the text appended since the last header, if any, the value of name.
func (b *headerBatch) end(name string) {
	if len(b.text) > 0 && (b.n == 0 || len(b.text) > b.ends[b.n-1]) {
		b.names[b.n], b.ends[b.n] = name, len(b.text)
		b.n++
	}
}

func (b *headerBatch) number(name string, value int64) {
	b.text = strconv.AppendInt(b.text, value, 10)
	b.end(name)
}

func (b *headerBatch) has(name string) bool { return slices.Contains(b.names[:b.n], name) }

// apply sets the batch's headers and some fixed ones, given as names and values in
// turn. All names are in canonical form.
func (b *headerBatch) apply(h http.Header, fixed ...string) {
	text, start := string(b.text), 0
	values := make([]string, b.n+len(fixed)/2)
	set := func(name, value string) {
		values[0] = value
		h[name], values = values[:1:1], values[1:]
	}
	for i, end := range b.ends[:b.n] {
		set(b.names[i], text[start:end])
		start = end
	}
	for ; len(fixed) > 0; fixed = fixed[2:] {
		set(fixed[0], fixed[1])
	}
}
