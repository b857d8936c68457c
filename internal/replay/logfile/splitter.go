package logfile

import (
	"bytes"
	"errors"
	"io"
)

const (
	maxRecordBytes = 1 << 20
	readBytes      = 128 << 10
	byteOrderMark  = "\uFEFF"
)

var errTooLong = errors.New("the line is longer than 1 MiB")

// A splitter cuts text into records in bounded memory. A record is a line or,
// in a table, the lines that one row's quotes join.
type splitter struct {
	// delimiter is a table's; with 0, quotes mean nothing.
	delimiter byte
	// line is the number of the first line in unread.
	line int

	src    io.Reader
	buffer []byte
	unread []byte // every line end in it is LF
	atEnd  bool
	// afterCR says that the last byte read was CR, which a LF may complete.
	afterCR bool
	// inLongLine says that unread starts inside a line already refused.
	inLongLine bool
	// noJoinBefore is the line that a failed search for a closing quote
	// reached. Not searching again above it keeps the work linear.
	noJoinBefore int
}

// newSplitter reuses a buffer, which it makes if it is nil.
func newSplitter(src io.Reader, buffer *[]byte) *splitter {
	if *buffer == nil {
		*buffer = make([]byte, maxRecordBytes+2*readBytes)
	}
	return &splitter{src: src, line: 1, buffer: *buffer}
}

// fork returns a splitter that goes on from here with more text from src, and leaves
// this one as it is.
func (s *splitter) fork(src io.Reader) *splitter {
	forked := *s
	forked.src, forked.buffer = src, make([]byte, len(s.buffer))
	return &forked
}

// next returns a record, valid until the next call, and its first line. It can
// go on after errTooLong and errOpenQuote.
func (s *splitter) next() (text []byte, line int, err error) {
	end, err := s.lineEnd()
	line = s.line
	if err != nil {
		if errors.Is(err, errTooLong) {
			s.inLongLine = true
		}
		return nil, line, err
	}
	// Files joined end to end keep their byte-order marks.
	if bytes.HasPrefix(s.unread, []byte(byteOrderMark)) {
		s.unread, end = s.unread[len(byteOrderMark):], end-len(byteOrderMark)
	}
	if s.delimiter != 0 && line >= s.noJoinBefore && hasOpenQuote(s.unread[:end]) {
		end, err = s.rowEnd(end)
		s.line += bytes.Count(s.unread[:end], []byte{'\n'})
	}
	text, s.unread = s.unread[:end], s.unread[end+1:]
	s.line++
	return text, line, err
}

func hasOpenQuote(line []byte) bool { return bytes.Count(line, []byte{'"'})%2 == 1 }

// head returns the whole lines ahead without consuming them, or nil unless the
// first of them has text and is not too long.
func (s *splitter) head() ([]byte, error) {
	end, err := s.lineEnd()
	if errors.Is(err, errTooLong) || errors.Is(err, io.EOF) || err == nil && isBlank(view(s.unread[:end])) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, err := s.peek()
	return text[:bytes.LastIndexByte(text, '\n')+1], err
}

// peek returns the text ahead without consuming it. It may end inside a line.
func (s *splitter) peek() (text []byte, err error) {
	for err == nil && !s.atEnd && len(s.unread) < readBytes/2 {
		err = s.fill()
	}
	return s.unread, err
}

// take consumes n bytes, which stay valid until the next call.
func (s *splitter) take(n int) []byte {
	text := s.unread[:n]
	s.unread = s.unread[n:]
	s.line += bytes.Count(text, []byte{'\n'})
	return text
}

// lineEnd reads until unread starts with a whole line, and returns its length.
func (s *splitter) lineEnd() (int, error) {
	for {
		end := bytes.IndexByte(s.unread, '\n')
		switch {
		case s.inLongLine && end >= 0:
			s.unread, s.inLongLine = s.unread[end+1:], false
			s.line++
			continue
		case s.inLongLine:
			s.unread = nil
		case end > maxRecordBytes, end < 0 && len(s.unread) > maxRecordBytes:
			return 0, errTooLong
		case end >= 0:
			return end, nil
		}
		if s.atEnd {
			return 0, io.EOF
		}
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
}

// rowEnd returns the length of the table row that starts unread. If the row's
// quotes do not close properly it returns firstLine, so that a stray quote
// spoils one line only.
func (s *splitter) rowEnd(firstLine int) (int, error) {
	for {
		whole := s.unread[:bytes.LastIndexByte(s.unread, '\n')+1]
		end, err := splitRow(view(whole), firstLine, s.delimiter, nil)
		switch {
		case end <= firstLine, err == nil && end <= maxRecordBytes:
			return max(end, firstLine), nil
		case errors.Is(err, errOpenQuote) && !s.atEnd && len(s.unread) <= maxRecordBytes:
			if err := s.fill(); err != nil {
				return firstLine, err
			}
		default:
			s.noJoinBefore = s.line + bytes.Count(whole[:end], []byte{'\n'})
			return firstLine, errOpenQuote
		}
	}
}

// fill appends to unread, which must be no longer than a record. It ends the
// last line if the text does not.
func (s *splitter) fill() error {
	kept := copy(s.buffer, s.unread)
	end := kept
	for end < kept+readBytes && !s.atEnd {
		n, err := s.src.Read(s.buffer[end : kept+readBytes])
		end += n
		s.atEnd = errors.Is(err, io.EOF)
		if err != nil && !s.atEnd {
			return err
		}
	}
	added := s.unifyLineEnds(s.buffer[kept:end])
	s.unread = s.buffer[:kept+added]
	if s.atEnd && len(s.unread) > 0 && s.unread[len(s.unread)-1] != '\n' {
		s.unread = append(s.unread, '\n')
	}
	return nil
}

// unifyLineEnds turns CRLF and CR into LF in place, and returns the new length.
func (s *splitter) unifyLineEnds(text []byte) int {
	length := 0
	for rest := text; len(rest) > 0; {
		if s.afterCR && rest[0] == '\n' {
			rest = rest[1:]
		}
		var line []byte
		line, rest, s.afterCR = bytes.Cut(rest, []byte{'\r'})
		length += copy(text[length:], line)
		if s.afterCR {
			text[length] = '\n'
			length++
		}
	}
	return length
}
