package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A header is the row of a table that names its columns.
type header struct {
	// line is 0 if the options name the columns.
	line      int
	delimiter byte
	columns   []string
	binding
	// problem says why the wanted fields cannot be read under this header.
	problem error
}

// closerThan reports whether h has more of the wanted fields than other. Of two ways to
// split one line that have as many, the one with more columns is closer.
func (h header) closerThan(other header) bool {
	if h.found() != other.found() {
		return h.found() > other.found()
	}
	return h.line == other.line && len(h.columns) > len(other.columns)
}

func (p *plan) delimiters() string {
	if p.Format == TSV {
		return "\t"
	}
	return ",;\t|"
}

// findHeader returns the first row that names every wanted field. Failing
// that, the error is about the row that comes closest.
func findHeader(lines []sampleLine, p *plan) (header, error) {
	delimiters := p.delimiters()
	var best header
	for _, line := range lines[:min(len(lines), sampleSize)] {
		if declared, ok := declaredDelimiter(line.text); ok {
			delimiters = declared
			continue
		}
		if isBinary(line.text) {
			continue
		}
		for _, delimiter := range []byte(delimiters) {
			names, err := rowValues(line, delimiter)
			if err != nil || slices.ContainsFunc(names, isDate) {
				continue
			}
			h := header{line: line.number, delimiter: delimiter, columns: names}
			h.binding, h.problem = p.bind(catalog{names: names})
			if errors.Is(h.problem, errSeveralTimes) {
				h.problem = nil
			}
			if h.closerThan(best) {
				best = h
			}
		}
		if best.found() > 0 && best.problem == nil {
			return best, nil
		}
	}
	if best.found() > 0 {
		return best, &LineError{best.line, best.problem}
	}
	return best, errNoHeader
}

// givenHeader returns the columns that the options name, with the delimiter that splits
// the most lines into as many cells, or failing that into several.
func givenHeader(lines []sampleLine, p *plan) header {
	h, best := header{columns: p.Columns}, -1
	for _, delimiter := range []byte(p.delimiters()) {
		score := 0
		for _, line := range lines {
			row, _ := rowValues(line, delimiter)
			if len(row) == len(h.columns) {
				score += len(lines) + 1
			} else if len(row) > 1 {
				score++
			}
		}
		if score > best {
			h.delimiter, best = delimiter, score
		}
	}
	return h
}

var errNoHeader = errors.New("no header")

// declaredDelimiter reads the sep=; line that tells Excel how to split a file.
func declaredDelimiter(line string) (string, bool) {
	delimiter, ok := strings.CutPrefix(strings.ToLower(strings.Trim(line, `" `)), "sep=")
	if !ok || delimiter == "" || strings.Trim(delimiter, delimiter[:1]) != "" {
		return "", false
	}
	return delimiter[:1], true
}

// isDate tells a title such as "Date,2024-03-01" from a header.
func isDate(value string) bool {
	_, err := new(timeParser).parseText(value)
	return err == nil || errors.Is(err, errAmbiguousDate)
}

func rowValues(line sampleLine, delimiter byte) ([]string, error) {
	var cells []string
	_, err := splitRow(line.withRest, len(line.text), delimiter, &cells)
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cellValue(cell))
	}
	return cells, err
}

// tableLayout returns errNoHeader if the sample shows no table.
func tableLayout(s sample) (*layout, error) {
	var h header
	var err error
	if s.plan.Columns != nil {
		h = givenHeader(s.lines, s.plan)
	} else {
		h, err = findHeader(s.lines, s.plan)
	}
	if err != nil {
		return nil, err
	}
	c := catalog{names: h.columns, examples: make([]string, len(h.columns))}
	var rows [][]string
	for _, line := range s.lines {
		row, err := rowValues(line, h.delimiter)
		if err != nil || line.number <= h.line || allEmpty(row) {
			continue
		}
		rows = append(rows, row)
		for i, value := range row[:min(len(row), len(c.examples))] {
			if !strings.ContainsAny(c.examples[i], "0123456789") {
				c.examples[i] = value
			}
		}
	}
	h.binding, err = s.plan.bind(c)
	if len(rows) == 0 && errors.Is(err, errSeveralTimes) {
		err = nil
	}
	if err == nil || errors.Is(err, errSeveralTimes) {
		err = cmp.Or(checkNumberedDates(h.binding, rows), err)
	}
	switch {
	case err != nil && h.line == 0:
		return nil, fmt.Errorf("in --columns %w", err)
	case err != nil:
		return nil, &LineError{h.line, err}
	}
	template := table{header: h, paddedWidth: paddedWidth(h.columns, rows)}
	return &layout{
		binding:      h.binding,
		delimiter:    h.delimiter,
		headerLine:   h.line,
		verbatim:     true,
		newExtractor: func() extractor { return new(template) },
	}, nil
}

// isBinary also catches UTF-16 without a byte-order mark. Its header would otherwise
// be accepted, because folding a name drops the zero bytes.
func isBinary(line string) bool { return strings.ContainsRune(line, 0) }

// paddedWidth returns the width of the rows if all of them differ from the
// header only by empty cells at the end, and otherwise the header's.
func paddedWidth(names []string, rows [][]string) int {
	if len(rows) == 0 {
		return len(names)
	}
	width := len(rows[0])
	shared := min(width, len(names))
	for _, row := range rows {
		if len(row) != width || !allEmpty(row[shared:]) || !allEmpty(names[shared:]) {
			return len(names)
		}
	}
	return width
}

func allEmpty(values []string) bool {
	return !slices.ContainsFunc(values, func(value string) bool { return value != "" })
}
