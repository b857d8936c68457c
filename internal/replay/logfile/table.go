package logfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// A table extracts values from the rows of a CSV or TSV file.
type table struct {
	header
	// paddedWidth is a second good width, for files that end the rows but not
	// the header with a delimiter, or the other way round.
	paddedWidth int
	cells       []string
}

func (t *table) extract(text string, slots []string) error {
	if _, err := splitRow(text, len(text), t.delimiter, &t.cells); err != nil {
		return err
	}
	if err := t.checkWidth(); err != nil {
		return err
	}
	for slot, column := range t.positions {
		if column == absent {
			continue
		}
		slots[slot] = cellValue(t.cells[column])
		if !decimal.IsRounded(slots[slot]) {
			continue
		}
		if !t.plan.lenient(slot) {
			return fmt.Errorf("%s in column %s looks like a number that a spreadsheet has rounded; export it with all its digits",
				Quote(slots[slot]), Quote(t.columns[column]))
		}
		slots[slot] = ""
	}
	return nil
}

// checkWidth refuses a ragged row, in which any cell may have moved.
func (t *table) checkWidth() error {
	width := len(t.cells)
	if width == len(t.columns) || width == t.paddedWidth && t.isPadded() {
		return nil
	}
	fix := "give every column a cell, even if empty"
	if width > len(t.columns) {
		fix = fmt.Sprintf("put quotes round values that contain %q", t.delimiter)
	}
	if t.line == 0 {
		return fmt.Errorf("--columns names %d columns but this row has %d; name each column, or %s", len(t.columns), width, fix)
	}
	return fmt.Errorf("the header has %d columns but this row has %d; %s", len(t.columns), width, fix)
}

func (t *table) isPadded() bool {
	for _, cell := range t.cells[min(len(t.columns), len(t.cells)):] {
		if cellValue(cell) != "" {
			return false
		}
	}
	return true
}

// classifyBadRow looks again at a row that failed with err. It returns errNoRequest for
// an empty row or a repeat of the header, an [ErrLayout] for a different header, and
// otherwise err.
func (t *table) classifyBadRow(text string, line int, err error) error {
	isEmpty := strings.Trim(text, " \t\""+string(t.delimiter)) == ""
	_, declaresDelimiter := declaredDelimiter(text)
	if isEmpty || declaresDelimiter {
		return errNoRequest
	}
	// A header that lacks a needed column must not be skipped like a bad row.
	namesTime := t.rowNamesTime()
	if !namesTime && !t.mayBeHeader(text) {
		return err
	}
	other, headerErr := findHeader([]sampleLine{{line, text, text}}, t.plan)
	switch {
	case headerErr != nil && !namesTime:
		return err
	case headerErr == nil && t.readsLike(other):
		return errNoRequest
	case t.line == 0:
		return fmt.Errorf("%w: this header differs from --columns, which is for a file that has none", ErrLayout)
	}
	return fmt.Errorf("%w: this header differs from the one on line %d; pass the parts as separate files", ErrLayout, t.line)
}

// rowNamesTime reports whether the latest row has the time column's name in that column.
func (t *table) rowNamesTime() bool {
	name, column := fold(t.names[t.plan.timeSlot]), t.positions[t.plan.timeSlot]
	return name != "" && len(t.cells) == len(t.columns) && fold(t.cells[column]) == name
}

// readsLike reports whether the rows under another header can be read as those under this one.
func (t *table) readsLike(other header) bool {
	if other.delimiter != t.delimiter || len(other.columns) != len(t.columns) {
		return false
	}
	for _, column := range t.positions[t.plan.timeSlot:] {
		if column != absent && fold(other.columns[column]) != fold(t.columns[column]) {
			return false
		}
	}
	return slices.Equal(other.positions[:t.plan.timeSlot], t.positions[:t.plan.timeSlot])
}

// mayBeHeader spares most bad rows the search for a header. Without it, skipping a log
// of mostly bad rows takes six times as long.
func (t *table) mayBeHeader(text string) bool {
	for _, field := range t.plan.slots {
		if !field.Optional {
			return strings.Contains(fold(text), fold(field.source))
		}
	}
	return true
}
