// Package logfile turns a request log into timed records with named fields.
//
// A [Set] opens each log. Its [Reader] finds the log's encoding, format and layout,
// then cuts it into blocks of whole records. Cutting is sequential and cheap; parsing a
// [Block] is the costly part, and blocks can be parsed side by side.
//
// Start at reader.go. From there, splitter.go cuts the text into records, container.go
// and syslog.go take off their wrappers, detect.go and sample.go pick the format, and
// parser.go reads a record with the help of that format's extractor. To add a format
// whose lines have fixed places, add its templates to lineformats.go.
package logfile

import (
	"errors"
	"fmt"
	"io"
	"unsafe"
)

// ErrLayout is in the error of a bad record after which the rest of the log cannot be
// trusted, so that skipping it would give wrong results.
var ErrLayout = errors.New("the columns change here")

// A Reader cuts one log into blocks. It is not safe for concurrent use.
type Reader struct {
	set       *Set
	lines     *splitter
	dateOrder DateOrder

	// container, syslog, array and w3c are set if the log is of their kind.
	container *container
	syslog    *syslog
	array     *jsonArray
	w3c       *w3cDirectives

	layout *layout // nil until detected
	// searchedTo is the last line that has been searched for a format in vain.
	searchedTo int
	// sawTime says that the date order needs no more searching for.
	sawTime bool
	// hasYears says that the log's first time had a year.
	hasYears bool
}

// An entry is a record's text without its wrappers, valid until the next is cut.
type entry struct {
	text string
	line int
	// stamp is the time that a wrapper gives it.
	stamp string
	// copies is how many requests it stands for.
	copies int
	// err says why it could not be cut out.
	err error
}

// Next refills b with the next records. It returns [io.EOF] when there are
// none. A record that cannot be cut out ends its block, so that the caller
// hears of it at once.
func (r *Reader) Next(b *Block) error {
	b.text, b.spans, b.last = b.text[:0], b.spans[:0], Record{}
	for full := false; !full; {
		var e entry
		err := r.cut(&e)
		if errors.Is(err, io.EOF) && len(b.spans) > 0 {
			break
		}
		if err != nil {
			return err
		}
		if e.err != nil {
			b.last = Record{Line: e.line, Err: e.err}
			break
		}
		full, err = r.add(b, &e)
		if err != nil {
			return err
		}
	}
	b.use(r.layout, r.set)
	r.settleDateOrder(b)
	if b.parser != nil {
		b.parser.times.dates.order = r.dateOrder
	}
	r.followYears(b)
	return nil
}

// cut reads the next entry, after detecting the layout if that is still to do.
func (r *Reader) cut(e *entry) error {
	if r.layout == nil && r.w3c == nil && r.lines.line > r.searchedTo {
		if err := r.detect(); err != nil {
			return err
		}
	}
	var text []byte
	var err error
	if r.array != nil {
		text, e.line, err = r.array.next(r.lines)
	} else {
		text, e.line, err = r.lines.next()
	}
	if err != nil && !errors.Is(err, errTooLong) && !errors.Is(err, errOpenQuote) {
		return err
	}
	e.text, e.copies, e.err = view(text), 1, err
	if r.container != nil {
		r.container.describe(e)
	}
	if r.layout == nil || !r.layout.verbatim {
		e.text = tidy(e.text)
	}
	if r.syslog != nil && e.err == nil {
		r.syslog.unwrap(e)
	}
	return nil
}

// add puts an entry in the block if it may be a request, and reports whether the block
// must end there.
func (r *Reader) add(b *Block, e *entry) (full bool, err error) {
	switch {
	case e.text == "":
		return false, nil
	case r.w3c != nil && e.text[0] == '#':
		r.w3c.read(e.text, e.line)
		return r.w3c.changed && len(b.spans) > 0, nil
	case r.w3c != nil && r.w3c.changed:
		l, err := r.w3c.layout(r.set.plan, r.isWrapped())
		if err != nil {
			return false, err
		}
		r.setLayout(l)
	case r.layout == nil && isBlank(e.text):
		return false, nil
	case r.layout == nil && r.w3c != nil && !r.isWrapped():
		b.last = Record{Line: e.line, Err: errNoFieldsLine}
		return true, nil
	case r.layout == nil:
		r.set.otherLines.Add(1)
		return false, nil
	}
	if r.layout.usesStamp {
		b.text = append(b.text, e.stamp...)
	}
	stampEnd := len(b.text)
	b.text = append(b.text, e.text...)
	b.spans = append(b.spans, span{line: e.line, stampEnd: int32(stampEnd), end: int32(len(b.text)), copies: int32(e.copies)})
	return len(b.text) >= blockBytes, nil
}

// isWrapped reports whether a wrapper gives each line a time. Such a log also has
// messages that are no requests.
func (r *Reader) isWrapped() bool { return r.container != nil || r.syslog != nil }

func (r *Reader) setLayout(l *layout) {
	r.layout, r.lines.delimiter = l, l.delimiter
	r.set.noteFields(l.binding)
}

// followYears tells a block which year it starts in, and works out the next block's
// from some of its times.
func (r *Reader) followYears(b *Block) {
	const stride = 64
	b.years = r.set.years
	if r.hasYears || b.parser == nil {
		return
	}
	p := b.parser
	p.times.years = b.years
	for i := 0; i < len(b.spans) && !r.hasYears; i++ {
		p.times.years.used = false
		if !b.extractTime(i) {
			continue
		}
		if _, err := p.time(); err == nil {
			r.hasYears = !p.times.years.used
			i += stride
		}
	}
	r.set.years = p.times.years
}

// A LineError is a fault on one line of a log.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// view returns b as a string without copying, which would make a replay take 30% longer.
// The string is valid until b changes.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Quote shows log text in a message: escaped, and cut if long.
func Quote(text string) string {
	const most = 80
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
