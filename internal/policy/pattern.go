package policy

import (
	"errors"
	"regexp"
	"strings"
)

// A pattern matches folded paths.
type pattern struct {
	// segments are folded, or anySegment.
	segments []string
	// rest has the pattern match whatever follows its segments, even nothing.
	rest bool
}

// anySegment stands for {name}. No folded segment is empty.
const anySegment = ""

var placeholder = regexp.MustCompile(`^\{[\pL_][\pL\d_-]*\}$`)

// isPattern reports whether a value of a path field is meant as a pattern.
func (v fileValue) isPattern() bool { return !v.literal && strings.ContainsAny(v.text, "{*") }

// parsePattern reads a pattern that has passed checkNotLookalike.
func parsePattern(text string) (*pattern, error) {
	if !strings.HasPrefix(text, "/") {
		return nil, errors.New("a pattern starts with /")
	}
	p := new(pattern)
	text, p.rest = strings.CutSuffix(text, "/*")
	for segment := range strings.SplitSeq(text, "/") {
		if placeholder.MatchString(segment) {
			p.segments = append(p.segments, anySegment)
			continue
		}
		folded, err := foldPath("/" + segment)
		switch {
		case err != nil:
			return nil, err
		case folded == "/" && segment != "":
			return nil, errors.New("a pattern cannot have . or .. for a segment: write the path that it leads to")
		}
		p.segments = append(p.segments, splitSegments(folded)...)
	}
	return p, nil
}

// A patternTree has the patterns of numbered conditions, a segment on each level. A nil
// tree has none.
type patternTree struct {
	// ending has the conditions whose patterns end here, and rest those that go on with a *.
	ending, rest set
	fixed        map[string]*patternTree
	any          *patternTree
}

// with returns the tree with a pattern added for some conditions.
func (t *patternTree) with(segments []string, rest bool, conditions set) *patternTree {
	if t == nil {
		t = new(patternTree)
	}
	switch {
	case len(segments) == 0 && rest:
		t.rest = union(t.rest, conditions)
	case len(segments) == 0:
		t.ending = union(t.ending, conditions)
	case segments[0] == anySegment:
		t.any = t.any.with(segments[1:], rest, conditions)
	default:
		if t.fixed == nil {
			t.fixed = map[string]*patternTree{}
		}
		t.fixed[segments[0]] = t.fixed[segments[0]].with(segments[1:], rest, conditions)
	}
	return t
}

// match adds to found the conditions that a path meets. The path is empty, or has a slash
// before each segment.
func (t *patternTree) match(path string, found *set) {
	for t != nil {
		*found = union(*found, t.rest)
		if path == "" {
			*found = union(*found, t.ending)
			return
		}
		end := 1
		for end < len(path) && path[end] != '/' {
			end++
		}
		if t.fixed != nil {
			t.fixed[path[1:end]].match(path[end:], found)
		}
		t, path = t.any, path[end:]
	}
}

// matchInOrder adds to found the conditions with a pattern whose fixed segments a path has in
// order, from some place on.
func (t *patternTree) matchInOrder(places segmentPlaces, start int, found *set) {
	if t == nil {
		return
	}
	*found = union(*found, union(t.ending, t.rest))
	t.any.matchInOrder(places, start, found)
	descend := func(segment string) {
		if next, ok := places.after(segment, start); ok {
			t.fixed[segment].matchInOrder(places, next, found)
		}
	}
	// A segment must be in both maps, and either may be large.
	if len(t.fixed) < len(places) {
		for segment := range t.fixed {
			descend(segment)
		}
		return
	}
	for segment := range places {
		descend(segment)
	}
}

// covering returns the conditions with a pattern that matches all that another pattern does.
func (t *patternTree) covering(segments []string, rest bool) set {
	switch {
	case t == nil:
		return set{}
	case len(segments) > 0:
		below := union(t.any.covering(segments[1:], rest), t.fixed[segments[0]].covering(segments[1:], rest))
		return union(t.rest, below)
	case rest:
		return t.rest
	}
	return union(t.rest, t.ending)
}

// patternSegments counts the segments of the policy's patterns, before they are parsed.
func (p *Policy) patternSegments() (count int) {
	for i := range p.Rules {
		for c := range p.Rules[i].conditions() {
			for _, value := range c.unfolded {
				if value.isPattern() {
					count += strings.Count(value.text, "%") + len(splitSegments(value.text)) // An escape may hide a slash.
				}
			}
		}
	}
	return count
}
