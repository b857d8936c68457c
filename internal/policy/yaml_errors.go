package policy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	// bareNegation and barePattern match a value without quotes that YAML takes for its own syntax.
	bareNegation = regexp.MustCompile(`^[^#]*[:,\[] *![\w/=]`)
	barePattern  = regexp.MustCompile(`^[^#]*[ \[,](/[^\s"',]*\{|\*[^\w])`)

	errNegation = errors.New(`a ! starts a YAML tag, and does not negate: to leave requests out, write unless: {method: OPTIONS}`)
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func splitLines(text string) []string { return strings.Split(lineEnds.Replace(text), "\n") }

// explainSyntax gives an error from the YAML parser its line, and says what to do.
func explainSyntax(text string, err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	if syntax.Stage == yaml.ReaderStage { // That stage knows only the offset.
		line := len(splitLines(text[:min(syntax.Mark.Index, len(text))]))
		return &lineError{line, fmt.Errorf("%s: remove the character, or save the file as UTF-8", syntax.Message)}
	}
	lines := splitLines(strings.TrimRight(text, "\r\n"))
	line := max(1, min(syntax.Mark.Line, len(lines)))
	content := strings.TrimLeft(lines[line-1], " ")
	switch {
	case strings.HasPrefix(content, "\t"):
		return &lineError{line, errors.New("YAML cannot be indented with a tab: use spaces")}
	case strings.HasPrefix(content, "```"):
		return &lineError{line, errors.New("a Markdown fence is not YAML: remove the line")}
	case bareNegation.MatchString(content):
		return &lineError{line, errNegation}
	case barePattern.MatchString(content):
		return &lineError{line, errors.New(`YAML gives { } and a leading * meanings of its own: put a pattern in quotes, as in "/orders/{id}"`)}
	}
	// The parser takes a no-break space for text, and may notice only on the next line.
	for suspect := max(1, line-1); suspect <= line; suspect++ {
		code, _, _ := strings.Cut(lines[suspect-1], "#")
		if strings.Contains(code, "\u00a0") {
			return &lineError{suspect, errors.New("YAML does not take a no-break space for a space: retype the line's spaces")}
		}
	}
	where := "here"
	start := syntax.ContextMark.Line
	if start > 0 && start < line {
		where = fmt.Sprintf("from line %d to here", start)
	}
	return &lineError{line, fmt.Errorf("not valid YAML (%s): check the indentation, colons, brackets and quotes %s",
		syntax.Message, where)}
}
