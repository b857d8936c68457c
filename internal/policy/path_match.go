package policy

import "strings"

// A listedPath is a value of a condition on a path, other than a pattern.
type listedPath struct {
	path      string
	condition int
}

func (m *matcher) listPath(path string, condition int) {
	if m.paths == nil {
		m.paths = map[string][]listedPath{}
	}
	trimmed := strings.TrimRightFunc(path, endsSegment)
	last := trimmed[strings.LastIndexFunc(trimmed, endsSegment)+1:]
	m.paths[last] = append(m.paths[last], listedPath{path, condition})
}

// matchPath is match for a request target. When it cannot tell, some reading meets the
// condition and not every reading does, which only makes a limit stricter.
func (m *matcher) matchPath(target string, cache *pathCache) (some, every set, err error) {
	if plain, ok := plainPath(target); ok {
		some = m.matchReading(plain)
		return some, some, nil
	}
	path := cache.read(target)
	for i, reading := range path.readings {
		found := m.matchReading(reading)
		if i == 0 {
			every = found
		}
		some, every = union(some, found), intersection(every, found)
	}
	for _, part := range path.parts {
		if part.folded == "" {
			m.matchListed(part.places, &some)
		} else {
			some = union(some, m.exact[part.folded])
		}
		m.patterns.matchInOrder(part.places, 0, &some)
	}
	return some, every, path.err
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

// matchListed adds to found the conditions of the listed paths whose segments a path has in order.
func (m *matcher) matchListed(places segmentPlaces, found *set) {
	endingIn := func(segment string) {
		for _, listed := range m.paths[segment] {
			if places.hasInOrder(listed.path) {
				found.Add(listed.condition)
			}
		}
	}
	endingIn("") // the root
	for segment := range places {
		endingIn(segment)
	}
}
