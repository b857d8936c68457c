package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// usualTimeName matches a folded name, and captures a unit below seconds.
var usualTimeName = regexp.MustCompile(`^(?:` +
	`t|ts|at|when|date|(?:date|event|start|log|unix|epoch)?time(?:stamp)?|requesttimestamp|epoch|unix|` +
	`(?:created|logged|occurred|received|requested|started)at|startutc|timelocal|timeiso8601` +
	`)(?:utc|s|([mun]s))?$`)

// Folded names that may be those of a date alone, and of a time of day alone.
var (
	dateName  = regexp.MustCompile(`dat[eu]|day`)
	clockName = regexp.MustCompile(`time|hour|clock`)
)

// errSeveralTimes is in the error for a choice that a log's values may settle.
var errSeveralTimes = errors.New("could be the time; pick one with --time")

// bindTime finds the time, which may be a date and a time of day in two fields.
func (b *binding) bindTime(c catalog) error {
	timeSlot, clockSlot := b.plan.timeSlot, b.plan.clockSlot()
	b.positions[timeSlot], b.positions[clockSlot] = absent, absent
	wanted := cmp.Or(b.plan.TimeField, c.timeField)
	if wanted == "" {
		return b.bindUsualTime(c)
	}
	date, clock, isPair := strings.Cut(wanted, "+")
	if isPair && !slices.Contains(c.names, wanted) {
		return cmp.Or(b.bindNamedTime(timeSlot, date, c), b.bindNamedTime(clockSlot, clock, c))
	}
	if err := b.bindNamedTime(timeSlot, wanted, c); err != nil {
		return err
	}
	return b.joinHalves(c)
}

func (b *binding) bindNamedTime(slot int, name string, c catalog) error {
	position, err := locateField(name, c.names)
	b.set(slot, position, name, c)
	if position == absent && !c.open {
		return &missingFieldError{name, c.names, "--time NAME"}
	}
	return err
}

func (b *binding) bindUsualTime(c catalog) error {
	found := usualTimes(c)
	switch {
	case len(found) > 0:
		b.set(b.plan.timeSlot, found[0], "", c)
	case c.stamped:
		b.usesStamp = true
		return nil
	case len(c.names) == 0 && c.open:
		return b.bindNamedTime(b.plan.timeSlot, "time", c) // every line so far is bad, and will say why
	default:
		return fmt.Errorf("no field has a usual name for a time; pick one with --time: %s", list(nearestFirst("time", c.names)))
	}
	err := b.joinHalves(c)
	for _, position := range found {
		if !slices.Contains(b.positions[b.plan.timeSlot:], position) {
			return fmt.Errorf("%d fields %w: %s", len(found), errSeveralTimes, listAt(c.names, found))
		}
	}
	return err
}

// usualTimes returns the positions of the fields that are named like a time.
func usualTimes(c catalog) []int {
	found := matching(c.names, func(name string) bool {
		// In a dotted path the usual names count only at the top.
		return usualTimeName.MatchString(fold(name)) && !strings.Contains(name, ".")
	})
	if len(found) == 1 && !c.stamped {
		return found
	}
	// In logfmt, at=info is a level.
	return slices.DeleteFunc(found, func(position int) bool {
		example := c.example(position)
		return c.names[position] == "at" && example != "" && !strings.ContainsAny(example, "0123456789")
	})
}

// joinHalves finds the other half of a time that is only a date, or only a time of day.
func (b *binding) joinHalves(c catalog) error {
	position := b.positions[b.plan.timeSlot]
	if position == absent {
		return nil
	}
	hasDate := isDateAlone(c.example(position))
	isOtherHalf, otherName := isClockAlone, clockName
	if !hasDate {
		if !isClockAlone(c.example(position)) {
			return nil
		}
		isOtherHalf, otherName = isDateAlone, dateName
	}
	var others, named []int
	for other, name := range c.names {
		if isOtherHalf(c.example(other)) {
			others = append(others, other)
			if otherName.MatchString(fold(name)) {
				named = append(named, other)
			}
		}
	}
	if len(others) == 0 {
		return nil
	}
	date, clock := position, slices.Concat(named, others)[0]
	if !hasDate {
		date, clock = clock, date
	}
	if len(named) != 1 {
		return fmt.Errorf("the date and the time of day seem to be apart; name both fields, as in --time %s",
			Quote(c.names[date]+"+"+c.names[clock]))
	}
	b.set(b.plan.timeSlot, date, "", c)
	b.set(b.plan.clockSlot(), clock, "", c)
	return nil
}

func isDateAlone(value string) bool {
	_, err := parseDate(value, "")
	return err == nil || errors.Is(err, errAmbiguousDate)
}

func isClockAlone(value string) bool {
	_, err := parseClock(value)
	return err == nil
}

// unitSuffix matches the end of ts_ms, "Time (ms)" and timeMs, but not of items.
var unitSuffix = regexp.MustCompile(`(?:[^\pL]((?i)[mun]s)|\p{Ll}([MUN][sS]))[^\pL]*$`)

// unitFor returns the unit of the numbers in the named time field.
func unitFor(name string, chosen time.Duration) time.Duration {
	if chosen != 0 {
		return chosen
	}
	for _, match := range [][]string{unitSuffix.FindStringSubmatch(name), usualTimeName.FindStringSubmatch(fold(name))} {
		if match == nil {
			continue
		}
		unit, err := ParseTimeUnit(strings.ToLower(strings.Join(match[1:], "")))
		if err == nil {
			return unit
		}
	}
	return time.Second
}

// checkNumberedDates refuses a time column whose first rows can be read as seconds, but
// are likelier to be dates.
func checkNumberedDates(b binding, rows [][]string) error {
	column, name := b.positions[b.plan.timeSlot], b.names[b.plan.timeSlot]
	if column == absent || b.plan.TimeUnit != 0 || unitFor(name, 0) != time.Second {
		return nil
	}
	example := numberedDate(rows, column, strings.Contains(fold(name), "date"))
	if example == "" {
		return nil
	}
	return fmt.Errorf("column %s holds values like %s, which look like dates written as numbers; "+
		"format them as 2024-03-01 09:30:00, or pass --time-unit s if they are seconds", Quote(name), Quote(example))
}

// numberedDate returns one of a column's numbers if all of them could be dates:
// 20240301, or a spreadsheet's day numbers for this century. Whole numbers are
// likelier to be seconds, unless the column is called a date.
func numberedDate(rows [][]string, column int, calledDate bool) (example string) {
	const year2000, year2100 = 36526, 73051
	for _, row := range rows {
		if column >= len(row) {
			continue
		}
		number, ok := decimal.Parse(row[column])
		if !ok {
			continue
		}
		days, whole := number.Scaled(0)
		_, err := time.Parse("20060102", row[column])
		if (days < year2000 || days >= year2100) && err != nil {
			return ""
		}
		if example == "" && (calledDate || !whole) {
			example = row[column]
		}
	}
	return example
}
