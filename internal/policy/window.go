package policy

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcap/rollcap"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// maxWindowText keeps the arithmetic on absurd input short.
	maxWindowText = 100
)

// units run from long to short, each with its symbol first. Months and years
// have no fixed length, and capitals are left out as M is often a month.
var units = []struct {
	length time.Duration
	names  []string
}{
	{week, []string{"w", "week", "weeks"}},
	{day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms"}},
	{time.Microsecond, []string{"us", "\u00b5s", "\u03bcs"}},
	{time.Nanosecond, []string{"ns"}},
}

var windowTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *(\pL*) *`)

func parseWindow(text string) (time.Duration, error) { return ParseDuration("window", text) }

// ParseDuration parses a length of time within the bounds of a window: a Go duration that
// may also use d, w and units in words ("1d12h", "1.5h", "15 min"), or a unit
// alone for one of it. Fractions are exact down to the microsecond, below which
// digits are dropped. Errors begin with the setting's name.
func ParseDuration(setting, text string) (time.Duration, error) {
	return parseDurationUpTo(rollcap.MaxWindow, setting, text)
}

func parseDurationUpTo(longest time.Duration, setting, text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if length, ok := unitLength(text); ok {
		return boundedDuration(longest, setting, text, big.NewRat(int64(length), 1))
	}
	nanos := new(big.Rat)
	rest := strings.TrimPrefix(text, "+")
	for {
		term := windowTerm.FindStringSubmatch(rest)
		if term == nil || len(text) > maxWindowText || (term[2] == "" && term[0] != rest) {
			return 0, fmt.Errorf("%s %q: want a length of time, such as 10s, 15m, 1h or 1d12h", setting, text)
		}
		number, unit := term[1], term[2]
		if unit == "" {
			return 0, fmt.Errorf("%s %q needs a unit: write %[3]ss for seconds, %[3]sm for minutes, %[3]sh for hours or %[3]sd for days", setting, text, number)
		}
		length, ok := unitLength(unit)
		if !ok {
			return 0, fmt.Errorf("%s %q has unknown unit %q: want ms, s, m (minutes), h, d or w", setting, text, unit)
		}
		count, _ := new(big.Rat).SetString(number) // windowTerm matches only decimals.
		nanos.Add(nanos, count.Mul(count, big.NewRat(int64(length), 1)))
		rest = rest[len(term[0]):]
		if rest == "" {
			return boundedDuration(longest, setting, text, nanos)
		}
	}
}

func unitLength(name string) (time.Duration, bool) {
	for _, unit := range units {
		if slices.Contains(unit.names, name) {
			return unit.length, true
		}
	}
	return 0, false
}

func boundedDuration(longest time.Duration, setting, text string, nanos *big.Rat) (time.Duration, error) {
	whole := new(big.Int).Quo(nanos.Num(), nanos.Denom())
	window := time.Duration(whole.Int64()).Truncate(time.Microsecond)
	if !whole.IsInt64() || window < rollcap.MinWindow || window > longest {
		return 0, fmt.Errorf("%s %q is out of range: want %s to %s",
			setting, text, FormatWindow(rollcap.MinWindow), FormatWindow(longest))
	}
	return window, nil
}

// FormatWindow writes a length of time as people do: "15m", "1h", "1d12h".
func FormatWindow(window time.Duration) string {
	if window <= 0 {
		return window.String()
	}
	var text []byte
	for _, unit := range units[1:] { // Weeks are left out, as 30d reads better than 4w2d.
		count := window / unit.length
		if count > 0 {
			text = strconv.AppendInt(text, int64(count), 10)
			text = append(text, unit.names[0]...)
			window %= unit.length
		}
	}
	return string(text)
}
