package logfile

import (
	"regexp"
	"strings"
)

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*[mK]")

// tidy undoes what a terminal or a web page does to a line: it drops colour codes, which
// many servers write to a container's log, and makes no-break spaces plain.
func tidy(line string) string {
	if strings.IndexByte(line, '\x1b') >= 0 {
		line = colourCode.ReplaceAllLiteralString(line, "")
	}
	if strings.IndexByte(line, "\u00a0"[0]) >= 0 {
		line = strings.ReplaceAll(line, "\u00a0", " ")
	}
	return line
}
