package logfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var errNoFieldsLine = errors.New("no #Fields line names the fields of this one")

// w3cNames gives the usual names to the fields of the W3C extended format. Each takes
// the first of its sources that a log has.
var w3cNames = []struct {
	name    string
	sources []string
}{
	{"ip", []string{"c-ip"}},
	{"user", []string{"cs-username"}},
	{"method", []string{"cs-method"}},
	{"path", []string{"cs-uri-stem", "cs-uri"}},
	{"query", []string{"cs-uri-query"}},
	{"status", []string{"sc-status"}},
	{"bytes", []string{"sc-bytes"}},
	{"host", []string{"x-host-header", "cs-host", "cs(host)"}},
	{"referer", []string{"cs(referer)"}},
	{"user_agent", []string{"cs(user-agent)"}},
	{"forwarded_for", []string{"x-forwarded-for", "cs(x-forwarded-for)"}},
}

// w3cDirectives follows the lines that start with # in a W3C extended log.
type w3cDirectives struct {
	fields     []string
	fieldsLine int
	date       string
	// changed says that the next entry needs a new layout.
	changed bool
}

func isFieldsDirective(line string) bool { return strings.HasPrefix(line, "#Fields:") }

func (d *w3cDirectives) read(text string, line int) {
	name, value, _ := strings.Cut(text, ":")
	switch name {
	case "#Fields":
		fields := strings.Fields(value)
		if !slices.Equal(fields, d.fields) {
			d.fields, d.fieldsLine, d.changed = strings.Fields(strings.Clone(value)), line, true
		}
	case "#Date":
		d.date = strings.Clone(strings.TrimSpace(value))
		d.changed = d.changed || d.fields != nil && !slices.Contains(d.fields, "date")
	}
}

// layout describes the entries under the latest directives.
func (d *w3cDirectives) layout(p *plan, wrapped bool) (*layout, error) {
	d.changed = false
	c, columns := d.catalog()
	c.stamped = wrapped
	b, err := p.bind(c)
	if err != nil {
		return nil, &LineError{d.fieldsLine, err}
	}
	template := w3cEntries{width: len(d.fields), fieldsLine: d.fieldsLine}
	for slot, position := range b.positions {
		column := absent
		if position != absent {
			column = columns[position]
		}
		template.columns = append(template.columns, column)
		template.lastColumn = max(template.lastColumn, column)
		if b.names[slot] == "path" {
			template.pathSlots = append(template.pathSlots, slot)
		}
	}
	l := &layout{binding: b, newExtractor: func() extractor { return new(template) }}
	if b.names[p.timeSlot] == "time" && !slices.Contains(d.fields, "date") {
		l.clockAfter, _ = new(timeParser).parseText(d.date) // without it, each time is bad
	}
	return l, nil
}

// catalog lists the fields under their own names and the usual ones, with the column of each.
func (d *w3cDirectives) catalog() (c catalog, columns []int) {
	c.names = slices.Clone(d.fields)
	for column := range d.fields {
		columns = append(columns, column)
	}
	for _, usual := range w3cNames {
		for _, source := range usual.sources {
			column := slices.IndexFunc(d.fields, sameName(source))
			if column >= 0 && !slices.Contains(c.names, usual.name) {
				c.names, columns = append(c.names, usual.name), append(columns, column)
			}
		}
	}
	if slices.Contains(d.fields, "date") && slices.Contains(d.fields, "time") {
		c.timeField = "date+time"
		c.examples = make([]string, len(d.fields))
		c.examples[slices.Index(d.fields, "date")] = time.DateOnly
		c.examples[slices.Index(d.fields, "time")] = time.TimeOnly
	}
	return c, columns
}

// clockAfter reads a time of day as the first such time after start. An entry may have
// begun a little before the #Date above it.
func clockAfter(start int64, text string) (int64, error) {
	const day, slack = int64(24 * time.Hour / time.Microsecond), int64(time.Hour / time.Microsecond)
	sinceMidnight, err := parseClock(text)
	micros := start - start%day + sinceMidnight
	if micros < start-slack {
		micros += day
	}
	return checkRange(micros, err)
}

// w3cEntries extracts values from the entries under one #Fields line.
type w3cEntries struct {
	width, fieldsLine int
	// columns has each slot's column, or absent.
	columns    []int
	lastColumn int
	pathSlots  []int
	cells      []string
}

func (w *w3cEntries) extract(text string, slots []string) error {
	if err := w.split(strings.TrimSpace(text)); err != nil {
		return err
	}
	for slot, column := range w.columns {
		slots[slot] = ""
		if column != absent {
			slots[slot] = cellValue(w.cells[column])
		}
	}
	for _, slot := range w.pathSlots {
		slots[slot], _ = splitURL(slots[slot])
	}
	return nil
}

// split sets the cells, at least up to the last wanted one. IIS and CloudFront encode
// their delimiter and leave quotes as they come, so quotes count only in an entry that
// does not fit without them.
func (w *w3cEntries) split(text string) error {
	delimiter := " "
	if strings.IndexByte(text, '\t') >= 0 {
		delimiter = "\t"
	}
	w.cells = w.cells[:0]
	if strings.Count(text, delimiter)+1 == w.width {
		for start := 0; len(w.cells) <= w.lastColumn; {
			end := indexFrom(text, start, delimiter[0])
			w.cells, start = append(w.cells, text[start:end]), end+1
		}
		return nil
	}
	for start := 0; start < len(text); {
		end := start
		if text[start] == '"' {
			end = closingQuote(text, start)
		}
		end = indexFrom(text, end, delimiter[0])
		w.cells, start = append(w.cells, text[start:end]), skipPadding(text, end+1, delimiter[0])
	}
	if len(w.cells) != w.width {
		return fmt.Errorf("the #Fields on line %d are %d, but this line has %d", w.fieldsLine, w.width, len(w.cells))
	}
	return nil
}
