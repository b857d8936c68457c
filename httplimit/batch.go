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

// apply sets the batch's headers, whose names are in canonical form.
func (b *headerBatch) apply(h http.Header) {
	if b.n == 0 {
		return
	}
	text, start, values := string(b.text), 0, make([]string, b.n)
	for i, end := range b.ends[:b.n] {
		values[i], start = text[start:end], end
		h[b.names[i]] = values[i : i+1 : i+1]
	}
}
