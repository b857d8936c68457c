package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// sampleSize is how many lines detection usually looks at.
const sampleSize = 64

// A sample is the first records of a log, and what is wanted of them.
type sample struct {
	plan  *plan
	lines []sampleLine // at least one
	// wrapped is as for [Reader.isWrapped].
	wrapped bool
}

// A sampleLine is one of the first lines with text.
type sampleLine struct {
	number int
	text   string
	// withRest is text and all that follows it, into which a quoted cell may run on.
	withRest string
}

// sampleLines returns the first lines of head that are not blank.
func sampleLines(head string, firstNumber, size int) []sampleLine {
	var lines []sampleLine
	for number := firstNumber; head != "" && len(lines) < size; number++ {
		withRest := strings.TrimPrefix(head, byteOrderMark)
		text, rest, _ := strings.Cut(withRest, "\n")
		tidied := tidy(text)
		if tidied != text && !hasOpenQuote([]byte(text)) {
			text, withRest = tidied, tidied
		}
		if !isBlank(text) {
			lines = append(lines, sampleLine{number, text, withRest})
		}
		head = rest
	}
	return lines
}

// isBlank also passes over the Ctrl-Z with which Windows ends files that it joins.
func isBlank(text string) bool {
	return strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\x1a' }) == ""
}

// showing returns the lines whose text passes a test.
func showing(lines []sampleLine, test func(string) bool) (passing []sampleLine) {
	for _, line := range lines {
		if test(line.text) {
			passing = append(passing, line)
		}
	}
	return passing
}

// most reports whether at least half of the lines pass a test.
func most(lines []sampleLine, test func(string) bool) bool {
	return 2*len(showing(lines, test)) >= len(lines)
}

// allows reports whether the options leave a log free to be in one of some formats.
func (p *plan) allows(formats ...Format) bool {
	return p.Pattern == nil && p.Columns == nil && (p.Format == "" || slices.Contains(formats, p.Format))
}

// A notYetError says why a sample has no requests. A wrapped log may have them later.
type notYetError struct{ error }

// A candidate is a format that can be told from one line.
type candidate struct {
	layout func(sample) (*layout, error)
	// lines are those of the sample that show it.
	lines []sampleLine
	// open says that its records name their own fields, so that it may be any program's.
	open bool
}

// candidates returns the formats that the options allow, by how many lines show them.
func (s sample) candidates() []candidate {
	var allowed []candidate
	if s.plan.allows(JSONLines, JSON) {
		allowed = append(allowed, candidate{jsonLayout, showing(s.lines, looksLikeJSON), true})
	}
	for _, f := range lineFormats() {
		if s.plan.allows(f.format) {
			allowed = append(allowed, candidate{f.layout, f.showing(s.lines), false})
		}
	}
	if s.plan.allows(Logfmt) {
		allowed = append(allowed, candidate{logfmtLayout, showing(s.lines, looksLikeLogfmt), true})
	}
	slices.SortStableFunc(allowed, func(a, b candidate) int { return len(b.lines) - len(a.lines) })
	return allowed
}

// layout picks the format that the most lines show, unless a table's header comes first.
func (s sample) layout() (*layout, error) {
	if s.plan.Pattern != nil {
		return patternLayout(s)
	}
	candidates := s.candidates()
	var lacking error
	for _, c := range candidates {
		if len(c.lines) == 0 || s.hasHeaderBefore(c.lines[0]) {
			break
		}
		l, err := c.layout(sample{s.plan, c.lines, s.wrapped})
		if !c.open || !s.wrapped {
			return l, err
		}
		// Among other messages, these are requests only if they have the fields.
		if err == nil {
			err = l.lacking()
		}
		if err == nil {
			return l, nil
		}
		lacking = cmp.Or(lacking, err)
	}
	switch {
	case lacking != nil:
		return nil, notYetError{lacking}
	case s.plan.Format != "" && len(candidates) > 0 && s.wrapped:
		return nil, notYetError{fmt.Errorf("no line is a request in the format %s", s.plan.Format)}
	case s.plan.Format != "" && len(candidates) > 0:
		return candidates[len(candidates)-1].layout(s)
	}
	l, err := tableLayout(s)
	if errors.Is(err, errNoHeader) {
		err = notYetError{&LineError{s.lines[0].number, s.unknownLog()}}
	}
	return l, err
}

// hasHeaderBefore reports whether a line is a table's row, whatever it looks like.
func (s sample) hasHeaderBefore(line sampleLine) bool {
	_, err := findHeader(s.lines[:slices.Index(s.lines, line)], s.plan)
	return err == nil && s.plan.Format == ""
}

func (s sample) unknownLog() error {
	first := s.lines[0].text
	if isBinary(first) {
		return errors.New("this is not UTF-8 text; save it as CSV in UTF-8, or unpack it if it is not gzip")
	}
	var names []string
	for _, slot := range s.plan.slots {
		names = append(names, Quote(slot.source))
	}
	return fmt.Errorf("%s is neither a request in a known format nor a header that names %s; "+
		"name the columns of a table that has no header with --columns, or describe other lines with --pattern",
		Quote(first), strings.Join(append(names, "the time (see --time)"), ", "))
}
