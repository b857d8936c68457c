package logfile

import (
	"errors"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// parseClock reads a time of day and its zone, as microseconds from midnight in UTC.
func parseClock(text string) (int64, error) {
	sinceMidnight, zone, ok := cutClock(text)
	if !ok {
		return 0, errNotTime
	}
	offset, err := parseZone(zone)
	return (sinceMidnight - offset).Microseconds(), err
}

// cutClock reads 9:30, 09:30:00.25 or 9:30 PM.
func cutClock(text string) (sinceMidnight time.Duration, rest string, ok bool) {
	if len(text) < len("9:30") || !decimal.IsDigit(text[0]) {
		return 0, "", false
	}
	hour, rest := int(text[0]-'0'), text[1:]
	if decimal.IsDigit(rest[0]) {
		hour, rest = hour*10+int(rest[0]-'0'), rest[1:]
	}
	minute, rest, ok := cutColonAndTwoDigits(rest)
	if !ok || hour > 23 || minute > 59 {
		return 0, "", false
	}
	second, rest, hasSeconds := cutColonAndTwoDigits(rest)
	micros := 0
	if hasSeconds && len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		micros, rest = cutMicros(rest[1:])
	}
	rest = strings.TrimSpace(rest)
	if size := meridiemSize(rest); size > 0 {
		if hour < 1 || hour > 12 {
			return 0, "", false
		}
		hour %= 12
		if lower(rest[0]) == 'p' {
			hour += 12
		}
		rest = strings.TrimSpace(rest[size:])
	}
	// A leap second counts as the second after it, as in Unix time.
	seconds := (hour*60+minute)*60 + second
	return time.Duration(seconds)*time.Second + time.Duration(micros)*time.Microsecond, rest, second <= 60
}

// meridiemSize returns the length of the AM or p.m. that starts text, or 0.
func meridiemSize(text string) int {
	switch {
	case len(text) < 2 || lower(text[0]) != 'a' && lower(text[0]) != 'p':
		return 0
	case lower(text[1]) == 'm':
		return len("AM")
	case strings.HasPrefix(text[1:], ".m."), strings.HasPrefix(text[1:], ".M."):
		return len("a.m.")
	}
	return 0
}

// microsInPlace is the worth of each digit in a fraction of a second.
var microsInPlace = [...]int{100_000, 10_000, 1000, 100, 10, 1}

// cutMicros reads the digits of a fraction of a second, dropping the finer ones.
func cutMicros(text string) (micros int, rest string) {
	n := 0
	for ; n < len(text) && decimal.IsDigit(text[n]); n++ {
		if n < len(microsInPlace) {
			micros += int(text[n]-'0') * microsInPlace[n]
		}
	}
	return micros, text[n:]
}

// cutColonAndTwoDigits reads minutes or seconds, as in ":05".
func cutColonAndTwoDigits(text string) (n int, rest string, ok bool) {
	if len(text) < 3 || text[0] != ':' || !decimal.IsDigit(text[1]) || !decimal.IsDigit(text[2]) {
		return 0, text, false
	}
	return int(text[1]-'0')*10 + int(text[2]-'0'), text[3:], true
}

// lower folds the case of an ASCII letter.
func lower(c byte) byte { return c | 0x20 }

var errZoneName = errors.New("has a zone name, which may stand for several offsets; write the offset, like +01:00, or use UTC")

// parseZone reads nothing, Z, UTC, GMT or an offset. A zone's name may follow an offset,
// and is then ignored.
func parseZone(zone string) (time.Duration, error) {
	if zone == "" || len(zone) == 1 && lower(zone[0]) == 'z' {
		return 0, nil
	}
	if len(zone) >= 3 && (strings.EqualFold(zone[:3], "UTC") || strings.EqualFold(zone[:3], "GMT")) {
		zone = zone[3:]
		if zone == "" {
			return 0, nil
		}
	}
	west, rest := decimal.CutSign(zone)
	if len(rest) == len(zone) {
		if c := lower(zone[0]); 'a' <= c && c <= 'z' {
			return 0, errZoneName
		}
		return 0, errNotTime
	}
	hours, rest := decimal.CutDigits(rest)
	minutes, rest, hasColon := cutColonAndTwoDigits(rest)
	if len(hours) == len("0700") && !hasColon {
		hours, minutes = hours[:2], decimal.Small(hours[2:])
	}
	if hours == "" || len(hours) > 2 || decimal.Small(hours) > 23 || minutes > 59 || !isZoneRemark(rest) {
		return 0, errNotTime
	}
	offset := time.Duration(decimal.Small(hours)*60+minutes) * time.Minute
	if west {
		offset = -offset
	}
	return offset, nil
}

// isZoneRemark reports whether text can be ignored after an offset, as
// " CET" and "[Europe/Paris]" can, and " PM" cannot.
func isZoneRemark(text string) bool {
	if len(text) < 2 {
		return text == ""
	}
	isMeridiem := meridiemSize(text[1:]) == len(text)-1
	return text[0] == '[' || text[0] == ' ' && !decimal.IsDigit(text[1]) && !isMeridiem
}
