package logfile

import (
	"errors"
	"io"
	"regexp"
	"strings"
)

var (
	// arrayStart matches the start of an array of objects, or an empty one.
	arrayStart = regexp.MustCompile(`\A[ \t]*\[\s*(\{|\]\s*\z)`)
	// indentedStart matches the start of an object that has a line for each member.
	indentedStart = regexp.MustCompile(`\A[ \t]*\{[ \t]*\n\s*"`)

	errOpenArray      = errors.New("the JSON is cut off, or a quote or a bracket from here on is not closed")
	errElementTooLong = errors.New("the JSON value that starts here is longer than 1 MiB; want an array of objects, or one object on each line")
)

// A jsonArray cuts JSON that is not in lines into its objects, one at a time. They may
// be in an array, in several arrays, or follow one another.
type jsonArray struct{ isOpen bool }

// detectArray sets r.array and the layout, if the text ahead is such JSON.
func (r *Reader) detectArray() error {
	ahead, err := r.lines.peek()
	// A container's program may well print its settings first, as an indented object.
	if err != nil || !arrayStart.Match(ahead) && (r.isWrapped() || !indentedStart.Match(ahead)) {
		return err
	}
	r.array = new(jsonArray)
	// The first object must be whole, however long.
	for elementEnd(strings.TrimLeft(view(ahead), "[ \t\n")) == invalid && !r.lines.atEnd && len(ahead) <= maxRecordBytes {
		if err := r.lines.fill(); err != nil {
			return err
		}
		ahead = r.lines.unread
	}
	s := sample{plan: r.set.plan, wrapped: r.isWrapped()}
	head, array := &splitter{unread: ahead, line: r.lines.line, atEnd: true}, new(jsonArray)
	for len(s.lines) < sampleSize {
		text, line, err := array.next(head)
		if err != nil {
			break
		}
		s.lines = append(s.lines, sampleLine{number: line, text: string(text)})
	}
	l, err := jsonLayout(s)
	if err == nil {
		r.setLayout(l)
	}
	return err
}

// next returns an element, valid until the next call, and its first line. After damage
// it cannot tell where the next one starts, so its errors end the log.
func (a *jsonArray) next(s *splitter) (text []byte, line int, err error) {
	for {
		s.take(a.skipPunctuation(view(s.unread)))
		line = s.line
		end := elementEnd(view(s.unread))
		switch {
		case end > maxRecordBytes, end == invalid && len(s.unread) > maxRecordBytes:
			return nil, line, &LineError{line, errElementTooLong}
		case end != invalid:
			return s.take(end), line, nil
		case s.atEnd && len(s.unread) > 0:
			return nil, line, &LineError{line, errOpenArray}
		case s.atEnd && a.isOpen:
			return nil, line, &LineError{line - 1, errOpenArray}
		case s.atEnd:
			return nil, line, io.EOF
		}
		if err := s.fill(); err != nil {
			return nil, line, err
		}
	}
}

// skipPunctuation returns the length of what stands between two elements.
func (a *jsonArray) skipPunctuation(text string) int {
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '[' && !a.isOpen, c == ']' && a.isOpen:
			a.isOpen = !a.isOpen
		case strings.HasPrefix(text[at:], byteOrderMark):
			at += len(byteOrderMark) - 1
		case c > ' ' && c != ',':
			return at
		}
	}
	return len(text)
}

// elementEnd returns the length of the value that starts text, or invalid if it may go
// on. It only counts brackets, and leaves the rest to [jsonScanner].
func elementEnd(text string) int {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at = plainTextEnd(text, at+1); at < len(text) && text[at] != '"'; at = plainTextEnd(text, at+1) {
				if text[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return at + 1
			}
			if depth < 0 {
				return max(at, 1)
			}
		case ',', '\n':
			if depth == 0 {
				return at
			}
		}
	}
	return invalid
}
