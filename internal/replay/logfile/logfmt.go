package logfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var (
	errNotLogfmt       = errors.New("not a line of name=value pairs")
	errOpenLogfmtQuote = errors.New("a quoted value is not closed")
)

// startsWithPair reports whether a line starts with a name and =.
func startsWithPair(line string) bool {
	end := nameEnd(line)
	return end > 0 && end < len(line) && line[end] == '=' && !strings.ContainsAny(line[:end], `",;|[{`)
}

func looksLikeLogfmt(line string) bool {
	line = strings.TrimSpace(line)
	_, _, rest, ok := cutPair(line)
	return ok && startsWithPair(line) && strings.Contains(rest, "=")
}

func nameEnd(text string) int {
	end := 0
	for end < len(text) && text[end] > ' ' && text[end] != '=' {
		end++
	}
	return end
}

// cutPair reads name=value, name="value" or a name alone. The value keeps its quotes.
func cutPair(text string) (name, value, rest string, ok bool) {
	end := nameEnd(text)
	name = text[:end]
	if end < len(text) && text[end] == '=' {
		start := end + 1
		end = start
		if end < len(text) && text[end] == '"' {
			end = quotedEnd(text, end+1)
			if end == len(text) {
				return name, "", "", false
			}
		}
		for end < len(text) && text[end] > ' ' {
			end++
		}
		value = text[start:end]
	}
	for end < len(text) && text[end] <= ' ' {
		end++
	}
	return name, value, text[end:], true
}

func logfmtLayout(s sample) (*layout, error) {
	firstValues := make(map[string]string)
	for _, line := range s.lines {
		for rest := strings.TrimSpace(line.text); rest != ""; {
			var name, value string
			name, value, rest, _ = cutPair(rest)
			if firstValues[name] == "" {
				firstValues[name] = value
			}
		}
	}
	b, err := s.bindOpen(firstValues)
	if err != nil {
		return nil, err
	}
	pairs := &logfmt{binding: b, wrapped: s.wrapped}
	return &layout{binding: b, newExtractor: func() extractor { return pairs }}, nil
}

// A logfmt extracts values from lines of name=value pairs.
type logfmt struct {
	binding
	// wrapped says that other lines are passed over.
	wrapped bool
}

func (l *logfmt) extract(text string, slots []string) error {
	text = strings.TrimSpace(text)
	if !startsWithPair(text) {
		if l.wrapped {
			return errOtherLine
		}
		return errNotLogfmt
	}
	clear(slots)
	for text != "" {
		name, value, rest, ok := cutPair(text)
		if !ok {
			return errOpenLogfmtQuote
		}
		text = rest
		for slot, wanted := range l.names {
			if name != wanted || name == "" {
				continue
			}
			value := unquoteLogfmt(value)
			if slots[slot] != "" && slots[slot] != value && !l.plan.lenient(slot) {
				return fmt.Errorf("field %s is given twice; keep one", Quote(name))
			}
			slots[slot] = value
		}
	}
	return nil
}

// unquoteLogfmt keeps the escapes of a value that has any but Go's.
func unquoteLogfmt(value string) string {
	if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' {
		return value
	}
	if text, err := strconv.Unquote(value); err == nil && strings.IndexByte(value, '\\') >= 0 {
		return text
	}
	return value[1 : len(value)-1]
}
