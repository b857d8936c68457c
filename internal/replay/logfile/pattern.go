package logfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ParsePattern reads a value for Options.Pattern.
func ParsePattern(text string) (*regexp.Regexp, error) {
	re, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	if groupNames(re) == nil {
		return nil, errors.New(`it has no named group, such as (?P<ip>\S+), so it gives no field`)
	}
	return re, nil
}

// groupNames returns each name once, as alternatives may share one.
func groupNames(re *regexp.Regexp) []string {
	var names []string
	for _, name := range re.SubexpNames() {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func patternLayout(s sample) (*layout, error) {
	re := s.plan.Pattern
	c := catalog{names: groupNames(re), stamped: s.wrapped}
	// No line of the sample need match, so the names alone must show a time in two parts.
	if slices.Contains(c.names, "date") && slices.Contains(c.names, "time") {
		c.timeField = "date+time"
	}
	for _, line := range s.lines {
		c.examples = make([]string, len(c.names))
		if newPattern(re, c.names).extract(line.text, c.examples) == nil {
			break
		}
	}
	b, err := s.plan.bind(c)
	if err != nil {
		return nil, fmt.Errorf("among the groups of --pattern %w", err)
	}
	p := newPattern(re, b.names)
	return &layout{binding: b, newExtractor: func() extractor { return p }}, nil
}

// A pattern extracts values with a regular expression.
type pattern struct {
	re *regexp.Regexp
	// groups has the numbers of each slot's groups.
	groups [][]int
}

func newPattern(re *regexp.Regexp, names []string) *pattern {
	p := &pattern{re: re}
	for _, wanted := range names {
		p.groups = append(p.groups, matching(re.SubexpNames(), func(name string) bool { return name == wanted && name != "" }))
	}
	return p
}

func (p *pattern) extract(text string, slots []string) error {
	match := p.re.FindStringSubmatchIndex(strings.TrimRight(text, " \t"))
	if match == nil {
		// An editor may have added the padding, or the pattern may ask for it.
		if !strings.HasSuffix(text, " ") && !strings.HasSuffix(text, "\t") {
			return errOtherLine
		}
		match = p.re.FindStringSubmatchIndex(text)
	}
	if match == nil {
		return errOtherLine
	}
	for slot, groups := range p.groups {
		slots[slot] = ""
		for _, group := range groups {
			if start, end := match[2*group], match[2*group+1]; end > start {
				slots[slot] = text[start:end]
				break
			}
		}
	}
	return nil
}
