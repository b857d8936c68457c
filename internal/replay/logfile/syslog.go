package logfile

import (
	"fmt"
	"strings"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// maxCopies bounds the requests that one line can stand for.
const maxCopies = 10_000

var errTooManyCopies = fmt.Errorf("the message is repeated over %d times", maxCopies)

// A syslog takes the headers off a log's lines, and counts the messages that it says
// were repeated.
type syslog struct {
	// keepHeader leaves each line whole, for a pattern to match.
	keepHeader bool
	previous   []byte
}

func (s *syslog) unwrap(e *entry) {
	stamp, message, ok := cutSyslogHeader(e.text)
	if !ok {
		return
	}
	e.stamp = stamp
	message, copies, isPrevious := cutRepeat(message)
	switch {
	case isPrevious:
		e.text = view(s.previous)
	case !s.keepHeader:
		e.text = message
	}
	if e.text == "" {
		e.text = "-" // so that it is counted as a message
	}
	s.previous = append(s.previous[:0], e.text...)
	e.copies = copies
	if copies > maxCopies {
		e.err = errTooManyCopies
	}
}

// unwrapSample changes lines into what unwrap would give.
func (s *syslog) unwrapSample(lines []sampleLine) {
	for i := range lines {
		_, message, ok := cutSyslogHeader(lines[i].text)
		if ok && !s.keepHeader {
			message, _, _ = cutRepeat(message)
			lines[i].text, lines[i].withRest = message, message
		}
	}
}

// cutRepeat reads rsyslog's "message repeated 5 times: [ MESSAGE]", and the older "last
// message repeated 5 times". Any other message is one copy of itself.
func cutRepeat(text string) (message string, copies int, isPrevious bool) {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(text, "last "), "message repeated ")
	if !ok {
		return text, 1, false
	}
	digits, rest := decimal.CutDigits(rest)
	count, err := decimal.Count(digits, false)
	copies = int(min(count, maxCopies+1))
	message, isQuoted := strings.CutPrefix(rest, " times: [")
	switch {
	case err == nil && isQuoted:
		return strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(message), "]")), copies, false
	case err == nil && strings.HasPrefix(rest, " time"):
		return text, copies, true
	}
	return text, 1, false
}

func isSyslogLine(line string) bool {
	stamp, _, ok := cutSyslogHeader(line)
	return ok && !strings.ContainsAny(stamp, ",;|\t") // as in a table's row
}

// cutSyslogHeader reads "TIME HOST PROGRAM[PID]: MESSAGE" as in RFC 3164, where the
// time may also be in RFC 3339, and the header of RFC 5424.
func cutSyslogHeader(line string) (stamp, message string, ok bool) {
	if rest, hasPriority := strings.CutPrefix(line, "<"); hasPriority {
		_, rest = decimal.CutDigits(rest)
		line = strings.TrimPrefix(rest, ">")
		if rest, isVersion1 := strings.CutPrefix(line, "1 "); isVersion1 {
			return cutRFC5424(rest)
		}
	}
	stamp, message = cutSyslogStamp(line)
	if stamp == "" {
		return "", "", false
	}
	// The host may be left out, and BusyBox adds the facility.
	for range 3 {
		var word string
		word, message = cutWord(message)
		if strings.HasSuffix(word, ":") && !strings.Contains(word, "=") {
			return stamp, message, true
		}
		if strings.HasPrefix(message, "last message repeated ") {
			return stamp, message, true
		}
	}
	return "", "", false
}

// cutSyslogStamp returns the time that starts a line, or "".
func cutSyslogStamp(line string) (stamp, rest string) {
	if startsLikeRFC3339(line) {
		return cutWord(line)
	}
	colon := strings.IndexByte(line[:min(len(line), len("Mar  2 09:"))], ':')
	if colon < len("Mar 2 09") {
		return "", ""
	}
	if _, _, ok := parseYearless(line[:colon-len("09")]); !ok {
		return "", ""
	}
	clock, rest := cutWord(line[colon:])
	return line[:colon+len(clock)], rest
}

// cutRFC5424 reads "TIME HOST PROGRAM PID ID DATA MESSAGE", where DATA is - or groups
// in brackets.
func cutRFC5424(text string) (stamp, message string, ok bool) {
	stamp, text = cutWord(text)
	for range 4 {
		_, text = cutWord(text)
	}
	at := 0
	for inGroup := false; at < len(text) && (inGroup || text[at] != ' '); at++ {
		switch text[at] {
		case '\\':
			at++
		case '[':
			inGroup = true
		case ']':
			inGroup = false
		}
	}
	message = strings.TrimSpace(text[min(at, len(text)):])
	return stamp, strings.TrimPrefix(message, byteOrderMark), startsLikeRFC3339(stamp)
}

func cutWord(text string) (word, rest string) {
	end := indexFrom(text, 0, ' ')
	return text[:end], text[skipPadding(text, end, 0):]
}
