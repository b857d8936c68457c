package logfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A container reads as the text that a program wrote, from the lines in which Docker or
// Kubernetes' CRI wrapped it. Each of those gives one line, so that line numbers hold: a
// line that was logged in parts comes in place of its last part, after blank ones.
type container struct {
	lines *splitter
	// unwrap appends the text of one wrapped line.
	unwrap func(dst []byte, line string) ([]byte, linePart, error)
	// text is ready to be read from textStart, and end is the error that follows it.
	text      []byte
	textStart int
	end       error
	// begun has the line that each stream has not ended yet.
	begun [2]begunLine

	// origins describes the lines from firstLine on.
	origins   []origin
	firstLine int
}

// A linePart is what a wrapper says of the text in it.
type linePart struct {
	stamp              string
	isStderr, endsLine bool
}

type begunLine struct {
	text   []byte
	origin origin
	parts  int
}

// An origin says where and when a line began, or why it could not be unwrapped.
type origin struct {
	line      int
	err       error
	stamp     [len("2006-01-02T15:04:05.999999999+07:00")]byte
	stampSize uint8
}

// detectContainer returns nil unless the lines are wrapped.
func detectContainer(sample []sampleLine, lines *splitter) *container {
	c := &container{lines: lines, firstLine: lines.line}
	sample = sample[:min(len(sample), 8)]
	switch {
	case most(sample, isCRILine):
		c.unwrap = unwrapCRI
	case most(sample, isDockerLine):
		// Some collectors drop the line ends, by which Docker marks a whole line.
		const dockerPartBytes = 16 << 10
		d := &dockerLines{allWhole: !strings.Contains(sample[0].withRest, `\n"`) && len(sample[0].text) < dockerPartBytes}
		d.scanner.found = make([]string, len(dockerMembers))
		c.unwrap = d.unwrap
	default:
		return nil
	}
	return c
}

func (c *container) Read(p []byte) (int, error) {
	if c.textStart == len(c.text) {
		c.text, c.textStart = c.text[:0], 0
		for c.end == nil && len(c.text) < len(p) {
			c.addLine()
		}
	}
	if len(c.text) == 0 {
		return 0, c.end
	}
	n := copy(p, c.text[c.textStart:])
	c.textStart += n
	return n, nil
}

func (c *container) addLine() {
	wrapped, line, err := c.lines.next()
	if err != nil && !errors.Is(err, errTooLong) {
		c.end = err
		for i := range c.begun {
			if errors.Is(err, io.EOF) && c.begun[i].parts > 0 {
				c.endLine(&c.begun[i], line-1)
			}
		}
		return
	}
	start, from := len(c.text), origin{line: line, err: err}
	var part linePart
	if err == nil && !isBlank(view(wrapped)) {
		c.text, part, from.err = c.unwrap(c.text, view(wrapped))
		from.stampSize = uint8(copy(from.stamp[:], part.stamp))
	}
	begun := &c.begun[0]
	if part.isStderr {
		begun = &c.begun[1]
	}
	switch {
	case from.err != nil:
		c.text = append(c.text[:start], '?') // a blank line would be passed over
	case part.stamp != "" && (begun.parts > 0 || !part.endsLine):
		begun.add(c.text[start:], from)
		c.text = c.text[:start]
		if part.endsLine {
			c.endLine(begun, line)
			return
		}
	}
	c.closeLine(start, from)
}

func (b *begunLine) add(text []byte, from origin) {
	if b.parts == 0 {
		b.origin, b.text = from, b.text[:0]
	}
	b.parts++
	if len(b.text) <= maxRecordBytes { // it is too long either way
		b.text = append(b.text, text...)
	}
}

// endLine adds a line whose parts have been joined.
func (c *container) endLine(b *begunLine, lastLine int) {
	if lastLine-b.origin.line >= b.parts {
		b.origin.line = lastLine // line numbers must not fall behind the other stream's
	}
	start := len(c.text)
	c.text = append(c.text, b.text...)
	c.closeLine(start, b.origin)
	b.parts = 0
}

// closeLine makes one line of the text from start on.
func (c *container) closeLine(start int, from origin) {
	text := strings.TrimRight(view(c.text[start:]), "\r\n")
	c.text = append(c.text[:start+len(text)], '\n')
	for _, lineEnd := range []byte("\r\n") {
		for at := indexFrom(text, 0, lineEnd); at < len(text); at = indexFrom(text, at, lineEnd) {
			c.text[start+at] = ' '
		}
	}
	c.origins = append(c.origins, from)
}

// describe adds what the wrapper said to an entry, which must not precede the last.
func (c *container) describe(e *entry) {
	c.origins, c.firstLine = c.origins[e.line-c.firstLine:], e.line
	from := &c.origins[0]
	e.line, e.stamp = from.line, view(from.stamp[:from.stampSize])
	if from.err != nil {
		e.err = from.err
	}
}

func isCRILine(line string) bool {
	_, _, err := unwrapCRI(nil, line)
	return err == nil
}

var errNotCRI = errors.New("not a line of a Kubernetes container's log, which starts like 2024-03-01T09:30:00Z stdout F")

// unwrapCRI reads "TIME STREAM TAGS TEXT", where the first tag is F for a line's end
// and P for a part before it.
func unwrapCRI(dst []byte, line string) ([]byte, linePart, error) {
	stamp, line, _ := strings.Cut(line, " ")
	stream, line, _ := strings.Cut(line, " ")
	tags, text, _ := strings.Cut(line, " ")
	tag, _, _ := strings.Cut(tags, ":")
	if !startsLikeRFC3339(stamp) || stream != "stdout" && stream != "stderr" || tag != "F" && tag != "P" {
		return dst, linePart{}, errNotCRI
	}
	return append(dst, text...), linePart{stamp, stream == "stderr", tag == "F"}, nil
}

// isDockerLine is false for an object with other members, which is a request itself.
func isDockerLine(line string) bool {
	members := make(map[string]string)
	collectPaths([]byte(line), "", members)
	maps.DeleteFunc(members, func(path, _ string) bool { return strings.HasPrefix(path, "attrs.") })
	return slices.Equal(slices.Sorted(maps.Keys(members)), []string{"log", "stream", "time"})
}

var dockerMembers = []pathTail{{0, "log"}, {1, "stream"}, {2, "time"}}

// dockerLines unwraps the lines of Docker's json-file driver.
type dockerLines struct {
	scanner  jsonScanner
	allWhole bool
}

func (d *dockerLines) unwrap(dst []byte, line string) ([]byte, linePart, error) {
	if err := d.scanner.scan(line, dockerMembers); err != nil {
		return dst, linePart{}, err
	}
	text, stream, stamp := d.scanner.found[0], d.scanner.found[1], strings.Trim(d.scanner.found[2], `"`)
	if !strings.HasPrefix(text, `"`) || stamp == "" {
		return dst, linePart{}, fmt.Errorf(`%s is not a line of a Docker container's log, which has "log" and "time"`, Quote(line))
	}
	start := len(dst)
	dst, _ = jsontext.AppendUnquote(dst, text) // invalid UTF-8 is replaced, as Docker does
	endsLine := d.allWhole || len(dst) > start && dst[len(dst)-1] == '\n'
	return dst, linePart{stamp, stream == `"stderr"`, endsLine}, nil
}
