package logfile

import (
	"strings"
	"time"
)

// dateLayouts are written without commas, which parseDate removes.
var dateLayouts = []string{
	"2006-1-2", "2006/1/2", "2006.1.2",
	"2/Jan/2006", "2-Jan-2006", "2 Jan 2006", "2 January 2006", "Mon 2 Jan 2006",
	"Jan 2 2006", "January 2 2006", "Mon Jan 2 2006", "Monday January 2 2006",
	"2-Jan-06",
}

// wholeLayouts are the spellings that are not a date followed by a time of day
// with colons.
var wholeLayouts = []string{
	"20060102T150405Z0700", "20060102T150405",
	time.ANSIC, time.RubyDate, "Mon Jan _2 15:04:05 UTC 2006", "Mon Jan _2 15:04:05 GMT 2006",
}

// A dateCache remembers the few dates that a log repeats on every line. Without it an
// access log takes over ten times as long.
type dateCache struct {
	order     DateOrder
	midnights map[string]int64
	// usedOrder says that some date was of the kind that an order is for.
	usedOrder bool
}

// lookUp returns the start of a date in UTC, in Unix microseconds.
func (c *dateCache) lookUp(date string) (int64, error) {
	const most = 1 << 14
	if midnight, ok := c.midnights[date]; ok {
		return midnight, nil
	}
	_, isNumeric := parseNumericDate(date)
	c.usedOrder = c.usedOrder || isNumeric
	midnight, err := parseDate(date, c.order)
	if err != nil {
		return 0, err
	}
	if c.midnights == nil || len(c.midnights) == most {
		c.midnights = make(map[string]int64)
	}
	c.midnights[strings.Clone(date)] = midnight
	return midnight, nil
}

// parseDate reads a date with its year. The order, which may be empty, is for one that
// is all numbers and does not start with the full year.
func parseDate(text string, order DateOrder) (int64, error) {
	if len(text) < len("1/2/06") || len(text) > len("Wednesday, September 30, 2026, ") {
		return 0, errNotTime
	}
	numbers, ok := parseNumericDate(text)
	if ok {
		return numbers.midnight(order)
	}
	text = strings.ReplaceAll(trimDate(text), ",", "")
	for _, layout := range dateLayouts {
		date, err := time.Parse(layout, text)
		if err == nil {
			return date.UnixMicro(), nil
		}
	}
	return 0, errNotTime
}

// trimDate drops what stood between a date and its time of day.
func trimDate(text string) string { return strings.TrimRight(text, "Tt_, ") }

// midnightOf returns the start of a day in UTC, and whether there is such a day.
func midnightOf(year int, month time.Month, day int) (int64, bool) {
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	return date.UnixMicro(), month >= time.January && month <= time.December && date.Day() == day
}

func parseWhole(text string) (int64, error) {
	for _, layout := range wholeLayouts {
		at, err := time.Parse(layout, text)
		if err == nil {
			return at.UnixMicro(), nil
		}
	}
	return 0, errNotTime
}
