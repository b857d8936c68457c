package policy

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
)

// maxReadingBytes bounds the work on one path, whose readings can double with each kind of
// oddity in it.
const maxReadingBytes = 32 << 10

// serverSteps are what some servers do to a path before they route it, and others do not.
var serverSteps = []func(string) string{
	dropParameters,
	unescaping("%2f", "/", "%2F", "/"),
	unescaping("%5c", `\`, "%5C", `\`, "%3b", ";", "%3B", ";"),
	func(sent string) string { return strings.ReplaceAll(sent, `\`, "/") },
	dropParameters,
	dropSentControls,
	mergeSlashes,
	path.Clean,
	func(sent string) string { return path.Clean(unescapeDots(sent)) },
}

var (
	unescapeDots       = unescaping("%2e", ".", "%2E", ".")
	unescapeNuls       = unescaping("%00", "\x00")
	unescapeLineBreaks = unescaping("%0a", "\n", "%0A", "\n", "%0d", "\r", "%0D", "\r")
)

// unescaping returns a function that replaces each of some escapes with the text after it.
func unescaping(pairs ...string) func(string) string {
	return func(sent string) string {
		for i := 0; i < len(pairs); i += 2 {
			sent = strings.ReplaceAll(sent, pairs[i], pairs[i+1])
		}
		return sent
	}
}

func mergeSlashes(sent string) string {
	for strings.Contains(sent, "//") {
		sent = strings.ReplaceAll(sent, "//", "/")
	}
	return "/" + strings.Trim(sent, "/")
}

// dropSentControls removes the control characters from a well-formed path, escaped or not.
func dropSentControls(sent string) string {
	kept := make([]byte, 0, len(sent))
	for rest := sent; rest != ""; {
		size := escapedControlSize(rest)
		if size == 0 {
			kept, size = append(kept, rest[0]), 1
		}
		rest = rest[size:]
	}
	return dropControls(string(kept))
}

// escapedControlSize returns the length of the escaped control character at the start of a
// well-formed path, or 0.
func escapedControlSize(sent string) int {
	switch {
	case sent[0] != '%':
		return 0
	case sent[1] == '0' || sent[1] == '1' || strings.EqualFold(sent[:3], "%7f"):
		return len("%7f")
	case len(sent) >= len("%c2%80") && strings.EqualFold(sent[:4], "%c2%") && (sent[4] == '8' || sent[4] == '9'):
		return len("%c2%80")
	}
	return 0
}

// An oddPath is a request target that is not plain, as servers may read it.
type oddPath struct {
	target string
	err    error
	// readings are spelled as folded paths. If there are none, the path is disputed: servers
	// differ on where it ends or leads, or its readings are too many to list.
	readings []string
	// parts has each text that a server may take for a disputed path.
	parts []disputedPart
}

type disputedPart struct {
	// folded is "" if servers differ on where the part leads.
	folded string
	places segmentPlaces
}

// A pathCache lets all of a request's conditions share the work of reading its path.
type pathCache struct{ last *oddPath }

func (c *pathCache) read(target string) *oddPath {
	if c.last == nil || c.last.target != target {
		c.last = readOddPath(target)
	}
	return c.last
}

func readOddPath(target string) *oddPath {
	p := &oddPath{target: target}
	folded, err := foldAnyPath(target)
	if err != nil && !errors.Is(err, errAmbiguousPath) {
		p.err = err
		return p
	}
	sent := sentPath(target)
	if err == nil && !strings.ContainsFunc(unescaped(sent), endsPath) {
		p.readings = readingsOf(sent, folded)
	}
	if p.readings == nil {
		p.parts = disputedParts(sent)
	}
	return p
}

// unescaped decodes a path whose escapes folding has checked.
func unescaped(sent string) string {
	decoded, _ := url.PathUnescape(sent)
	return decoded
}

// endsPath reports whether some server ends a path at a character. One that is written in C stops
// at a NUL, and some routers' patterns start and stop at a line break.
func endsPath(r rune) bool { return r == 0 || r == '\n' || r == '\r' }

// hasOneReading reports whether none of serverSteps can change a well-formed path.
func hasOneReading(sent string) bool {
	decoded := unescaped(sent)
	return !hasUnusualSeparator(sent, decoded) && !strings.Contains(decoded, "/.")
}

// readingsOf returns a path's folded form, and what becomes of it under every choice of
// serverSteps. It returns nil if that is too much.
func readingsOf(sent, folded string) []string {
	if hasOneReading(sent) {
		return []string{folded}
	}
	readings := append(make([]string, 0, 8), sent)
	for _, step := range serverSteps {
		if len(readings)*len(sent) > maxReadingBytes {
			return nil
		}
		for _, reading := range readings {
			next := step(reading)
			if !slices.Contains(readings, next) {
				readings = append(readings, next)
			}
		}
	}
	for i := range readings {
		readings[i] = spellReading(readings[i])
	}
	return append(readings, folded)
}

// spellReading folds each segment by itself, so that an escaped slash stays inside it.
func spellReading(reading string) string {
	reading = strings.TrimSuffix(reading, "/")
	if !strings.Contains(reading, "/") {
		return "/"
	}
	if !strings.Contains(reading, "%") {
		return respell(reading)
	}
	segments := strings.Split(reading, "/")
	for i, segment := range segments {
		segments[i] = strings.ReplaceAll(respell(unescaped(segment)), "/", "%2f")
	}
	return strings.Join(segments, "/")
}

func disputedParts(sent string) (parts []disputedPart) {
	sent = unescapeNuls(sent)
	whole := strings.ReplaceAll(sent, "\x00", "%01") // Folding drops this control character.
	beforeNul, _, _ := strings.Cut(sent, "\x00")
	texts := append(strings.FieldsFunc(unescapeLineBreaks(sent), endsPath), whole, beforeNul)
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		folded, err := foldPath(text)
		if err == nil || errors.Is(err, errAmbiguousPath) {
			parts = append(parts, disputedPart{folded, placesOf(text)})
		}
	}
	return parts
}

// segmentPlaces has, for each of a path's segments, the places where it stands, in order.
// However a server resolves "..", it only removes segments. So a path can lead to another only
// if it has that one's segments in order.
type segmentPlaces map[string][]int

func placesOf(sent string) segmentPlaces {
	places := segmentPlaces{}
	for i, segment := range splitSegments(respell(dropControls(unescaped(sent)))) {
		places[segment] = append(places[segment], i)
	}
	return places
}

// after returns the place that follows a segment, at its first place from start on.
func (p segmentPlaces) after(segment string, start int) (next int, ok bool) {
	places := p[segment]
	i, _ := slices.BinarySearch(places, start)
	if i == len(places) {
		return 0, false
	}
	return places[i] + 1, true
}

// hasInOrder reports whether the segments of another path have rising places.
func (p segmentPlaces) hasInOrder(path string) bool {
	next, ok := 0, true
	for segment := range strings.FieldsFuncSeq(path, endsSegment) {
		next, ok = p.after(segment, next)
		if !ok {
			break
		}
	}
	return ok
}

func splitSegments(path string) []string { return strings.FieldsFunc(path, endsSegment) }

// endsSegment reports whether some server ends a segment at a character.
func endsSegment(r rune) bool { return r == '/' || r == '\\' || r == ';' }
