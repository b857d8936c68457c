package httplimit

import (
	"net/http"
	"strconv"
)

// maxBatchHeaders is room for RateLimit, Retry-After and the three X-RateLimit headers.
const maxBatchHeaders = 5

// A headerBatch sets several headers with two allocations in all: one string for their
// text, and one array for their slices. With Options.XRateLimit, setting them one by one
// makes the middleware about 20% slower.
type headerBatch struct {
	// text has the values end to end. Append a value to it, and then call end.
	text  []byte
	count int
	names [maxBatchHeaders]string
	// bounds[i] and bounds[i+1] are where the value of names[i] starts and ends in text.
	bounds [maxBatchHeaders + 1]int
}

// end makes the text appended since the last header the value of name. If there is
// none, the header is left out.
func (b *headerBatch) end(name string) {
	if len(b.text) == b.bounds[b.count] {
		return
	}
	b.names[b.count] = name
	b.count++
	b.bounds[b.count] = len(b.text)
}

func (b *headerBatch) addNumber(name string, value int64) {
	b.text = strconv.AppendInt(b.text, value, 10)
	b.end(name)
}

// apply sets the batch's headers, whose names must be in canonical form.
func (b *headerBatch) apply(h http.Header) {
	text := string(b.text)
	values := make([]string, b.count)
	for i, name := range b.names[:b.count] {
		values[i] = text[b.bounds[i]:b.bounds[i+1]]
		h[name] = values[i : i+1 : i+1]
	}
}
