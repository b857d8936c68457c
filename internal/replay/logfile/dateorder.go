package logfile

import (
	"errors"
	"fmt"
	"io"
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

// settleDateOrder reads ahead in a log to the first date that fits only one order, or
// to the first time that needs none. It returns that order, or "", and the whole text.
// Errors are left for the real reading to report.
func settleDateOrder(text io.Reader, p *plan) (DateOrder, io.Reader) {
	// A log that shows no time in this much is not held any longer.
	const mostWithoutTime = 16 << 20
	ahead := newRecording(text, mostWithoutTime)
	reader := Reader{set: newSet(p), lines: newSplitter(ahead), hasYears: true}
	var block Block
	var previous string
	for reader.Next(&block) == nil {
		for i := range block.spans {
			if !block.extractTime(i) {
				continue
			}
			date, _ := cutDate(strings.TrimSpace(block.parser.values[p.timeSlot]))
			numbers, isNumeric := parseNumericDate(date)
			if isNumeric && date != previous {
				if order := numbers.onlyOrder(); order != "" {
					return order, ahead.rewind()
				}
				previous, ahead.limit = strings.Clone(date), 0
			}
			if previous != "" {
				continue
			}
			if _, err := block.parser.time(); err == nil {
				return "", ahead.rewind()
			}
		}
	}
	return "", ahead.rewind()
}
