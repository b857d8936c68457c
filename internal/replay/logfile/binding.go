package logfile

import "fmt"

// absent is the position of a name that a log does not have.
const absent = -1

// A catalog is what is known of a log's fields.
type catalog struct {
	names []string
	// examples has a value for each name. It may be shorter, or nil.
	examples []string
	// open says that later records may have other names.
	open bool
	// stamped says that a wrapper gives each record a time.
	stamped bool
	// timeField is the format's own choice of a time, if it has one.
	timeField string
}

func (c catalog) example(position int) string {
	if position < len(c.examples) {
		return c.examples[position]
	}
	return ""
}

// A binding says where one log has the value of each slot.
type binding struct {
	plan *plan
	// positions has each slot's place in the catalog, or absent.
	positions []int
	// names has each slot's name as the log spells it, or "" if it is not to be read.
	names []string
	// missing says, for each of the plan's slots that is absent, what the log has instead.
	missing []error
	// usesStamp says that the time is the wrapper's.
	usesStamp bool
}

// bind finds the slots in a catalog. With an error, which is the first reason why the
// log cannot be read, the binding has those that it found.
func (p *plan) bind(c catalog) (binding, error) {
	b := binding{plan: p, positions: make([]int, p.width()), names: make([]string, p.width()), missing: make([]error, len(p.slots))}
	var first error
	for i, s := range p.slots {
		position, err := locateField(s.source, c.names)
		if position == absent {
			b.missing[i] = &missingFieldError{s.source, c.names, fmt.Sprintf("--field %s=NAME", s.Name)}
			if !s.Optional && !c.open {
				err = b.missing[i]
			}
		}
		b.set(i, position, s.source, c)
		if first == nil {
			first = err
		}
	}
	err := b.bindTime(c)
	if first == nil {
		first = err
	}
	return b, first
}

// set gives a slot its position. If it has none, an open log may yet have the name.
func (b *binding) set(slot, position int, name string, c catalog) {
	b.positions[slot] = position
	switch {
	case position != absent:
		b.names[slot] = c.names[position]
	case c.open:
		b.names[slot] = name
	}
}

// isUnseen reports whether a slot is looked for in every record, though the first
// records lack it.
func (b *binding) isUnseen(slot int) bool { return b.positions[slot] == absent && b.names[slot] != "" }

// lacking returns the error for the first needed field that the catalog lacked, or nil.
func (b *binding) lacking() error {
	for i, s := range b.plan.slots {
		if !s.Optional && b.missing[i] != nil {
			return b.missing[i]
		}
	}
	return nil
}

// found counts the slots that the catalog has.
func (b *binding) found() int {
	count := 0
	for _, position := range b.positions {
		if position != absent {
			count++
		}
	}
	return count
}
