package logfile

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/policy/decimal"
	"github.com/rollcap/rollcap/internal/window"
)

// A timeUnit is a unit that times may be counted in.
type timeUnit struct {
	name string
	size time.Duration
	// toMicros is the power of ten that converts it.
	toMicros int
}

var timeUnits = [...]timeUnit{
	{"s", time.Second, 6},
	{"ms", time.Millisecond, 3},
	{"us", time.Microsecond, 0},
	{"ns", time.Nanosecond, -3},
}

// ParseTimeUnit reads a value for Options.TimeUnit.
func ParseTimeUnit(name string) (time.Duration, error) {
	for _, unit := range timeUnits {
		if unit.name == name {
			return unit.size, nil
		}
	}
	return 0, fmt.Errorf("unknown time unit %q, want s, ms, us or ns", name)
}

var (
	errNotTime   = errors.New("is not a time; write it like 2024-03-01T09:30:00Z, or as Unix seconds")
	errTimeRange = errors.New("is outside the years 1970 to 2200")
)

// A timeParser reads times as Unix microseconds. It is not safe for concurrent
// use.
type timeParser struct {
	unit  time.Duration
	dates dateCache
	years yearTracker
	// latest is the last text that was read by the slower ways, and latestMicros its time.
	latest       []byte
	latestMicros int64
}

func (p *timeParser) parse(text string) (int64, error) {
	if startsLikeRFC3339(text) {
		return checkRange(p.parseText(text))
	}
	// A busy access log repeats each second many times, and takes 20% longer without this.
	if text != "" && text == string(p.latest) {
		return p.latestMicros, nil
	}
	number, isNumber := decimal.Parse(text)
	if isNumber {
		return p.fromNumber(number)
	}
	micros, err := checkRange(p.parseText(text))
	if err == nil && !p.years.used { // without a year, the same text may be another time
		p.latest, p.latestMicros = append(p.latest[:0], text...), micros
	}
	return micros, err
}

// parseParts reads a date and a time of day that a log has apart.
func (p *timeParser) parseParts(date, clock string) (int64, error) {
	midnight, err := p.midnight(date)
	if err != nil {
		return 0, err
	}
	sinceMidnight, err := parseClock(clock)
	return checkRange(midnight+sinceMidnight, err)
}

func checkRange(micros int64, err error) (int64, error) {
	if err == nil && !inRange(micros) {
		return 0, errTimeRange
	}
	return micros, err
}

// startsLikeRFC3339 spots the commonest spelling, which is no number and whose date need
// not be searched for. Without that, its logs take 5% longer.
func startsLikeRFC3339(text string) bool {
	return len(text) > len("2006-01-02T15") && text[4] == '-' && text[7] == '-' && text[10] == 'T' && text[13] == ':' && text[11] != ' '
}

func inRange(micros int64) bool { return 0 <= micros && micros < window.EndOfTime }

func (p *timeParser) fromNumber(number decimal.Number) (int64, error) {
	for _, unit := range timeUnits {
		if unit.size != p.unit {
			continue
		}
		micros, _ := number.Scaled(unit.toMicros)
		if inRange(micros) {
			return micros, nil
		}
	}
	// Suggest a unit in which the number is a likely time.
	for _, unit := range timeUnits {
		micros, _ := number.Scaled(unit.toMicros)
		at := time.UnixMicro(micros).UTC()
		if inRange(micros) && at.Year() >= 1990 {
			return 0, fmt.Errorf("%w; if it means %s, pass --time-unit %s", errTimeRange, at.Format(time.DateTime), unit.name)
		}
	}
	return 0, errTimeRange
}

// parseText reads a date, then a time of day and a zone if they are there.
// [time.Parse] would need a layout for every combination, and is slower
// even on RFC 3339.
func (p *timeParser) parseText(text string) (int64, error) {
	date, clock := cutDate(text)
	midnight, err := p.midnight(date)
	if errors.Is(err, errNotTime) {
		return parseWhole(text)
	}
	if err != nil || clock == "" {
		return midnight, err
	}
	sinceMidnight, err := parseClock(clock)
	return midnight + sinceMidnight, err
}

// midnight returns the start of a date in UTC, in Unix microseconds.
func (p *timeParser) midnight(date string) (int64, error) {
	if len(date) <= len("Mar  2  ") {
		month, day, ok := parseYearless(date)
		if ok {
			return p.years.midnight(month, day)
		}
	}
	return p.dates.lookUp(date)
}

// cutDate splits text where its time of day starts.
func cutDate(text string) (date, clock string) {
	if startsLikeRFC3339(text) {
		return text[:len("2006-01-02T")], text[len("2006-01-02T"):]
	}
	colon := strings.IndexByte(text, ':')
	if colon < 0 {
		return text, ""
	}
	start := colon
	for start > 0 && decimal.IsDigit(text[start-1]) {
		start--
	}
	if colon-start == len("2006") { // an access log's 02/Jan/2006:15:04:05
		return text[:colon], text[colon+1:]
	}
	return text[:start], text[start:]
}
