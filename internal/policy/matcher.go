package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"
)

// A term is one of a condition's values, in the form in which it is matched.
type term struct {
	// text is the folded value, or the range or pattern.
	text string
	// network is set on an ip field.
	network netip.Prefix
	// pattern is set if the term is one.
	pattern *pattern
}

func parseTerm(f *Field, value fileValue) (t term, err error) {
	if err := checkNotLookalike(f, value); err != nil {
		return t, err
	}
	switch {
	case f.Kind == IP:
		t.network, err = f.network(value)
		t.text = strings.TrimSuffix(t.network.String(), "/32")
		if t.network.Addr().Is6() {
			t.text = t.network.String()
		}
		return t, err
	case f.Kind == Path && value.isPattern():
		t.text = value.text
		t.pattern, err = parsePattern(value.text)
		return t, err
	}
	t.text, err = f.fold(value.text)
	if err != nil {
		return t, fmt.Errorf("%w: %s", err, wrongKindHint)
	}
	return t, nil
}

// A matcher has the terms of several numbered conditions on one field, and finds those
// conditions that a value meets. That takes no longer with more terms.
type matcher struct {
	field Field
	exact map[string]set
	// ranges gives each range its own conditions, and those of all the ranges around it.
	ranges   *bart.Table[set]
	patterns *patternTree
	// paths has the exact values of a path field by their last segment, for disputed paths.
	paths map[string][]listedPath
}

func newMatcher(field Field) *matcher {
	if field.Kind == IP {
		return &matcher{field: field, ranges: new(bart.Table[set])}
	}
	return &matcher{field: field, exact: map[string]set{}}
}

// add adds the terms of a condition. After the last, the matcher needs finish.
func (m *matcher) add(condition int, terms []term) {
	var only set
	only.Add(condition)
	for _, t := range terms {
		switch {
		case m.ranges != nil:
			conditions, _ := m.ranges.Get(t.network)
			m.ranges.Insert(t.network, union(conditions, only))
		case t.pattern != nil:
			m.patterns = m.patterns.with(t.pattern.segments, t.pattern.rest, only)
		default:
			text := lowerBoolean(t.text)
			m.exact[text] = union(m.exact[text], only)
			if m.field.Kind == Path {
				m.listPath(text, condition)
			}
		}
	}
}

func (m *matcher) finish() {
	if m.ranges == nil {
		return
	}
	inherited := new(bart.Table[set])
	for network, conditions := range m.ranges.AllSorted() { // A range comes before those inside it.
		around, _ := inherited.LookupPrefix(network)
		inherited.Insert(network, union(conditions, around))
	}
	m.ranges = inherited
}

// match returns the conditions that some reading of a value meets, and those that every
// reading meets. Only a path has several readings.
func (m *matcher) match(text string, cache *pathCache) (some, every set, err error) {
	switch m.field.Kind {
	case Path:
		return m.matchPath(text, cache)
	case IP:
		client, err := m.field.Client(text)
		if err != nil {
			return some, every, err
		}
		some, _ = lookUp(m.ranges, client)
	default:
		folded, err := m.field.fold(text)
		if err != nil {
			return some, every, err
		}
		some = m.exact[lowerBoolean(folded)]
	}
	return some, some, nil
}

// lookUp returns what a table has for the narrowest range that contains a client.
func lookUp[T any](table *bart.Table[T], client netip.Prefix) (T, bool) {
	if client.IsSingleIP() {
		return table.Lookup(client.Addr())
	}
	return table.LookupPrefix(client)
}

// covers reports whether the matcher is sure to match whatever a term matches.
func (m *matcher) covers(t term) bool {
	var found set
	switch {
	case m.ranges != nil:
		found, _ = m.ranges.LookupPrefix(t.network)
	case t.pattern != nil:
		found = m.patterns.covering(t.pattern.segments, t.pattern.rest)
	case m.field.Kind == Path:
		found = m.matchReading(t.text)
	default:
		found = m.exact[lowerBoolean(t.text)]
	}
	return !found.Empty()
}

func (m *matcher) coversAll(terms []term) bool {
	return !slices.ContainsFunc(terms, func(t term) bool { return !m.covers(t) })
}

// lowerBoolean takes true and false in any case, since Python and spreadsheets write them
// their own way, and a near miss would silently switch a rule off.
func lowerBoolean(text string) string {
	switch {
	case len(text) == len("true") && strings.EqualFold(text, "true"):
		return "true"
	case len(text) == len("false") && strings.EqualFold(text, "false"):
		return "false"
	}
	return text
}
