package logfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Field is a value that the caller wants from every record.
type Field struct {
	Name string
	// Optional allows a log to have no such column at all.
	Optional bool
	// Lenient treats a value that cannot be read as missing, so that it never
	// makes its record bad.
	Lenient bool
}

// Options says what to read from a log.
type Options struct {
	Fields []Field
	// Sources maps the name of a field to its name in the log, where they differ.
	Sources map[string]string
	// TextKeys names the fields that are keys, and are taken as text only because nobody
	// gave them a kind. An address with its port is an error there, since it would make
	// a key of each connection.
	TextKeys []string
	// Where keeps only the requests that meet every condition.
	Where []Condition
	// CostField is empty if every request costs 1.
	CostField string

	// TimeField is found under its usual names if empty. DATE+CLOCK joins two fields.
	TimeField string
	// TimeUnit is the unit of times written as numbers. If zero, it follows
	// the time field's name.
	TimeUnit time.Duration
	// DateOrder is settled by each log's own dates if empty.
	DateOrder DateOrder
	// Year is that of the first time that has none. If zero, it is the latest year in
	// which that time has passed.
	Year int

	// Format is told from the content if empty.
	Format Format
	// Pattern reads each line that it matches, with a field for each named group. It
	// takes the place of a format.
	Pattern *regexp.Regexp
	// Columns names the columns of a table that has no header.
	Columns []string
}

// A plan numbers the wanted values as slots: the options' fields, the fields of their
// conditions, the cost if there is one, and then the time and its time of day.
type plan struct {
	Options
	// slots lacks the last two, whose names depend on the log.
	slots              []slot
	costSlot, timeSlot int
}

// A slot is one wanted value.
type slot struct {
	Field
	// source is the name to look for in a log.
	source string
	// mustExist says that some log must have the field, as a flag names it.
	mustExist bool
	isTextKey bool
}

func newPlan(options Options) (*plan, error) {
	p := &plan{Options: options, costSlot: absent}
	for _, field := range options.Fields {
		isTextKey := slices.ContainsFunc(options.TextKeys, sameName(field.Name))
		p.slots = append(p.slots, slot{Field: field, source: field.Name, isTextKey: isTextKey})
	}
	for _, c := range options.Where {
		p.slots = append(p.slots, slot{Field: Field{Name: c.Field}, source: c.Field, mustExist: true})
	}
	if options.CostField != "" {
		p.costSlot = len(p.slots)
		p.slots = append(p.slots, slot{Field: Field{Name: options.CostField}, source: options.CostField})
	}
	p.timeSlot = len(p.slots)
	for _, name := range slices.Sorted(maps.Keys(options.Sources)) {
		if err := p.setSource(name, options.Sources[name]); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) setSource(name, source string) error {
	var names []string
	for i := range p.slots {
		s := &p.slots[i]
		names = append(names, s.Name)
		if strings.EqualFold(s.Name, name) {
			s.source, s.mustExist = source, true
		}
	}
	switch {
	case slices.ContainsFunc(names, sameName(name)):
		return nil
	case strings.EqualFold(name, "time"):
		return fmt.Errorf("--field %s=%s: name the time's field with --time %[2]s", name, source)
	case len(names) == 0:
		return fmt.Errorf("--field %s=%s: the rules read no field", name, source)
	}
	return fmt.Errorf("--field %s=%s: nothing reads a field named %[1]q; before the = put one of %[3]s", name, source, list(names))
}

func sameName(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

// clockSlot has the time of day, if the time's slot has only the date.
func (p *plan) clockSlot() int { return p.timeSlot + 1 }

func (p *plan) width() int { return p.timeSlot + 2 }

func (p *plan) lenient(slot int) bool { return slot < len(p.slots) && p.slots[slot].Lenient }
