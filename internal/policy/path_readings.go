package policy

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxReadingBytes bounds the work on one path, whose readings can double with each kind of
// oddity in it.
const maxReadingBytes = 32 << 10

var (
	// nul ends a path for a server that is written in C.
	nul = regexp.MustCompile(`\x00|%00`)
	// pathEnd adds the line breaks, at which some routers' patterns start and stop.
	pathEnd = regexp.MustCompile(`(?i)[\x00\n\r]|%0[0ad]`)
	control = regexp.MustCompile(`(?i)\p{Cc}|%[01][0-9a-f]|%7f|%c2%[89][0-9a-f]`)
)

// serverSteps are what some servers do to a path before they route it, and others do not.
var serverSteps = []func(string) string{
	dropParameters,
	strings.NewReplacer("%2f", "/", "%2F", "/").Replace,
	strings.NewReplacer("%5c", `\`, "%5C", `\`, "%3b", ";", "%3B", ";").Replace,
	func(sent string) string { return strings.ReplaceAll(sent, `\`, "/") },
	dropParameters,
	func(sent string) string { return control.ReplaceAllLiteralString(sent, "") },
	func(sent string) string {
		return "/" + strings.Join(strings.FieldsFunc(sent, func(r rune) bool { return r == '/' }), "/")
	},
	path.Clean,
	func(sent string) string { return path.Clean(unescapeDots.Replace(sent)) },
}

var unescapeDots = strings.NewReplacer("%2e", ".", "%2E", ".")

// A listedPath has the segments that a path needs, in order, to meet a condition.
type listedPath struct {
	segments  string
	condition int
}

// matchPath is match for a request target. When it cannot tell, some reading meets the
// condition and not every reading does, which only makes a limit stricter.
func (m *matcher) matchPath(target string) (some, every set, err error) {
	if plain, ok := plainPath(target); ok {
		some = m.matchReading(plain)
		return some, some, nil
	}
	folded, err := foldPath(target)
	ambiguous := errors.Is(err, errAmbiguousPath)
	if err != nil && !ambiguous {
		return some, every, err
	}
	sent := sentPath(target)
	if ambiguous || pathEnd.MatchString(sent) {
		return m.matchDisputed(sent), set{}, nil
	}
	readings, ok := readingsOf(sent)
	if !ok {
		return m.matchDisputed(sent), set{}, nil
	}
	some = m.matchReading(folded)
	every = some
	for _, reading := range readings {
		found := m.matchReading(spellReading(reading))
		some, every = union(some, found), intersection(every, found)
	}
	return some, every, nil
}

// matchReading returns the conditions that one reading meets, spelled as a folded path.
func (m *matcher) matchReading(reading string) set {
	found := m.exact[reading]
	if reading == "/" {
		reading = ""
	}
	if reading != "*" {
		m.patterns.match(reading, &found)
	}
	return found
}

// hasOneReading reports whether none of serverSteps can change a well-formed path.
func hasOneReading(sent string) bool {
	decoded, _ := url.PathUnescape(sent)
	return strings.Count(decoded, "/") == strings.Count(sent, "/") && !strings.ContainsAny(decoded, `;\`) &&
		!strings.Contains(decoded, "//") && !strings.Contains(decoded, "/.") && !strings.ContainsFunc(decoded, unicode.IsControl)
}

// readingsOf returns what becomes of a path under every choice of serverSteps, unless
// that is too much. A path with one reading has none besides its folded one.
func readingsOf(sent string) (readings []string, ok bool) {
	if hasOneReading(sent) {
		return nil, true
	}
	readings = []string{sent}
	for _, step := range serverSteps {
		if len(readings)*len(sent) > maxReadingBytes {
			return nil, false
		}
		for _, reading := range readings {
			next := step(reading)
			if !slices.Contains(readings, next) {
				readings = append(readings, next)
			}
		}
	}
	return readings, true
}

// spellReading folds each segment by itself, so that an escaped slash stays inside it.
func spellReading(reading string) string {
	segments := strings.Split(strings.TrimSuffix(reading, "/"), "/")
	if len(segments) == 1 {
		return "/"
	}
	for i, segment := range segments {
		decoded, _ := url.PathUnescape(segment) // Folding has checked the escapes.
		segments[i] = strings.ReplaceAll(respell(decoded), "/", "%2f")
	}
	return strings.Join(segments, "/")
}

// matchDisputed returns the conditions that a well-formed path may meet, when its readings
// are too many to list.
func (m *matcher) matchDisputed(sent string) (some set) {
	whole := nul.ReplaceAllLiteralString(sent, "%01") // Folding drops this control character.
	beforeNul := nul.Split(sent, 2)[0]
	for _, part := range append(pathEnd.Split(sent, -1), whole, beforeNul) {
		folded, err := foldPath(part)
		switch {
		case err == nil:
			some = union(some, m.exact[folded])
		case errors.Is(err, errAmbiguousPath):
			some = union(some, mayClimbTo(part, m.paths))
		default:
			continue
		}
		some = union(some, mayClimbTo(part, m.patternPaths))
	}
	return some
}

// mayClimbTo returns the conditions of the paths whose segments a target has, in order.
// However a server resolves "..", it only removes segments.
func mayClimbTo(target string, paths []listedPath) (some set) {
	decoded, _ := url.PathUnescape(target) // Folding has checked the escapes.
	places := map[string][]int{}
	for i, segment := range splitSegments(respell(dropControls(decoded))) {
		places[segment] = append(places[segment], i)
	}
	for _, listed := range paths {
		if hasInOrder(places, listed.segments) {
			some.Add(listed.condition)
		}
	}
	return some
}

// hasInOrder reports whether the segments of a path have rising places.
func hasInOrder(places map[string][]int, path string) bool {
	next := 0
	for segment := range strings.FieldsFuncSeq(path, endsSegment) {
		i, _ := slices.BinarySearch(places[segment], next)
		if i == len(places[segment]) {
			return false
		}
		next = places[segment][i] + 1
	}
	return true
}

func splitSegments(path string) []string { return strings.FieldsFunc(path, endsSegment) }

// endsSegment reports whether some server ends a segment at a character.
func endsSegment(r rune) bool { return r == '/' || r == '\\' || r == ';' }
