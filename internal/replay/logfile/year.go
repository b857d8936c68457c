package logfile

import (
	"errors"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

var errLeapDay = errors.New("has no year, and is not in a leap year by the times before it; pass the log's first year as --year")

// parseYearless reads a date as syslog writes it, such as "Mar  2".
func parseYearless(text string) (month time.Month, day int, ok bool) {
	const months = "JanFebMarAprMayJunJulAugSepOctNovDec"
	if len(text) < len("Mar 2") || text[3] != ' ' {
		return 0, 0, false
	}
	at := strings.Index(months, text[:3])
	digits, rest := decimal.CutDigits(strings.TrimSpace(text[4:]))
	if at%3 != 0 || digits == "" || len(digits) > 2 || rest != "" {
		return 0, 0, false
	}
	return time.Month(at/3 + 1), decimal.Small(digits), true
}

// A yearTracker gives a year to dates that have none. Each takes the year that puts it
// nearest to the date before, so that January follows December.
type yearTracker struct {
	// firstYear is that of the first date. If it is zero, now decides.
	firstYear int
	now       time.Time
	// year, month, day and start are those of the latest date.
	year  int
	month time.Month
	day   int
	start int64
	// used is set by each date.
	used bool
}

// midnight returns the start of the next date, in Unix microseconds.
func (t *yearTracker) midnight(month time.Month, day int) (int64, error) {
	t.used = true
	if month == t.month && day == t.day {
		return t.start, nil
	}
	const aLeapYear = 2000
	if _, ok := midnightOf(aLeapYear, month, day); !ok {
		return 0, errNotTime
	}
	year := t.year
	switch {
	case t.month == 0 && t.firstYear != 0:
		year = t.firstYear
	case t.month == 0:
		year = latestYear(month, day, t.now)
	case month-t.month <= -6:
		year++
	case month-t.month > 6:
		year--
	}
	start, ok := midnightOf(year, month, day)
	if !ok {
		return 0, errLeapDay
	}
	t.year, t.month, t.day, t.start = year, month, day, start
	return start, nil
}

// latestYear returns the latest year in which a date has begun, in some zone.
func latestYear(month time.Month, day int, now time.Time) int {
	tomorrow := now.UTC().AddDate(0, 0, 1)
	for year := tomorrow.Year(); ; year-- {
		start, ok := midnightOf(year, month, day)
		if ok && start <= tomorrow.UnixMicro() {
			return year
		}
	}
}
