package logfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// A DateOrder says which numbers of a date such as 01/02/03 are the day, the month and
// the year.
type DateOrder string

var dateOrders = [...]DateOrder{"dmy", "mdy", "ymd"}

// ParseDateOrder reads a value for Options.DateOrder.
func ParseDateOrder(name string) (DateOrder, error) {
	if !slices.Contains(dateOrders[:], DateOrder(name)) {
		return "", fmt.Errorf("unknown order %q, want dmy, mdy or ymd", name)
	}
	return DateOrder(name), nil
}

var errAmbiguousDate = errors.New("is ambiguous, since its numbers could be in several orders; " +
	"pass --date-order dmy if the day comes first, mdy if the month does, or ymd")

// A numericDate is the digits of a date that does not start with its full year.
type numericDate [3]string

func parseNumericDate(text string) (d numericDate, ok bool) {
	d[0], text = decimal.CutDigits(text)
	if d[0] == "" || len(d[0]) > 2 || text == "" || strings.IndexByte("/-.", text[0]) < 0 {
		return d, false
	}
	separator := text[:1]
	d[1], text = decimal.CutDigits(text[1:])
	text, ok = strings.CutPrefix(text, separator)
	d[2], text = decimal.CutDigits(text)
	return d, ok && d[1] != "" && len(d[1]) <= 2 && (len(d[2]) == 2 || len(d[2]) == 4) && trimDate(text) == ""
}

// in returns the start of the date if it can be read in that order.
func (d numericDate) in(order DateOrder) (int64, bool) {
	part := func(letter byte) string { return d[strings.IndexByte(string(order), letter)] }
	year := decimal.Small(part('y'))
	switch {
	case len(part('y')) == 1, len(part('d')) == 4:
		return 0, false
	case len(part('y')) == 2 && year < 70:
		year += 2000
	case len(part('y')) == 2:
		year += 1900
	}
	return midnightOf(year, time.Month(decimal.Small(part('m'))), decimal.Small(part('d')))
}

// midnight returns the start of the date. Without an order, every order that fits must
// give the same day.
func (d numericDate) midnight(order DateOrder) (int64, error) {
	if order != "" {
		start, ok := d.in(order)
		if !ok {
			return 0, fmt.Errorf("is no date in the order %s, which --date-order or another row gave", order)
		}
		return start, nil
	}
	first, err := int64(0), errNotTime
	for _, order := range dateOrders {
		start, ok := d.in(order)
		if ok && err == nil && start != first {
			return 0, errAmbiguousDate
		}
		if ok {
			first, err = start, nil
		}
	}
	return first, err
}

// onlyOrder returns the order in which the date can be read, or "" unless there is
// exactly one.
func (d numericDate) onlyOrder() (only DateOrder) {
	for _, order := range dateOrders {
		_, ok := d.in(order)
		if ok && only != "" {
			return ""
		}
		if ok {
			only = order
		}
	}
	return only
}

// settleDateOrder looks at the log's first time. If that is a numeric date, it takes the
// order from the first date that fits only one, however far ahead that is.
func (r *Reader) settleDateOrder(b *Block) {
	for i := 0; i < len(b.spans) && !r.sawTime; i++ {
		if !b.extractTime(i) {
			continue
		}
		if _, isNumeric := b.parser.numericDate(); isNumeric {
			r.dateOrder = firstDateOrder(b)
			if r.dateOrder == "" {
				r.dateOrder = r.dateOrderAhead()
			}
			r.sawTime = true
			return
		}
		_, err := b.parser.time()
		r.sawTime = err == nil
	}
}

// dateOrderAhead searches the rest of the log, and leaves it to be read again. Errors
// are for that reading to report.
func (r *Reader) dateOrderAhead() (order DateOrder) {
	recorded := newRecording(r.lines.src)
	ahead := Reader{
		set: newSet(r.set.plan), lines: r.lines.fork(recorded), layout: r.layout, sawTime: true, hasYears: true,
		syslog: clone(r.syslog), array: clone(r.array), w3c: clone(r.w3c),
	}
	if ahead.syslog != nil {
		ahead.syslog.previous = slices.Clone(r.syslog.previous)
	}
	var block Block
	for order == "" && ahead.Next(&block) == nil {
		order = firstDateOrder(&block)
	}
	r.lines.src = recorded.rewind()
	return order
}

// clone returns a shallow copy, or nil for nil.
func clone[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// firstDateOrder returns the order of the block's first date that fits only one, or "".
func firstDateOrder(b *Block) DateOrder {
	var previous numericDate
	for i := range b.spans {
		if !b.extractTime(i) {
			continue
		}
		date, isNumeric := b.parser.numericDate()
		if !isNumeric || date == previous {
			continue
		}
		if order := date.onlyOrder(); order != "" {
			return order
		}
		previous = date
	}
	return ""
}

// numericDate returns the date of the time that has been loaded, if it is numeric.
func (p *parser) numericDate() (numericDate, bool) {
	date, _ := cutDate(strings.TrimSpace(p.values[p.plan.timeSlot]))
	return parseNumericDate(date)
}
